"""Chat with the GeneralManager. LangGraph is imported on the first message."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workyard.orchestrator.client.manager import GeneralManager
    from workyard.schemas.jobs import Reply
    from workyard.store.store import Store


def handle(
    manager: "GeneralManager", store: "Store", text: str, conversation: str, key: str | None, scope: str | None
) -> "Reply":
    from workyard.orchestrator.llm.endpoint import importing

    with importing:
        from workyard.orchestrator.chat.graph import converse

    return converse(manager, store, text, conversation, key, scope)
