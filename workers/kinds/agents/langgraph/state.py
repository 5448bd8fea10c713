"""The state of an agent's job. Its messages are in LangGraph's checkpoints."""

from typing import Literal

from pydantic import BaseModel

from workyard.workers.kinds.agents.shared.runtime import ToolCall

WRITE_TODOS = "write_todos"


class Todo(BaseModel):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class PendingCall(ToolCall):
    id: str
    readable: bool = True
    """False if the arguments that the model wrote were not a JSON object."""


class AgentState(BaseModel):
    turns: int = 0
    todos: list[Todo] = []
    calls: list[PendingCall] = []
    """What the model asked for last, committed before any of it runs."""
    pages: list[int] = []
    """The steps whose checkpoints make up the history."""
    unheard: list[str] = []
    """Messages from the user that came while the model wrote its answer."""
    complaint: str | None = None
    """Why its last answer does not fit the kind's `output`."""
    complaints: int = 0
