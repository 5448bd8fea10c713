"""Agents against a scripted model.

crowd: one worker runs agents that each make three model calls of 1 s and two tool calls. The model holds its first
  replies until every agent has asked, so all of them are in the worker at once. The memory is the worker's peak.
stream: from the model writing its first token to a reader of `manager.stream` having it.
rate: ten workers share one `token_rate`, with a backlog of calls of unlike sizes. The model's server counts them.
"""

import statistics
import sys
import time

from benchmarks import report
from benchmarks.artifacts import peak_mb
from benchmarks.rig import Rig, Yard, cpu_seconds, prepare_process
from tests.harness.ledger import until
from workyard.workers.runtime.open_files import allow_many_connections

PERIOD, USUAL_CALL = 5, 260


def yard_with_model(rig):
    rig.spawn([sys.executable, "-m", "benchmarks.apps.slow_model"], {})
    url = f"http://127.0.0.1:{rig.ledger.wait_for('port')['port']}/v1"
    return Yard(rig, "benchmarks.apps.agents:app", model="openai:scripted", model_base_url=url, model_timeout=600)


def crowd(pool, size):
    with Rig() as rig:
        yard = yard_with_model(rig)
        (worker,) = yard.workers(1, size, "--pool", pool)
        yard.manager.result(yard.manager.start("agent", {"goal": "Warm up"}).id, timeout=60)
        idle, cpu, began = peak_mb(worker.pid), cpu_seconds(worker.pid), time.monotonic()
        jobs = yard.manager.start_many("agent", [{"goal": f"Crowd of {size}"}] * size)
        results = [yard.manager.result(job.id, timeout=900) for job in jobs]
        seconds, peak = time.monotonic() - began, peak_mb(worker.pid)
        if any(result.output != {"answer": "It is found."} for result in results) or not rig.ledger.read("all open"):
            raise RuntimeError(f"An agent failed: {next((result.error for result in results if result.error), None)}")
        again = len(rig.ledger.read("request")) - 3 * size - 1
        return pool, idle, peak, size / peak * 1024, seconds, 1000 * (cpu_seconds(worker.pid) - cpu) / size, again


def first_token(pool):
    with Rig() as rig:
        yard, delays = yard_with_model(rig), []
        yard.workers(1, 2, "--pool", pool)
        for _ in range(41):
            job = yard.manager.start("agent", {"goal": "Clock"})
            written = float(next(yard.manager.stream(job.id)).text)
            delays.append(1000 * (time.time() - written))
            yard.manager.result(job.id)
        return pool, statistics.median(delays[1:]), report.percentile(delays[1:], 95)


def shared_rate(periods, allowed):
    with Rig() as rig:
        yard = yard_with_model(rig)
        yard.env["BENCH_TOKEN_RATE"] = f"{allowed}/{PERIOD}s"
        yard.workers(10, 4, "--pool", "threads")
        yard.manager.start_many(
            "ask", [{"text": "word " * (20 + 37 * n % 200)} for n in range(allowed // USUAL_CALL * (periods + 8))]
        )
        first = rig.ledger.wait_for("request", timeout=120)["began"] + 4 * PERIOD  # by when every worker is warm
        until(lambda: time.time() > first + periods * PERIOD + 1, "the run to end", (periods + 6) * PERIOD)
        used = [(r["began"], r["tokens"]) for r in rig.ledger.read("request")]
        mean = sum(tokens for at, tokens in used if first <= at < first + periods * PERIOD) / periods
        most = max(
            sum(tokens for at, tokens in used if start <= at < start + PERIOD) for start, _ in used if start >= first
        )
        return 100 * mean / allowed, 100 * most / allowed


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("parts", nargs="*", default=["crowd", "stream", "rate"])
    parser.add_argument("--agents", type=report.positive, default=1000)
    parser.add_argument("--periods", type=report.positive, default=12, help=f"of {PERIOD} s, for `rate`")
    parser.add_argument("--tokens", type=report.positive, default=30_000, help="in a period")
    options, targets = parser.parse_args(), []
    prepare_process()
    allow_many_connections()
    report.print_machine()
    if "crowd" in options.parts:
        ours, threads = rows = [crowd(pool, options.agents) for pool in ("async", "threads")]
        header = "Pool", "Idle, MB", "Peak, MB", "Jobs per GB", "Seconds", "CPU, ms per job", "Requests repeated"
        report.print_table(header, rows)
        targets += [("async: peak MB", ours[2], "<", 600), ("Jobs per GB, over threads", ours[3] / threads[3], ">=", 3)]
    if "stream" in options.parts:
        rows = [first_token(pool) for pool in ("prefork", "async")]
        report.print_table(("Pool", "First token: median, ms", "95th percentile"), rows)
        targets += [(f"{pool}: first token, ms", median, "<", 50) for pool, median, _ in rows]
    if "rate" in options.parts:
        mean, most = shared_rate(options.periods, options.tokens)
        targets += [("Tokens, % of the rate", mean, ">=", 95), ("In the fullest period, %", most, "<=", 105)]
    report.print_targets(targets)


if __name__ == "__main__":
    main()
