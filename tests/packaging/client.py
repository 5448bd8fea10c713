"""What a service does with the slim client. It prints what it saw, as JSON."""

import asyncio
import json

from workyard import AsyncGeneralManager, GeneralManager, InvalidInput


async def draw(text):
    async with AsyncGeneralManager() as manager:
        return await manager.result((await manager.start("diagram", {"text": text})).id)


with GeneralManager() as manager:
    drawn, broken = (asyncio.run(draw(text)) for text in ("Browser -> API -> Postgres", "flowchart LR\n  A[Pay --> B"))
    asked = manager.start("tool", {"tool": "write_file", "args": {"path": "note.txt", "content": "hello"}})
    next(event for event in manager.events(asked.id, follow=True) if event.type == "question.opened")
    manager.answer(asked.id, manager.status(asked.id).question.id, "approve")
    delayed = [manager.start(kind, {"goal": "Wait"}, delay=600) for kind in ("agent", "planner")]
    try:
        refusal = manager.start("tool", {"tool": "teleport"}).status
    except InvalidInput as error:
        refusal = error.code
    seen = {
        "picture": manager.artifact(drawn.id, drawn.artifacts[0].name).decode(),
        "broken": [broken.status, broken.error.message],
        "answered": manager.result(asked.id).status,
        "canceled": [manager.cancel(job.id).status for job in delayed],
        "refusal": refusal,
        "listed": len(manager.list().items),
    }
print(json.dumps(seen))
