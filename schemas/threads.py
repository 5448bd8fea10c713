"""A thread: the conversation that several jobs of an agent carry on."""

from typing import Literal

from workyard.schemas.jobs import Record, Time, Value


class ToolRequest(Record):
    id: str
    name: str
    args: dict[str, Value]


class Message(Record):
    """A `summary` stands for the part of a long turn that came before it."""

    role: Literal["user", "assistant", "tool", "summary"]
    text: str
    tool_calls: list[ToolRequest] = []
    tool_call_id: str | None = None


class ThreadTurn(Record):
    """The messages of one job that completed."""

    job_id: str
    at: Time
    messages: list[Message]


class Thread(Record):
    name: str
    turns: list[ThreadTurn]
    unfinished: list[str] = []
    """The ids of the job that has its turn, and of those behind it."""

    @property
    def messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.messages]
