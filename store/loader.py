"""Joins a Lua script to the shared parts that it includes, the key names and the settings. No file's text is changed.

A file names what it needs in a line such as `--@include finish`. A script reads its inputs from the table `A`. It
returns a value for JSON and, optionally, a list of strings that reach the caller as bytes.
"""

import hashlib
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import accumulate

from workyard.schemas.settings import Settings
from workyard.schemas.values import milliseconds
from workyard.store.keys import FORMAT, KEYS, LEVEL_SEPARATOR, OPTIONAL_JOB_KEYS, Keys

INCLUDE = "--@include "
_COUNTS = (
    *("max_crashes", "max_lost_workers", "max_events", "max_checkpoints", "max_signals"),
    *("max_unfinished_jobs", "max_children", "max_child_depth"),
)
_TIMES = ("lease", "cancel_grace", "reservation", "keep_completed", "keep_unsuccessful", "keep_idempotent")
_LINE_IN_ERROR = re.compile(r"@?user_script: ?(\d+)")


@dataclass(frozen=True)
class Script:
    parts: tuple[tuple[str, str], ...]
    """Each file's name and text, in order."""

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.parts)

    def locate(self, error: str) -> str:
        """Redis's error, with each line number of the joined text turned into our file and its line."""
        starts = [0, *accumulate(text.count("\n") for _, text in self.parts[:-1])]

        def place(found: re.Match[str]) -> str:
            index = bisect_right(starts, int(found[1]) - 1) - 1
            return f"store/lua/{self.parts[index][0]}.lua:{int(found[1]) - starts[index]}"

        return _LINE_IN_ERROR.sub(place, error)


def digest_of(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def lua_settings(settings: Settings) -> dict[str, int]:
    """The settings that scripts read, with times in milliseconds."""
    counts = {name: getattr(settings, name) for name in _COUNTS}
    return counts | {name: milliseconds(getattr(settings, name)) for name in _TIMES}


def assemble(script: str, settings: Settings) -> Script:
    """`script` is a folder and a verb, such as "steps/claim"."""
    included = {"include/base": read("include/base")}
    _include(read(script), included)
    body = [("(loader)", "local function main()\n"), (script, read(script)), ("(loader)", "end return reply(main())\n")]
    used = "".join(included.values()) + read(script)
    return Script((("(loader)", _constants(settings, used)), *included.items(), *body))


@cache
def read(name: str) -> str:
    return (files("workyard.store") / "lua" / f"{name}.lua").read_text("utf-8")


def _include(source: str, included: dict[str, str]) -> None:
    for line in source.splitlines():
        for name in line.removeprefix(INCLUDE).split() if line.startswith(INCLUDE) else ():
            if (path := f"include/{name}") not in included:
                _include(read(path), included)
                included[path] = read(path)


def _constants(settings: Settings, source: str) -> str:
    """Lua builds these tables on every run, so the first has only the keys that the source can name."""
    prefix = Keys(settings.namespace).prefix
    named = [name for name in KEYS if name.removesuffix("_1") in source or name in OPTIONAL_JOB_KEYS]
    heads = ", ".join(f"{name} = '{prefix}{KEYS[name].partition('{}')[0]}'" for name in named)
    tails = ", ".join(
        f"{name} = '{tail}'" for name in named if "{}" in KEYS[name] and (tail := KEYS[name].split("{}")[-1])
    )
    separator = "".join(f"\\{ord(character):03}" for character in LEVEL_SEPARATOR)
    values = ", ".join(f"{name} = {value}" for name, value in lua_settings(settings).items())
    return (
        f"local FORMAT, LEVEL_SEPARATOR, OPTIONAL_JOB_KEYS = {FORMAT}, '{separator}', '{' '.join(OPTIONAL_JOB_KEYS)}'\n"
        f"local KEY_PREFIX, KEY_SUFFIX, settings = {{{heads}}}, {{{tails}}}, {{{values}}}\n"
    )
