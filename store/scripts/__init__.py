"""One typed function in front of each Lua script. The script's own header says what its inputs and replies mean.

The first argument is a `Store`, or a claimed step, which adds its fence: its job, token, step and write number.
`replicated` and `new_work` are for `Store.run`. Times are Redis's, in milliseconds.
"""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

JobRecord: TypeAlias = dict[str, Any]
"""The field "record" of a job's hash, with its `id`."""


class Runs(Protocol):
    def run(self, script: str, /, **arguments: Any) -> Any: ...


def script(declaration: Callable[Concatenate[Runs, P], R]) -> Callable[Concatenate[Runs, P], R]:
    """Make a function of store/scripts/FOLDER.py run the script of the same name in store/lua/FOLDER."""
    name = f"{declaration.__module__.rpartition('.')[2]}/{declaration.__name__.rstrip('_')}"

    @functools.wraps(declaration)
    def call(runner: Runs, /, **arguments: Any) -> Any:
        return runner.run(name, **arguments)

    return cast(Callable[Concatenate[Runs, P], R], call)
