"""The demo's twenty jobs, in the order in which they are started."""

from typing import Any

from pydantic import BaseModel


class Call(BaseModel):
    tool: str
    args: dict[str, Any]
    seconds: float


class Errand(BaseModel):
    name: str
    calls: list[Call]
    stamps: list[tuple[str, str]] = []


def _errand(name: str, tool: str, seconds: float, **args: Any) -> Errand:
    return Errand(name=name, calls=[Call(tool=tool, args=args, seconds=seconds)])


def _route(place: str, seconds: float) -> Errand:
    return _errand(f"map {place}", "NavTool", seconds, destination=place)


def _movie(title: str, seconds: float) -> Errand:
    return _errand(f"film {title}", "MovieTool", seconds, title=title)


def _song(title: str) -> Errand:
    return _errand(f"song {title}", "SongTool", 1.3, title=title)


def _weather(city: str) -> Errand:
    return _errand(f"sky {city}", "WeatherTool", 0.9, city=city)


RUSH = [
    *(_route("Lyon", 1), _song("jazz"), _song("folk"), _movie("noir", 1), _song("soul"), _route("Turin", 1)),
    *(_song("funk"), _movie("heist", 1), _song("blues"), _song("opera"), _weather("Oslo"), _weather("Lima")),
]
RENTAL = _errand("rent epic", "MovieTool", 0.7, title="epic", rent=True)
BEHIND_RENTAL = _route("Bern", 0.5)
TRIP = Errand(
    name="road trip",
    calls=[
        Call(tool="SongTool", args={"title": "rock"}, seconds=0.6),
        Call(tool="NavTool", args={"destination": "Porto"}, seconds=1.2),
    ],
)
BEHIND_TRIP = [_movie("drama", 0.5), _route("Graz", 0.5)]
AFTER_KILL = [_song("disco"), _song("tango"), _weather("Pune")]

ERRANDS = [*RUSH, RENTAL, BEHIND_RENTAL, TRIP, *BEHIND_TRIP, *AFTER_KILL]
