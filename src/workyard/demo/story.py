"""What the demo does: a rush for the devices, an approval, a kill, and then the count."""

import time
from collections.abc import Callable

from workyard.demo.errands import AFTER_KILL, BEHIND_RENTAL, BEHIND_TRIP, ERRANDS, RENTAL, RUSH, TRIP, Errand
from workyard.demo.ledger import Entry
from workyard.demo.screen import Screen
from workyard.demo.stage import LEASE, WORKERS, Scene, Stage, open_stage
from workyard.demo.tally import tally

PACE = 1.0
"""Multiplies every pause that is there for the eye."""
TIME_TO_ANSWER = 5
PATIENCE = 60
FRAME = 0.08


class Stalled(Exception):
    """What the story was waiting for did not happen."""


def run_demo() -> bool:
    """Whether every guarantee held."""
    screen = Screen()
    with open_stage() as stage:
        story = Story(stage, screen)
        with screen.showing():
            finished = story.play()
        story.record_results()
        findings = tally(stage.ledger.read(), ERRANDS)
        held = finished and all(finding.held for finding in findings)
        screen.conclude(findings, held)
    return held


def _all_final(scene: Scene) -> bool:
    return all(job.final for job in scene.jobs.values())


class Story:
    def __init__(self, stage: Stage, screen: Screen) -> None:
        self._stage = stage
        self._screen = screen
        self._scene = stage.look()

    def play(self) -> bool:
        """Whether it got to its end."""
        try:
            self._screen.tell(f"Starting an embedded server and {WORKERS} real Celery workers.")
            self._until("the workers", lambda scene: all(scene.workers.values()))
            self._share()
            self._approve()
            self._kill()
        except Stalled as stalled:
            self._screen.tell(f"Gave up after {PATIENCE} s of waiting for {stalled}.", "red")
            return False
        return True

    def record_results(self) -> None:
        for name, job in self._scene.jobs.items():
            if job.status == "completed":
                stamps = self._stage.manager.result(job.id).output["stamps"]
                self._stage.ledger.write(Entry("completed", name, stamps=stamps))

    def _share(self) -> None:
        self._screen.begin("Share")
        self._start(*RUSH)
        self._screen.tell(f"{len(RUSH)} jobs rush for one monitor, two speakers and the weather.")
        self._until("a line for the monitor", lambda scene: scene.locks["MonitorBox"].waiting > 0 or _all_final(scene))
        self._pause(0.6)
        waiting = sum(job.status == "waiting_lock" for job in self._scene.jobs.values())
        self._screen.tell(f"{waiting} wait in line, first come, first served. None of them holds a worker.")
        if line := ", then ".join(self._scene.name(w.job_id) for w in self._scene.locks["MonitorBox"].waiters):
            self._screen.tell(f"Next on the monitor: {line}.")
        self._until_all_final()

    def _approve(self) -> None:
        self._screen.begin("Approve")
        self._start(RENTAL)
        self._until("the question", lambda scene: scene.jobs[RENTAL.name].status == "waiting_confirm")
        self._start(BEHIND_RENTAL)
        self._screen.tell(f'"{RENTAL.name}" would spend money, so it keeps its slot and asks a person.', "yellow")
        key = self._await_key(TIME_TO_ANSWER if self._screen.attended else 1.5 * PACE)
        self._stage.ledger.write(Entry("rejected" if key == "n" else "approved", RENTAL.name))
        job = self._scene.jobs[RENTAL.name]
        choice, question_id = "reject" if key == "n" else "approve", job.question.id if job.question else ""
        self._stage.manager.answer(job.id, question_id, choice, by="you" if key else "the demo")
        told = {"y": "You approved it.", "n": "You rejected it, so it never runs and the line moves on."}
        self._screen.tell(told.get(key, "Nobody answered, so the demo approved it."))
        self._until_all_final()

    def _kill(self) -> None:
        def navigating(scene: Scene) -> list[Entry]:
            return [call for call in scene.calls if (call.job, call.tool) == (TRIP.name, "NavTool")]

        def in_line(scene: Scene) -> bool:
            return all(scene.jobs[errand.name].status == "waiting_lock" for errand in BEHIND_TRIP)

        self._screen.begin("Kill")
        self._start(TRIP)
        self._screen.tell(f'In one step, "{TRIP.name}" plays a song and then takes the monitor.')
        self._until("the route", lambda scene: bool(navigating(scene)))
        self._start(*BEHIND_TRIP)
        self._until("a line for the monitor", in_line)
        self._pause(0.8)

        self._until("the route", lambda scene: bool(navigating(scene)))
        call = navigating(self._scene)[0]
        worker = self._scene.worker(call.worker)
        self._stage.kill_worker_of(call)
        self._screen.tell(f"kill -9 on {worker} and all its processes, in the middle of that step.", "bold red")
        self._pause(0.6)
        self._start(*AFTER_KILL)
        self._screen.tell(f"Other jobs go on. The dead worker's leases run out within {LEASE:g} s.")
        self._until("the step to run again", lambda _: self._has_resumed())
        self._screen.tell("The monitor is freed. The step reruns, with the song already journalled.", "green")
        self._until_all_final()

    def _has_resumed(self) -> bool:
        trip = [entry.what for entry in self._stage.ledger.read() if entry.job == TRIP.name]
        return "killed" in trip and "step" in trip[trip.index("killed") :]

    def _start(self, *errands: Errand) -> None:
        for errand in errands:
            calls = [call.model_copy(update={"seconds": call.seconds * PACE}) for call in errand.calls]
            self._stage.manager.start("errand", Errand(name=errand.name, calls=calls), labels={"name": errand.name})

    def _await_key(self, seconds: float) -> str:
        deadline, key = time.monotonic() + seconds, ""
        with self._screen.keys() as pressed:
            while key not in ("y", "n") and (left := deadline - time.monotonic()) > 0:
                self._screen.ask(f'Approve "{RENTAL.name}"?', left)
                self._next_frame()
                key = pressed()
        return key if key in ("y", "n") else ""

    def _until_all_final(self) -> None:
        self._until("the jobs to end", _all_final)

    def _pause(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds * PACE
        self._until("the clock", lambda _: time.monotonic() >= deadline)

    def _until(self, what: str, happened: Callable[[Scene], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not happened(self._next_frame()):
            if time.monotonic() > deadline:
                raise Stalled(what)

    def _next_frame(self) -> Scene:
        time.sleep(FRAME)
        self._scene = self._stage.look()
        self._screen.show(self._scene)
        return self._scene
