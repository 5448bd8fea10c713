import pytest
from playwright.sync_api import expect

from tests.harness.ledger import until

pytestmark = pytest.mark.slow


@pytest.fixture
def contest(up, board):
    """A movie has the monitor, and a route waits for it."""
    movie = up.call("MovieTool", title="Up", seconds=600)
    until(lambda: any(event.type == "tool.started" for event in up.manager.events(movie)))
    route = up.call("NavTool", "waiting_lock", destination="Seoul")
    board.open()
    return movie, route


def test_wait_keeps_the_place_in_line_that_the_inventory_shows(up, board, contest):
    movie, route = contest
    monitor = board.page.get_by_role("listitem", name="MonitorBox")
    expect(monitor).to_contain_text("1 of 1 in use")
    expect(monitor.locator("li", has_text="Running")).to_contain_text(movie[:8])
    expect(board.card(route).locator(".holders")).to_contain_text(movie[:8])

    board.press("Wait", board.card(route))
    expect(board.card(route)).to_have_count(0)
    expect(monitor.locator("li", has_text="In line 1")).to_contain_text(route[:8])

    board.row(movie).click()
    board.press("Cancel job", board.panel)
    expect(board.status).to_have_text("Canceled")
    expect(board.row(route)).to_contain_text("Completed")


def test_cancel_gives_up_the_line_and_leaves_the_holder(up, board, contest):
    movie, route = contest
    board.press("Cancel job", board.card(route))
    expect(board.row(route)).to_contain_text("Canceled")
    assert up.manager.status(movie).status == "running"


def test_stop_other_cancels_the_holder_and_goes_first(board, contest):
    movie, route = contest
    board.press(f"Stop {movie[:8]} and go first", board.card(route))
    expect(board.row(route)).to_contain_text("Completed")
    expect(board.row(movie)).to_contain_text("Canceled")


def test_approve_runs_the_edited_arguments_and_keeps_the_others_to_the_digit(up, board):
    job = up.call("refund", order=2**63 - 1, reason="Late")
    board.open()
    card = board.card(job)
    expect(card.get_by_label("Order")).to_have_value(str(2**63 - 1))
    card.get_by_label("Reason").fill("Broken")
    card.get_by_label("Notify").uncheck()
    board.press("Approve", card)
    assert up.manager.result(job, timeout=40).output == {"order": 2**63 - 1, "reason": "Broken", "notify": False}


def test_a_bad_edit_is_explained_and_reject_then_cancels(up, board):
    job = up.call("refund", order=7, reason="Late")
    board.open(job)
    board.panel.get_by_label("Order").fill("7.5")
    board.press("Approve", board.panel)
    expect(board.panel.get_by_role("alert")).to_contain_text("order")
    expect(board.panel.get_by_label("Order")).to_have_value("7.5")
    board.press("Reject", board.panel)
    expect(board.status).to_have_text("Canceled")
    expect(board.section("Timeline")).to_contain_text("Rejected by dashboard")


def test_a_call_of_unknown_outcome_runs_again_when_told_to(up, board):
    job = up.call("charge")
    board.open()
    expect(board.card(job)).to_contain_text("Needs a decision")
    board.press("Run it again", board.card(job))
    assert up.manager.result(job, timeout=40).output == "Charged"


def test_a_half_typed_reply_survives_updates_and_follows_its_question_to_the_panel(up, board):
    job = up.start("interview", text="Which quarter?")
    board.open()
    reply = board.page.get_by_label("Your reply")
    reply.fill("The rd")
    reply.press("ArrowLeft")
    reply.press("ArrowLeft")
    expect(board.card(up.call("refund", order=1, reason="Late"))).to_be_visible()
    expect(board.page).to_have_title("(2) Workyard")
    board.page.keyboard.type("thi")
    expect(reply).to_have_value("The third")

    board.row(job).click()
    expect(board.panel.get_by_label("Your reply")).to_have_value("The third")
    board.press("Send reply", board.panel)
    assert up.manager.result(job, timeout=40).output == "The third"
    expect(board.section("Result")).to_contain_text("The third")
    expect(board.section("Conversation").locator(".bubble")).to_have_text(["Which quarter?", "The third"])


def test_a_card_that_is_being_typed_in_stays_when_newer_questions_fill_the_page(up, board):
    job = up.start("interview", text="Which quarter?")
    board.open()
    reply = board.card(job).get_by_label("Your reply")
    reply.fill("The third")
    for _ in range(55):
        last = up.start("interview", text="Another?")
    expect(board.row(last)).to_be_attached()
    expect(board.page).to_have_title("(56) Workyard")
    up.manager.cancel(board.page.locator("article").nth(1).get_attribute("data-job"))
    expect(board.page).to_have_title("(55) Workyard")
    expect(reply).to_be_focused()
    reply.press("Control+Enter")
    assert up.manager.result(job, timeout=40).output == "The third"
