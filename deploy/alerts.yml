# Prometheus rules for the API's /metrics, scraped as the job "workyard".
# Every API server reports the whole fleet, so the rules take the max over instances and never their sum.
groups:
  - name: workyard
    rules:
      - alert: WorkyardUnreachable
        expr: max(up{job="workyard"}) == 0 or absent(up{job="workyard"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API server gives metrics, so they are all down or Redis is. Check /readyz.

      - alert: WorkyardQueueHasNoWorker
        expr: max by (queue) (workyard_queue_depth) > 0 and max by (queue) (workyard_queue_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Steps wait in queue {{ $labels.queue }}, and no worker serves it.

      - alert: WorkyardQueueIsSlow
        expr: max by (queue) (workyard_queue_oldest_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A step has waited over 5 minutes in queue {{ $labels.queue }}. Add workers.

      - alert: WorkyardJobsAreFailing
        expr: |
          max by (kind) (increase(workyard_jobs_finished_total{status="failed"}[15m])) >= 5
          and
          max by (kind) (increase(workyard_jobs_finished_total{status="failed"}[15m]))
            / sum by (kind) (max by (kind, status) (increase(workyard_jobs_finished_total[15m]))) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of {{ $labels.kind }} jobs fail. See `workyard list --status failed`.

      - alert: WorkyardWorkersAreCrashing
        expr: max(increase(workyard_recoveries_total{reason="crash"}[15m])) >= 5
        labels: {severity: warning}
        annotations:
          summary: Steps keep losing their worker. Look for processes that run out of memory.

      - alert: WorkyardToolIsSaturated
        expr: max by (type, name) (workyard_slots_waiting) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The line for {{ $labels.name }} does not empty. See `workyard tools`.

      - alert: WorkyardQuestionsAreWaiting
        expr: max by (kind, status) (workyard_jobs{status=~"waiting_confirm|waiting_input"}) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: Jobs of kind {{ $labels.kind }} wait for a person, and fail if their questions expire.

      - alert: WorkyardCallbacksAreDropped
        expr: max(increase(workyard_webhook_attempts_total{outcome="dropped"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A callback was given up, so its receiver has missed an event.

      - alert: WorkyardJobsAreHeldBack
        expr: max by (kind) (workyard_jobs_held) > 1000 and max by (kind) (workyard_kind_paused) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1,000 jobs of {{ $labels.kind }} have waited behind its limits. See `workyard limits {{ $labels.kind }}`.

      - alert: WorkyardKindIsStillPaused
        expr: max by (kind) (workyard_kind_paused) == 1 and max by (kind) (workyard_jobs_held) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait because {{ $labels.kind }} is paused. Run `workyard resume {{ $labels.kind }}` when it is safe.

      - alert: WorkyardSchedulesAreLate
        expr: max(workyard_schedule_late_seconds) > 120 or max(workyard_schedules_refused) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A schedule is overdue, or its job was refused. See `workyard schedules`.
