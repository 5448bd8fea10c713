"""The reference setup in use: a drive whose route, music and weather are child jobs, and then a movie.

    workyard run drive Porto --app examples.devices:app

The devices are simulated. See docs/how-to/devices.md.
"""

from pydantic import BaseModel

from workyard import App, Context, Finish
from workyard.reference import add_reference_setup

app = App(builtins=["tool"])
add_reference_setup(app)


class Drive(BaseModel):
    """Drive somewhere with music, and rent a movie on arrival if one is named."""

    destination: str
    songs: list[str] = ["jazz", "folk", "soul"]
    movie: str | None = None
    seconds: float = 1
    diary: list[str] = []


drive = app.workflow("drive", state=Drive)


@drive.phase
def travel(state: Drive, ctx: Context) -> None:
    # One job makes one call at a time, so calls that should overlap are children. A third song waits for a speaker.
    calls = [
        ("WeatherTool", {"city": state.destination}),
        ("NavTool", {"destination": state.destination, "seconds": state.seconds}),
        *(("SongTool", {"title": song, "seconds": state.seconds}) for song in state.songs),
    ]
    children = [ctx.start("tool", {"tool": tool, "args": args}) for tool, args in calls]
    state.diary = [result.error.message if result.error else result.output for result in ctx.wait(children)]


@drive.phase
def arrive(state: Drive, ctx: Context) -> Finish:
    if state.movie:
        # This waits while any job's route or movie is on the monitor, and then for a person's approval.
        state.diary.append(ctx.call_tool("MovieTool", {"title": state.movie, "rent": True, "seconds": state.seconds}))
    return Finish(state.diary)
