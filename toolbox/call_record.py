"""A call's entry in the journal, and the outcome that it replays.

The entry gains `args`, then `approved`, then `ran` and `started`, and at last `result` or `error`. `started` is there
while running the call again would need a person's word, and holds what to tell them.
"""

import hashlib
import json
from typing import Any

from workyard.schemas import codec
from workyard.schemas.errors import InvalidInput, PhaseError, ToolError
from workyard.schemas.steps import ClaimedStep, Entry
from workyard.schemas.values import check_depth, check_size, dump, shown_in_event
from workyard.toolbox import raised
from workyard.toolbox.outcomes import from_record, to_record

LONG_ARGUMENTS = 1024


def ran_to_its_end(error: dict[str, Any]) -> bool:
    """Whether a recorded error came after the function had done its work."""
    return error["code"] == "INVALID_RESULT" or "had_effect" in error


class CallRecord:
    def __init__(self, step: ClaimedStep, name: str, field: str, entry: Entry) -> None:
        self._step = step
        self.name = name
        self.field = field
        self.entry = entry

    @property
    def settled(self) -> bool:
        return "result" in self.entry or "error" in self.entry

    @property
    def args(self) -> dict[str, Any]:
        if "args" not in self.entry:
            self.entry["args"] = json.loads(self._step.read_field(self.entry["args_at"]))
        args: dict[str, Any] = self.entry["args"]
        return args

    def set_args(self, encoded: codec.Encoded) -> None:
        self._check(encoded.value, f'An argument of tool "{self.name}"', "INVALID_ARGUMENTS")
        for name in ("args_at", "extras"):
            self.entry.pop(name, None)
        self.entry |= {"args": encoded.value} | ({"extras": encoded.extras} if encoded.extras else {})
        self.entry |= {"notes": list(encoded.notes)} if encoded.notes else {}

    def set_result(self, encoded: codec.Encoded, returned: Any = None) -> None:
        self._check(encoded.value, what := f'The result of tool "{self.name}"', "INVALID_RESULT")
        self.entry.pop("started", None)
        self.entry |= {"result": encoded.value} | ({"result_extras": encoded.extras} if encoded.extras else {})
        self.entry |= {"result_notes": list(encoded.notes)} if encoded.notes else {}
        if encoded.extras and (left_out := codec.left_out(returned, encoded.value, what)):
            self.entry["json_notes"] = list(left_out)  # for a caller that reads the result as JSON

    def set_error(self, error: PhaseError, cause: BaseException | None = None, *, exhausted: bool = False) -> None:
        self.entry.pop("started", None)
        self.entry["error"] = to_record(error) | ({"exhausted": True} if exhausted else {})
        if isinstance(cause, Exception):
            self.entry["error"]["raised"] = raised.describe(cause)

    def stored(self) -> Entry:
        """Without the arguments if they are stored apart, or are long and have served their purpose."""
        spent = "result" in self.entry and not self.entry.get("edited") and self.entry.get("shown", "").endswith("…")
        return {k: v for k, v in self.entry.items() if k != "args"} if spent or "args_at" in self.entry else self.entry

    def write(self) -> None:
        """Long arguments go to the job's hash, where the entry, the question and its event all find them."""
        more = {}
        if "args_at" not in self.entry and len(text := dump(self.args)) > LONG_ARGUMENTS:
            self.entry["args_at"] = "args:" + hashlib.sha256(text.encode()).hexdigest()[:24]
            more = {"args_at": self.entry["args_at"], "args": text}
        self._step.journal.write(self.field, self.stored(), **more)

    def outcome(self) -> dict[str, Any]:
        """For the event `tool.finished`."""
        if "result" in self.entry:
            return {"outcome": "ok", "result": shown_in_event(self.entry["result"])}
        if error := self.entry.get("error"):
            return {"outcome": "error", "error": {"code": error["code"], "message": error["message"]}}
        return {"outcome": "unknown"}

    def error(self, *, typed: bool) -> PhaseError:
        """The recorded error. With `typed`, it is also of the class that the tool's function raised."""
        record = self.entry["error"]
        error = from_record(record)
        error.exhausted = record.get("exhausted", False)
        if "raised" in record:
            error.raised = raised.class_of(record["raised"])
            error = raised.as_both(error, record["raised"]) if typed else error
        # A call that never ran is forgotten, so that a phase that has since been mended can give other arguments.
        keep = "ran" in self.entry or ("approved" in self.entry and error.category == "transient")
        again = {name: value for name, value in self.stored().items() if name not in ("error", "attempts")}
        if ran_to_its_end(record):
            again["started"] = f"{self.name} has run, but its result could not be used."
        elif error.category == "fatal" or error.exhausted:
            again["spare"] = True
        self._step.journal.raising(error, self.field, again if keep else None)
        return error

    def _check(self, value: Any, what: str, code: str) -> None:
        try:
            check_depth(value, what, self._step.settings)
            check_size(len(dump(value).encode()), what, self._step.settings, "max_state_bytes")
        except InvalidInput as error:
            raise ToolError(error.message, code=code) from None
