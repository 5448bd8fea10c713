"""Assembles a Lua script from its file, the shared parts in schemas/lua, the key names and the settings.

A file names what it needs in lines such as `--@include finish`. It reads its arguments from the table `A`,
and returns a value for JSON and, optionally, a string of raw bytes. `settings.NAME` is replaced by its value.
"""

import re
from functools import cache
from importlib.resources import files

from workyard.schemas.settings import Settings
from workyard.schemas.values import milliseconds
from workyard.store.keys import FORMAT, JOB_KEYS, KEYS, LEVEL_SEPARATOR, Keys

_INCLUDE = re.compile(r"^--@include (.+)$", re.MULTILINE)
_COMMENT = re.compile(r"^ *--.*\n", re.MULTILINE)
_FUNCTION = re.compile(r"^(local function .* end\n|local function .*\n(?:(?: .*)?\n)*end\n)", re.MULTILINE)
_FUNCTION_NAME = re.compile(r"local function (\w+)")
_WORD = re.compile(r"(?<![\w'])(?<!\w\.)\w+")
_COUNTS = ("max_crashes", "max_events", "max_checkpoints", "max_unfinished_jobs", "max_children", "max_child_depth")
_TIMES = ("lease", "cancel_grace", "reservation", "keep_completed", "keep_unsuccessful", "keep_idempotent")


def assemble(script: str, settings: Settings) -> str:
    """`script` is a layer and a verb, such as "steps/claim"."""
    body = _read(script)
    parts: dict[str, str] = {}
    _include("--@include base\n" + body, parts)
    main = f"local function main()\n{body}\nend\nreturn reply(main())"
    code = _with_settings(_only_used("\n".join(parts.values()), main), settings)
    return _prelude(settings, code) + code


@cache
def _read(script: str) -> str:
    return (files("workyard.store") / "lua" / f"{script}.lua").read_text("utf-8")


def _include(source: str, parts: dict[str, str]) -> None:
    for name in " ".join(_INCLUDE.findall(source)).split():
        if name not in parts:
            part = _read(f"include/{name}")
            _include(part, parts)
            parts[name] = part


def _only_used(shared: str, main: str) -> str:
    """Lua makes every function anew on each run of a script, so those that this one cannot reach are left out."""
    pieces = _FUNCTION.split(_COMMENT.sub("", shared))
    kept, words = [main], set(_WORD.findall(main))
    for piece in reversed(pieces):  # a local function is only seen by what follows it
        if not (named := _FUNCTION_NAME.match(piece)) or named[1] in words:
            kept.append(piece)
            words.update(_WORD.findall(piece))
    return "".join(reversed(kept))


def _with_settings(code: str, settings: Settings) -> str:
    values = {name: getattr(settings, name) for name in _COUNTS}
    values |= {name: milliseconds(getattr(settings, name)) for name in _TIMES}
    return re.sub(r"\bsettings\.(\w+)", lambda found: str(values[found[1]]), code)


def _prelude(settings: Settings, code: str) -> str:
    prefix = Keys(settings.namespace).prefix
    used = set(re.findall(r"\bkey\.(\w+)", code))
    functions = (_key_function(name, prefix + template) for name, template in KEYS.items() if name in used)
    job_keys = (f"'{prefix}{template.format('%s')}'" for template in JOB_KEYS.values())
    separator = "".join(f"\\{ord(character):03}" for character in LEVEL_SEPARATOR)
    return (
        f"local FORMAT, LEVEL_SEPARATOR = {FORMAT}, '{separator}'\n"
        f"local key = {{{', '.join(functions)}}}\n"
        f"local function job_key_patterns() return {{{', '.join(job_keys)}}} end\n"
    )


def _key_function(name: str, template: str) -> str:
    parameters = "ab"[: template.count("{}")]
    text = template.format(*(f"' .. {parameter} .. '" for parameter in parameters))
    return f"{name} = function({', '.join(parameters)}) return '{text}' end"
