"""Chat with the GeneralManager. LangGraph is imported on the first message."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workyard.orchestrator.manager import GeneralManager
    from workyard.schemas.jobs import Reply


def handle(manager: "GeneralManager", text: str, conversation: str) -> "Reply":
    from workyard.orchestrator.model.endpoint import importing

    with importing:
        from workyard.orchestrator.chat.graph import converse

    return converse(manager, text, conversation)
