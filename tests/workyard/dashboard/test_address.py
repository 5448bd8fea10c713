"""The address is the one state of the filters, the page and the panel."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_the_box_and_the_list_agree_without_enter_and_after_going_back(idle):
    fleet, board = idle()
    red = fleet.manager.start("report", {"text": "Red"}, labels={"team": "red"}).id
    fleet.manager.start("report", {"text": "Blue"}, labels={"team": "blue"})
    box, titles = board.page.get_by_role("searchbox"), board.rows.locator(".row-title")
    board.open()
    box.press_sequentially("team:red")
    expect(titles).to_have_text(["Red"])
    board.row(red).click()
    board.page.get_by_label("Filter by kind").select_option("interview")
    expect(titles).to_have_count(0)

    board.page.go_back()
    expect(titles).to_have_text(["Red"])
    expect(board.panel).to_be_visible()
    board.page.go_back()
    expect(board.panel).to_have_count(0)
    expect(box).to_have_value("team:red")
    board.page.go_back()
    expect(box).to_have_value("")
    expect(titles).to_have_text(["Blue", "Red"])


def test_the_page_and_the_screen_behind_a_job_survive_a_reload(idle):
    fleet, board = idle()
    oldest, *_ = fleet.manager.start_many("report", [{"text": f"Number {n}"} for n in range(26)])
    board.open()
    board.press("Older")
    expect(board.rows).to_have_count(1)
    board.page.reload()
    expect(board.page.get_by_text("Page 2")).to_be_visible()
    expect(board.rows).to_have_count(1)
    board.page.go_back()
    expect(board.rows).to_have_count(25)

    board.page.goto(f"{board.url}/#/chat/jobs/{oldest.id}")
    board.page.reload()
    board.press("Close job")
    expect(board.page).to_have_url(f"{board.url}/#/chat")


def test_search_takes_short_ids_titles_and_several_labels(idle):
    fleet, board = idle()
    start = fleet.manager.start
    tides = start("report", {"text": "Tides of May"}, labels={"team": "red", "site": "North Sea"}).id
    start("report", {"text": "Winds of May"}, labels={"team": "red"})
    start("report", {"text": "Note: rain"}, labels={"team": "blue"})
    box, titles = board.page.get_by_role("searchbox"), board.rows.locator(".row-title")
    board.open()
    for text, found in (
        (tides[:8], ["Tides of May"]),
        ("team: red", ["Winds of May", "Tides of May"]),
        ('team:red, site:"North Sea"', ["Tides of May"]),
        ('"note: rain"', ["Note: rain"]),
        ("may team:red winds", ["Winds of May"]),
    ):
        box.fill(text)
        expect(titles).to_have_text(found)

    board.message.fill("Half a thought")
    board.page.evaluate("id => location.hash = `#/jobs/${id}`", tides)
    board.section("Details").get_by_role("link", name="site:North Sea").click()
    expect(box).to_have_value('site:"North Sea"')
    expect(titles).to_have_text(["Tides of May"])
    expect(board.message).to_have_value("Half a thought")
