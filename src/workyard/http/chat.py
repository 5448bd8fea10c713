"""Routes for talking to the GeneralManager."""

from fastapi.concurrency import run_in_threadpool

from workyard.http.backend import Yard, new_router
from workyard.http.bodies import ChatMessage, IdempotencyKey
from workyard.http.problems import documented
from workyard.orchestrator.chat.history import History, Turn
from workyard.schemas.jobs import Page, Reply

router = new_router("chat", "/v1/chat")


@router.post("", responses=documented(400, 409, 413, 415, 429))
async def send_message(yard: Yard, body: ChatMessage, key: IdempotencyKey = None) -> Reply:
    """Start, list, cancel or ask about jobs in plain words. The reply comes at once, and names the jobs."""
    async with yard.chats:
        return await run_in_threadpool(
            yard.manager.handle, body.text, conversation=body.conversation, idempotency_key=key
        )


@router.get("/{conversation:path}", responses=documented(404))
def get_conversation(yard: Yard, conversation: str) -> Page[Turn]:
    """The conversation's latest messages, oldest first."""
    return Page[Turn](items=History(yard.store, conversation, yard.caller.label).read())
