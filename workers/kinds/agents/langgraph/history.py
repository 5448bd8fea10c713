"""Between a thread's messages, which are the same for every provider, and LangChain's."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from workyard.orchestrator.llm.prompts import cut, estimate_tokens, without_thinking
from workyard.schemas.threads import Message, ThreadTurn, ToolRequest

FROM_USER = "user-"
"""How the id of a user's message begins. Other human messages are ours."""
LEFT_OUT = "[Earlier turns of this conversation are left out.]\n\n"


def to_store(goal: str, messages: Sequence[AnyMessage], *, summarized: bool) -> list[Message]:
    """`messages` begins with the goal, or with the summary that has taken its place."""
    stored = [
        Message(role="user", text=goal),
        *([Message(role="summary", text=messages[0].text)] if summarized else []),
    ]
    for message in messages[1:]:
        if isinstance(message, ToolMessage):
            stored.append(Message(role="tool", text=message.text, tool_call_id=message.tool_call_id))
        elif isinstance(message, AIMessage):
            calls = [
                ToolRequest(id=str(call["id"]), name=call["name"], args=call["args"]) for call in message.tool_calls
            ]
            stored.append(Message(role="assistant", text=without_thinking(message.text), tool_calls=calls))
        elif str(message.id).startswith(FROM_USER):
            stored.append(Message(role="user", text=message.text))
    return stored


def to_prompt(turns: Sequence[ThreadTurn], room: int) -> list[AnyMessage]:
    """As much as fits in `room` tokens. What was said comes before the tools' results, and new before old."""
    kept: list[list[Message]] = []
    for turn in reversed(turns):
        said = [m for m in turn.messages if m.role == "user" or (m.role == "assistant" and not m.tool_calls)]
        if _tokens(said) > room and not kept:
            said = [m.model_copy(update={"text": cut(m.text, room // len(said))}) for m in said]
        elif _tokens(said) > room:
            break
        kept.append(said)
        room -= _tokens(said)
    for number, turn in enumerate(turns[::-1][: len(kept)]):
        if (more := _tokens(turn.messages) - _tokens(kept[number])) > room:
            break
        kept[number], room = turn.messages, room - more
    messages = [_of(message) for turn in reversed(kept) for message in turn]
    return [HumanMessage(LEFT_OUT + messages[0].text), *messages[1:]] if len(kept) < len(turns) else messages


def _tokens(messages: Sequence[Message]) -> int:
    return sum(estimate_tokens(message.model_dump_json(exclude_defaults=True)) for message in messages)


def _of(message: Message) -> AnyMessage:
    if message.role == "tool":
        return ToolMessage(message.text, tool_call_id=message.tool_call_id)
    if message.role == "assistant":
        return AIMessage(message.text, tool_calls=[call.model_dump() for call in message.tool_calls])
    return HumanMessage(message.text)
