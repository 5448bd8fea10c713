"""Draws one moment of the demo, to fit a terminal of 80 by 24."""

from collections.abc import Iterable

from rich.console import RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from workyard.demo.errands import ERRANDS
from workyard.demo.stage import PROCESSES, Scene
from workyard.schemas.jobs import Holder

HEIGHT = 18
ACTS = ("Share", "Approve", "Kill")
JOB_ROWS = 5
LOOKS = {
    "not started": ("·", "dim"),
    "queued": ("○", ""),
    "running": ("●", "cyan"),
    "in line": ("◌", "bright_blue"),
    "asks": ("?", "bold yellow"),
    "lost": ("✗", "bold red"),
    "done": ("✓", "green"),
    "canceled": ("–", "dim strike"),
}
_WORDS = {"waiting_lock": "in line", "waiting_confirm": "asks", "completed": "done", "failed": "lost"}


def panels(scene: Scene, act: str, elapsed: float, width: int) -> list[RenderableType]:
    def panel(title: str, body: Table, subtitle: Text | None = None) -> Panel:
        heading = Text(title, "bold not dim")
        return Panel(body, title=heading, title_align="left", subtitle=subtitle, border_style="dim", width=width)

    words = ("queued", "running", "in line", "asks", "done")
    legend = Text("  ", "not dim").join(_marked(word, word) for word in words)
    done = sum(job.status == "completed" for job in scene.jobs.values())
    return [
        _heading(act, elapsed, width),
        panel("Simulated devices", _devices(scene)),
        panel("Workers", _workers(scene)),
        panel(f"Jobs: {done} of {len(ERRANDS)} done", _jobs(scene), legend),
    ]


def one_line_each(lines: Iterable[Text]) -> Table:
    table = _grid(None)
    for line in lines:
        table.add_row(line)
    return table


def _grid(*widths: int | None) -> Table:
    """Columns with no width share what is left. Nothing wraps, so the board's height never changes."""
    table = Table.grid(padding=(0, 1), expand=True)
    for width in widths:
        table.add_column(width=width, ratio=None if width else 1, no_wrap=True, overflow="ellipsis")
    return table


def _heading(act: str, elapsed: float, width: int) -> Table:
    acts = (Text(f" {n} {name} ", "bold reverse" if name == act else "dim") for n, name in enumerate(ACTS, 1))
    table = _grid(16, None, 7)
    table.width = width
    table.add_row(Text(" Workyard demo", "bold"), Text(" ").join(acts), Text(f"{elapsed:4.0f} s", "dim"))
    return table


def _devices(scene: Scene) -> Table:
    table = _grid(11, 5, 23, None)
    table.add_row("", "slots", "held by", "waiting line", style="dim")
    for lock, capacity in (("MonitorBox", 1), ("SongTool", 2)):
        use = scene.locks[lock]
        holders = [_holder(scene, holder) for holder in use.holders]
        slots = Text(" ").join(
            [*(Text("■", h.style) for h in holders), *[Text("□", "dim")] * (capacity - len(holders))]
        )
        line = Text(" ‹ ", "dim").join(Text(scene.name(w.job_id), "not dim bright_blue") for w in use.waiters)
        table.add_row(lock, slots, Text(", ").join(holders), line)
    asking = (call.job for call in scene.calls if call.tool == "WeatherTool")
    table.add_row("WeatherTool", Text("any", "dim"), Text(", ".join(asking), "cyan"), "")
    return table


def _holder(scene: Scene, holder: Holder) -> Text:
    name = scene.name(holder.job_id)
    word = _word(scene, name)
    why = {"lost": ", worker dead", "asks": ", asking"}.get(word, "")
    return Text(name + why, LOOKS[word if why else "running"][1])


def _workers(scene: Scene) -> Table:
    table = _grid(11, 11, *[None] * PROCESSES)
    for pid, ready in scene.workers.items():
        busy = [Text(f"● {call.job}: {call.tool}", "cyan") for call in scene.calls if call.worker == pid]
        new = pid in scene.replacements
        if ready or busy:
            cells = [*busy, *[Text("· idle", "dim")] * PROCESSES][:PROCESSES]
        else:
            cells = [Text("✗ killed; restarting", "bold red") if new else Text("starting", "dim")]
        table.add_row(
            scene.worker(pid), Text("restarted", "yellow") if new and ready else Text(f"pid {pid}", "dim"), *cells
        )
    return table


def _jobs(scene: Scene) -> Table:
    cells = [_marked(_word(scene, errand.name), errand.name) for errand in ERRANDS]
    table = _grid(*[None] * len(cells[::JOB_ROWS]))
    for row in range(JOB_ROWS):
        table.add_row(*cells[row::JOB_ROWS])
    return table


def _word(scene: Scene, name: str) -> str:
    job = scene.jobs.get(name)
    if job is None:
        return "not started"
    if scene.kill and job.status == "running" and (job.worker or "").startswith(f"{scene.kill.worker}@"):
        return "lost"
    return _WORDS.get(job.status, job.status)


def _marked(word: str, text: str) -> Text:
    mark, style = LOOKS[word]
    return Text(f"{mark} {text}", style)
