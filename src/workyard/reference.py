"""The reference setup: four simulated devices, two of which share a screen. For the demo, the examples and tests."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from workyard.orchestrator.definitions.registry import Registry
from workyard.toolbox.context import ToolContext

__all__ = ["Observer", "add_reference_setup"]

Observer: TypeAlias = Callable[[Literal["began", "ended"], str, ToolContext], None]
Seconds = Annotated[float, Field(ge=0, le=3600, description="How long the simulated device stays busy.")]


def add_reference_setup(app: Registry, *, observe: Observer | None = None) -> None:
    """Add NavTool and MovieTool, which share the group MonitorBox, SongTool and WeatherTool. No device is real.

    Each calls `observe("began", tool, ctx)` and `observe("ended", tool, ctx)` from inside its function.
    """

    def simulate(tool: str, ctx: ToolContext, activity: str, seconds: float) -> str:
        if observe:
            observe("began", tool, ctx)
        ctx.log(activity)
        ctx.sleep(seconds)
        if observe:
            observe("ended", tool, ctx)
        return f"{activity} (simulated)"

    app.group("MonitorBox", capacity=1)

    @app.tool(name="NavTool", capacity=1, group="MonitorBox", idempotent=True)
    def navigate(destination: str, ctx: ToolContext, seconds: Seconds = 0) -> str:
        """Show the route to a destination on the monitor. A simulated device."""
        return simulate("NavTool", ctx, f"Route to {destination}", seconds)

    @app.tool(name="MovieTool", capacity=1, group="MonitorBox", confirm=lambda rent: rent)
    def play_movie(title: str, ctx: ToolContext, rent: bool = False, seconds: Seconds = 0) -> str:
        """Play a movie on the monitor. To rent it first needs a person's approval. A simulated device."""
        return simulate("MovieTool", ctx, f"{'Rented movie' if rent else 'Movie'}: {title}", seconds)

    @app.tool(name="SongTool", capacity=2)
    def play_song(title: str, ctx: ToolContext, seconds: Seconds = 0) -> str:
        """Play a song on one of two speakers. A simulated device."""
        return simulate("SongTool", ctx, f"Song: {title}", seconds)

    @app.tool(name="WeatherTool", idempotent=True)
    def report_weather(city: str, ctx: ToolContext, seconds: Seconds = 0) -> str:
        """Report the weather in a city. A simulated service, for which it is always sunny."""
        return simulate("WeatherTool", ctx, f"Sunny and 21 °C in {city}", seconds)
