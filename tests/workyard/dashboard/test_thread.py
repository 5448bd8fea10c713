import threading

import pytest
from playwright.sync_api import expect

from tests.harness.api import serve
from tests.harness.model_server import Pieces

pytestmark = pytest.mark.slow


def test_a_thread_streams_and_can_be_steered_and_continued(fleet, model_server, visit):
    yard, go_on = fleet(**model_server.settings | {"model": "openai:gpt-4o"}), threading.Event()
    yard.worker()
    board = visit(serve(yard).url)
    model_server.script(Pieces(["<b>Hel", lambda: go_on.wait(60), "lo."]), "Bonjour.", "Au revoir.")
    first = {"goal": "Greet me", "thread": "a/b", "tools": [], "max_tokens": 50_000}
    board.open(yard.manager.start("agent", first, max_cost=5, priority="high").id)
    thread = board.section("Thread")
    expect(thread).to_contain_text("<b>Hel")
    thread.get_by_role("textbox").fill("In French")
    board.page.route("**/signals/message", lambda route: (route.fetch(), route.abort()), times=1)
    board.press("Add", thread)
    expect(thread.locator(".turns")).to_contain_text("In French")
    go_on.set()
    expect(board.status).to_have_text("Completed")
    board.press("Add", thread)  # again, since its reply was lost
    expect(thread.get_by_role("textbox")).to_have_value("")
    expect(board.panel).to_contain_text("of $5.00")
    thread.get_by_role("textbox", name="Next message").fill("Now leave")
    board.press("Add", thread)
    expect(thread).to_contain_text("Au revoir.")
    expect(thread).to_contain_text("Bonjour.")
    second, _ = yard.manager.list().items
    assert (second.priority, second.budget.limit) == ("high", 5)
    assert yard.manager.checkpoints(second.id)[0].state == first | {"goal": "Now leave"}
    assert [message.text for message in yard.manager.thread("a/b").messages if message.role == "user"][:2] == [
        "Greet me",
        "In French",
    ]
