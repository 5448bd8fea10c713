"""An ordinary gesture acts on what the person saw, or on nothing."""

import pytest
from playwright.sync_api import expect

from tests.harness.ledger import until

pytestmark = pytest.mark.slow


def aim_at(button):
    """Not with `hover`, which scrolls the page about while it waits for the button to settle."""
    expect(button).to_have_css("pointer-events", "auto")
    box = button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_as_it_arrives(board, selector, x, y):
    """What a click at this point hits, in the very frame in which `selector` comes to lie there."""
    return board.page.wait_for_function(
        """([selector, x, y]) => {
          const box = document.querySelector(selector)?.getBoundingClientRect();
          const there = box && box.left < x && x < box.right && box.top < y && y < box.bottom;
          return there && document.elementFromPoint(x, y).tagName;
        }""",
        arg=[selector, x, y],
    ).json_value()


def test_an_answered_card_stays_and_the_next_takes_no_click_as_it_slides_up(up, board):
    first, second = (up.call("pay", "waiting_confirm", payee="Ann", amount=amount) for amount in ("5", "999999"))
    board.open()
    point = aim_at(board.card(first).get_by_role("button", name="Approve"))
    place = board.card(second).bounding_box()
    up.manager.answer(first, up.manager.status(first).question.id, "reject", by="Bo")
    expect(board.card(first).get_by_role("status")).to_have_text("Rejected by Bo")
    assert board.card(second).bounding_box() == place
    assert click_as_it_arrives(board, f'[data-job="{second}"] .primary', *point) != "BUTTON"
    assert up.manager.status(second).status == "waiting_confirm"
    board.press("Approve", board.card(second))
    assert up.manager.result(second, timeout=40).output == "999999 to Ann"


def test_approve_is_not_offered_before_the_tools_fields_are_known(up, board):
    job = up.call("pay", "waiting_confirm", payee="Ann", amount="5")
    held = []
    board.page.route("**/v1/tools", lambda route: held.append(route), times=1)
    with board.page.expect_request("**/v1/tools"):
        board.open()
    expect(board.card(job).locator(".prompt")).to_be_visible()
    assert board.card(job).get_by_role("button").count() == 0
    held[0].continue_()
    board.press("Approve", board.card(job))
    assert up.manager.result(job, timeout=40).output == "5 to Ann"


def test_the_second_click_on_cancel_does_not_land_on_retry(up, board):
    job = up.manager.start("report", {"text": "Later"}, delay=3600).id
    board.open(job)
    expect(board.panel.get_by_role("group", name="Waiting")).to_contain_text("Starts at")
    cancel = board.panel.get_by_role("button", name="Cancel job")
    x, y = aim_at(cancel)
    board.page.mouse.click(x + 10, y)
    assert click_as_it_arrives(board, ".panel-bar [data-acts]:has(.icon-retry)", x + 10, y) != "BUTTON"
    expect(board.status).to_have_text("Canceled")


def test_edits_that_the_tool_refuses_stay_with_the_error_at_its_field_and_keep_their_digits(up, board):
    job = up.call("pay", payee="Ann", amount=5)
    board.open(job)
    board.panel.get_by_label("Amount").fill("12345678901234567.890")
    board.panel.get_by_label("Payee").fill("nobody")
    board.press("Approve", board.panel)
    expect(board.panel.locator(".prompt")).to_contain_text("Bad arguments")
    board.page.reload()
    expect(board.panel.get_by_label("Payee")).to_have_accessible_description("Value error, there is no such payee")
    board.panel.get_by_label("Payee").fill("Bo")
    board.press("Approve", board.panel)
    assert up.manager.result(job, timeout=40).output == "12345678901234567.890 to Bo"
    expect(board.section("Ran with edited arguments").locator(".value")).to_contain_text('"payee": "Bo"')


def test_the_present_holder_is_named_and_can_be_stopped_after_wait(up, board):
    first = up.call("MovieTool", title="Up", seconds=600)
    until(lambda: any(event.type == "tool.started" for event in up.manager.events(first)))
    second = up.call("MovieTool", "waiting_lock", title="Coco", seconds=600)
    route = up.call("NavTool", "waiting_lock", destination="Seoul")
    board.open(route)
    expect(board.panel.locator(".holders")).to_contain_text(first[:8])
    up.manager.cancel(first)
    expect(board.panel.locator(".holders")).to_contain_text(second[:8])
    board.press("Wait", board.panel)
    waiting = board.panel.get_by_role("group", name="Waiting")
    expect(waiting).to_contain_text("Number 1 in line")
    board.press(f"Stop {second[:8]} and go first", waiting)
    expect(board.status).to_have_text("Completed")
    assert up.manager.status(second).status == "canceled"


def test_a_chat_message_whose_reply_is_lost_is_carried_out_once_and_the_page_says_so(up, board):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    board.open()
    bubbles = board.page.locator(".chat .bubble")
    board.page.route("**/v1/chat", lose_the_reply, times=2)
    board.page.route("**/v1/chat/*", lambda route: route.abort())
    board.message.fill("Summarize the tides")
    for _ in range(2):
        with board.page.expect_event("requestfailed", lambda request: request.method == "POST"):
            board.message.press("Enter")
        expect(board.page.get_by_text("Sending it again does it only once")).to_be_visible()
    board.page.unroute("**/v1/chat/*")
    expect(board.page.get_by_text("Your message did arrive")).to_be_visible()
    expect(bubbles).to_have_count(2)
    expect(board.message).to_have_value("")


def test_every_question_is_reached_soonest_to_expire_first_and_reject_takes_a_reason(up, board):
    oldest = up.call("refund", "waiting_confirm", order=1, reason="Late")
    up.manager.start_many("interview", [{"text": "Another?"}] * 55)
    urgent = up.call("urgent", "waiting_confirm")
    board.open()
    expect(board.page).to_have_title("(57) Workyard")
    cards = board.page.locator("article")
    expect(cards.nth(1)).to_have_attribute("data-job", oldest)
    expect(cards.first).to_have_attribute("data-job", urgent)
    for shown in range(3, 57, 10):
        board.press(f"Show {min(10, 57 - shown)} more")
    expect(cards).to_have_count(57)
    board.card(oldest).get_by_label("Why, if you reject it").fill("Out of warranty")
    board.press("Reject", board.card(oldest))
    assert up.reaches(oldest, "canceled").error.message.endswith("by dashboard: Out of warranty")
