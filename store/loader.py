"""Joins a Lua script to the shared parts that it includes, the key names and the settings. No file's text is changed.

A file names what it needs in a line such as `--@include finish`. A script reads its inputs from the table `A`. It
returns a value for JSON and, optionally, a list of strings that reach the caller as bytes.

Lua makes every function anew on each run, which costs more than most scripts' commands. So a part that only some runs
need is named in `--@defer locks`, and used as `locks().let_go(job)`. Its functions are made at the first such use.
"""

import hashlib
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate

from workyard.schemas.settings import Settings
from workyard.schemas.values import milliseconds
from workyard.store.keys import FORMAT, KEYS, LEVEL_SEPARATOR, OPTIONAL_JOB_KEYS, Keys

INCLUDE, DEFER = "--@include ", "--@defer "
GLUE = "(loader)"
_COUNTS = (
    *("max_crashes", "max_lost_workers", "max_events", "max_checkpoints", "max_signals"),
    *("max_unfinished_jobs", "max_children", "max_child_depth"),
)
_TIMES = (
    "lease",
    "cancel_grace",
    "reservation",
    "keep_completed",
    "keep_unsuccessful",
    "keep_idempotent",
    "keep_threads",
)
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
    return _with_constants(script, settings.namespace, tuple(lua_settings(settings).items()))


@lru_cache(maxsize=512)
def _with_constants(script: str, namespace: str, values: tuple[tuple[str, int], ...]) -> Script:
    linked = _linked(script)
    return Script(((GLUE, _constants(namespace, dict(values), linked.text)), *linked.parts))


@cache
def _linked(script: str) -> Script:
    main = [(GLUE, "local function main()\n"), (script, read(script)), (GLUE, "end return reply(main())\n")]
    return Script((*_Linker(script).parts, *main))


@cache
def read(name: str) -> str:
    return (files("workyard.store") / "lua" / f"{name}.lua").read_text("utf-8")


@cache
def _named(file: str, directive: str) -> list[str]:
    lines = (line.removeprefix(directive) for line in read(file).splitlines() if line.startswith(directive))
    return [f"include/{name}" for line in lines for name in line.split()]


@cache
def _reached(file: str, *directives: str) -> set[str]:
    named = {name for directive in directives for name in _named(file, directive)}
    return named.union(*(_reached(name, *directives) for name in named))


class _Linker:
    """Puts each shared part before its first user."""

    def __init__(self, script: str) -> None:
        self._eager = _reached(script, INCLUDE)
        self._source = "".join(map(read, {script, *_reached(script, INCLUDE, DEFER)}))
        self.parts = [("include/base", read("include/base"))]
        self._link(script, set(), self._eager)

    def _link(self, file: str, seen: set[str], eager: set[str]) -> None:
        for name in _named(file, INCLUDE):
            self._add(name, seen, eager)
        for name in _named(file, DEFER):
            if f"{name}()" not in seen:
                self._defer(name, seen, eager)

    def _add(self, name: str, seen: set[str], eager: set[str]) -> None:
        if name not in seen:
            self._link(name, seen, eager)
            seen.add(name)
            self.parts.append((name, read(name)))

    def _defer(self, name: str, seen: set[str], eager: set[str]) -> None:
        for needed in sorted(({name} | _reached(name, INCLUDE, DEFER)) & eager):  # one copy of each, and of its state
            self._add(needed, seen, eager)
        word = name.removeprefix("include/")
        self.parts.append((GLUE, f"local function {word}() if not deferred.{word} then\n"))
        self._add(name, set(seen), eager | _reached(name, INCLUDE))
        # The word comes first, since a search that begins with `\b` is many times slower.
        used = sorted(set(re.findall(rf"{word}(?<!\w{word})\(\)\.(\w+)", self._source)))
        exports = ", ".join(f"{function} = {function}" for function in used)
        self.parts.append((GLUE, f"deferred.{word} = {{{exports}}} end return deferred.{word} end\n"))
        seen.add(f"{name}()")


def _constants(namespace: str, settings: dict[str, int], source: str) -> str:
    """Lua builds these tables on every run, so they hold only what the source can name."""
    prefix = Keys(namespace).prefix
    named = {n: key for n, key in KEYS.items() if n.removesuffix("_1") in source and key != f"job:{{}}:{n}"}
    heads = ", ".join(f"{name} = '{prefix}{key.partition('{}')[0]}'" for name, key in named.items())
    tails = ", ".join(f"{n} = '{tail}'" for n, key in named.items() if "{}" in key and (tail := key.split("{}")[-1]))
    separator = "".join(f"\\{ord(character):03}" for character in LEVEL_SEPARATOR)
    values = ", ".join(f"{name} = {value}" for name, value in settings.items() if name in source)
    return (
        f"local FORMAT, LEVEL_SEPARATOR, OPTIONAL_JOB_KEYS = {FORMAT}, '{separator}', '{' '.join(OPTIONAL_JOB_KEYS)}'\n"
        f"local JOB_PREFIX, KEY_PREFIX, KEY_SUFFIX = '{prefix}job:', {{{heads}}}, {{{tails}}}\n"
        f"local settings, deferred = {{{values}}}, {{}}\n"
    )
