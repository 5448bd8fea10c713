import re

import pytest
from playwright.sync_api import expect

from tests.harness.ledger import until

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="window.ran = true">'


def test_a_diagram_asked_for_in_chat_is_shown_and_can_be_downloaded(up, board):
    board.open()
    board.message.fill("Draw Browser -> API -> Postgres")
    board.message.press("Enter")
    expect(board.message).to_have_value("")
    card = board.page.get_by_role("log", name="Messages").get_by_role("link")
    expect(card).to_contain_text("Completed")
    card.click()
    board.page.reload()

    for place in (card, board.panel):
        expect(place.get_by_role("img", name="Preview of")).not_to_have_js_property("naturalWidth", 0)
    expect(board.section("Conversation")).to_contain_text("Draw Browser -> API -> Postgres")
    with board.page.expect_download() as download:
        board.panel.get_by_role("link", name="Download").click()
    drawing = download.value.path().read_bytes()
    assert drawing == up.manager.artifact(board.page.url[-36:], download.value.suggested_filename)
    assert b">Postgres<" in drawing


def test_the_log_stays_whole_across_a_restart_of_the_server(up, board):
    job = up.call("recite", gates=["down", "back"])
    board.open(job)
    lines = board.panel.locator(".log-text", has_text="line ")
    expect(lines).to_have_count(20)
    with up.http_server_killed():
        expect(board.page.get_by_role("alert")).to_contain_text("The server cannot be reached")
        board.message.fill("List my jobs")
        board.message.press("Enter")
        expect(board.page.get_by_text("No reply came")).to_be_visible()
        up.ledger.open_gate("down")
        until(lambda: any(event.data.get("message") == "line 39" for event in up.manager.events(job)))
    expect(board.page.locator(".connection")).to_have_text("Live")
    up.ledger.open_gate("back")
    expect(board.status).to_have_text("Completed")
    expect(lines).to_have_text([f"line {number}" for number in range(60)])
    expect(lines.last).to_be_in_viewport()
    expect(board.message).to_have_value("List my jobs")


def test_markup_from_users_tools_and_models_stays_text(up, board):
    approval = up.call("refund", order=1, reason=MARKUP)
    job = up.manager.start("parrot", {"text": MARKUP}, labels={"note": MARKUP}).id
    board.open(job)
    board.message.fill(MARKUP)
    board.message.press("Enter")
    expect(board.page.locator(".chat .bubble")).to_have_count(2)
    expect(board.panel.locator(".prompt")).to_have_text(MARKUP)
    board.panel.get_by_label("Your reply").fill(MARKUP)
    board.press("Send reply", board.panel)

    expect(board.card(approval).get_by_label("Reason")).to_have_value(MARKUP)
    sections = map(board.section, ["Result", "To do", "Conversation", "Log", "Errors", "Details"])
    for place in (*sections, board.row(job), board.panel.locator("h2"), board.page.locator(".chat .mine")):
        expect(place).to_contain_text(MARKUP)
    expect(board.page.locator("[onerror]")).to_have_count(0)
    assert board.page.evaluate("window.ran") is None


def test_the_timeline_shows_retries_and_checkpoints_and_retry_goes_on_from_them(up, board):
    job = up.start("report", text="Weekly report")
    board.open(job)
    expect(board.status).to_have_text("Failed")
    timeline = board.section("Timeline")
    expect(timeline.locator("strong")).to_have_text(["Created", "Gathering", "Publishing", "Failed"])
    expect(timeline.locator("li", has_text="Gathering")).to_contain_text("1 retry")
    expect(board.section("Errors").locator("code")).to_have_text(["NETWORK_ERROR", "AUTHENTICATION_FAILURE"])
    timeline.get_by_text("Checkpoint 1").click()
    expect(timeline.locator("pre")).to_contain_text('"text": "Weekly report"')

    board.press("Retry", board.panel)
    expect(board.status).to_have_text("Completed")
    expect(timeline).to_contain_text("Retried from step 1")
    assert len(up.ledger.read("gathering", job=job)) == 2


def test_retry_from_here_goes_back_to_that_checkpoint(up, board):
    job = up.start("report", text="Weekly report")
    board.open(job)
    board.section("Timeline").get_by_text("Input").click()
    board.press("Retry from here")
    expect(board.status).to_have_text("Completed")
    assert len(up.ledger.read("gathering", job=job)) == 3


def test_the_latest_plan_is_shown_and_unknown_events_and_statuses_do_no_harm(up, board):
    def plan(*statuses):
        steps = [{"id": str(n), "description": f"Step {n}", "status": status} for n, status in enumerate(statuses)]
        return "planner.plan", {"strategy": "Look first", "steps": steps}

    def rename_status(route):
        route.fulfill(json=route.fetch().json() | {"status": "on_hold"})

    events = [plan("pending"), plan("completed", "postponed"), ("agent.todos", {"todos": 3}), ("moon.rose", {"at": 9})]
    job = up.start("emitter", "completed", events=events)
    board.page.route(f"**/v1/jobs/{job}", rename_status)
    board.open(job)
    expect(board.status).to_have_text("On hold")
    expect(board.section("Plan")).to_contain_text("1 of 2 done")
    expect(board.section("Plan").get_by_role("img", name="Postponed")).to_be_visible()
    expect(board.panel.locator(".log-line")).to_contain_text(["agent.todos todos=3", "moon.rose at=9"])


def test_a_parent_and_its_children_link_to_each_other(up, board):
    parent = up.start("forecast", cities=["Oslo", "Busan"])
    board.open(parent)
    expect(board.section("Child jobs")).to_contain_text("2 done")
    board.section("Child jobs").locator(".row").first.click()
    expect(board.section("Result")).to_contain_text("Busan")
    board.section("Details").get_by_role("link", name=parent[:8]).click()
    expect(board.page).to_have_url(re.compile(f"{parent}$"))


def test_a_link_to_a_job_that_is_gone_says_so(board):
    board.open("00000000-0000-4000-8000-000000000000")
    expect(board.panel).to_contain_text("No such job")


def test_a_held_back_job_says_why_on_the_board_and_in_its_panel(idle):
    fleet, board = idle()
    fleet.manager.set_limit("diagram", concurrency=1)
    _, held = (fleet.manager.start("diagram", {"text": f"A -> {name}"}) for name in "BC")
    board.open(held.id)
    for place in (board.row(held.id), board.panel):
        expect(place).to_contain_text("At its concurrency limit")

    fleet.manager.pause("diagram")
    board.page.reload()
    expect(board.panel).to_contain_text("when its kind or key is resumed")
