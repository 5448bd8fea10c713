import re
import time

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

# Records the colour of each row that starts to blink, since a blink may be over before a test looks.
WATCH_BLINKS = """() => {
  window.blinks = {};
  addEventListener("animationstart", ({ target, animationName }) => {
    if (animationName === "blink") blinks[target.dataset.job] = getComputedStyle(target).getPropertyValue("--blink");
  });
}"""


def test_a_job_blinks_green_when_done_and_red_when_failed_and_goes_grey_when_canceled(up, board):
    done, failed, canceled = (up.start(kind, "waiting_input", text="?") for kind in ("interview", "parrot", "parrot"))
    board.open()
    expect(board.row(canceled)).to_contain_text("Needs a reply")
    board.page.emulate_media(reduced_motion="no-preference")
    board.page.evaluate(WATCH_BLINKS)
    up.manager.cancel(canceled)
    for job in (done, failed):
        up.manager.answer(job, up.manager.status(job).question.id, "reply", text="Yes")
    board.page.wait_for_function("() => Object.keys(blinks).length >= 2")

    colour = "name => getComputedStyle(document.body).getPropertyValue(name)"
    green, red = (board.page.evaluate(colour, name) for name in ("--good", "--bad"))
    assert board.page.evaluate("blinks") == {done: green, failed: red}
    grey = board.row(done).locator(".facts").evaluate("element => getComputedStyle(element).color")
    expect(board.row(canceled).locator(".row-title")).to_have_css("color", grey)
    expect(board.row(done).locator(".row-title")).not_to_have_css("color", grey)


def test_jobs_are_filtered_and_paged_and_a_filter_survives_a_reload(idle):
    fleet, board = idle()
    board.open()
    expect(board.page.get_by_text("No jobs yet")).to_be_visible()
    red = fleet.manager.start("report", {"text": "Oldest"}, labels={"team": "red"})
    newer = [fleet.manager.start("interview", {"text": f"Number {n}"}) for n in range(26)]
    fleet.manager.cancel(newer[3].id)
    titles = board.rows.locator(".row-title")
    expect(titles).to_have_text([f"Number {n}" for n in range(25, 0, -1)])
    board.press("Older")
    expect(titles).to_have_text(["Number 0", "Oldest"])

    board.press("Canceled 1")
    expect(titles).to_have_text(["Number 3"])
    board.page.get_by_label("Filter by kind").select_option("report")
    expect(board.page.get_by_text("No jobs match")).to_be_visible()
    board.press("Clear filters")
    board.page.get_by_role("searchbox").fill("team:red")
    board.page.keyboard.press("Enter")
    expect(titles).to_have_text(["Oldest"])
    board.row(red.id).click()
    board.page.reload()
    expect(board.panel.locator("h2")).to_have_text("Oldest")
    expect(titles).to_have_text(["Oldest"])


def test_a_burst_of_jobs_does_not_push_away_the_row_that_has_the_focus(idle):
    fleet, board = idle()
    first = fleet.manager.start("report", {"text": "Being read"}).id
    board.open()
    board.page.keyboard.press("Tab")
    board.row(first).focus()
    for _ in range(30):
        fleet.manager.start("report", {"text": "Newer"})
    expect(board.page.get_by_text("Newer jobs are held back")).to_be_visible()
    expect(board.row(first)).to_be_focused()
    board.message.focus()
    expect(board.row(first)).to_have_count(0)


def test_it_says_when_no_worker_serves_a_queue_and_when_redis_is_down(idle):
    fleet, board = idle()
    job = fleet.manager.start("report", {"text": "Stuck"}).id
    board.open()
    expect(board.page.get_by_role("main")).to_contain_text("No worker is serving queue “report”")
    expect(board.page.get_by_text("workyard worker --queues report")).to_be_visible()
    fleet.server.kill()
    board.row(job).click()
    expect(board.page.get_by_role("alert")).to_contain_text("Redis")
    fleet.server.start()
    expect(board.panel.locator("h2")).to_have_text("Stuck")
    expect(board.page.get_by_role("alert")).to_have_count(0)


def test_a_token_is_asked_for_and_the_link_opens_after_signing_in(idle):
    token = "a-token-that-is-long-enough-to-be-one"
    fleet, board = idle(api_tokens=token)
    job = fleet.manager.start("report", {"text": "Private"}).id
    slow = []
    board.page.route("**/v1/kinds", lambda route: slow.append(route), times=1)
    board.page.goto(f"{board.url}/#/jobs/{job}")
    board.page.get_by_label("Token").fill("wrong")
    board.press("Sign in")
    expect(board.page.get_by_role("alert")).to_contain_text("not accepted")
    board.page.get_by_label("Token").fill(token)
    board.press("Sign in")
    expect(board.panel.locator("h2")).to_have_text("Private")
    slow[0].fulfill(status=401, json={"detail": "From before the login."})
    expect(board.page.get_by_label("Filter by kind")).to_contain_text("report")
    expect(board.page.locator(".connection")).to_have_text("Live")
    assert token not in board.page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    board.press("Sign out")
    expect(board.page.get_by_label("Token")).to_be_focused()
    expect(board.page.get_by_text("Private")).to_have_count(0)


def test_a_flood_of_events_costs_few_requests_and_a_bounded_page(up, board):
    job = up.manager.start("emitter", {"events": [["moon.rose", {}]], "times": 3000}, delay=1).id
    board.open(job)
    expect(board.status).to_be_visible()
    lists = []
    board.page.on("request", lambda request: "jobs?limit=" in request.url and lists.append(request))
    began = time.monotonic()
    expect(board.section("Log")).to_contain_text("3,000 lines")
    assert len(lists) <= 3 + 5 * (time.monotonic() - began)
    expect(board.panel.locator(".log-line")).to_have_count(500)
    board.press("Show 1,000 earlier lines")
    expect(board.panel.locator(".log-line")).to_have_count(1500)


def test_the_keyboard_opens_a_job_and_comes_back_to_its_row(up, board):
    job = up.call("WeatherTool", "completed", city="Oslo")
    board.open()
    board.page.keyboard.press("Tab")
    board.page.keyboard.press("Enter")
    expect(board.page.get_by_role("region", name="Board")).to_be_focused()
    board.row(job).press("Enter")
    expect(board.panel).to_be_focused()
    board.page.keyboard.press("Escape")
    expect(board.row(job)).to_be_focused()


def test_on_a_phone_every_view_is_reachable_and_none_scrolls_sideways(up, visit):
    job = up.start("parrot", "waiting_input", text="unbroken" * 40)
    board = visit(up.url, viewport={"width": 340, "height": 700}, is_mobile=True, has_touch=True)
    board.open()
    tabs = board.page.get_by_role("navigation", name="Views")
    for link, view, content in (
        (tabs.get_by_text("Chat"), ".chat", "Ask for something"),
        (tabs.get_by_text("Fleet"), ".fleet", "MonitorBox"),
        (tabs.get_by_text("Jobs"), ".board", "Send reply"),
        (board.row(job), ".panel-body", "Send reply"),
    ):
        link.tap()
        expect(board.page.locator(view).get_by_text(content)).to_be_visible()
        for box in (view, "html"):
            assert board.page.locator(box).evaluate("element => element.scrollWidth") <= 340, view


def test_the_theme_follows_the_system_until_one_is_chosen(board):
    light, dark = re.compile(r"rgb\(2\d\d,"), re.compile(r"rgb\(\d\d,")
    body = board.page.locator("body")
    board.open()
    expect(body).to_have_css("background-color", light)
    board.page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    board.press("Use the light theme")
    board.page.reload()
    expect(body).to_have_css("background-color", light)


def test_nothing_moves_for_someone_who_asks_for_reduced_motion(up, board):
    job = up.call("SongTool", "running", title="Long", seconds=600)
    board.open()
    expect(board.row(job)).to_contain_text("Running")
    assert board.page.evaluate("document.getAnimations().length") == 0
    board.page.emulate_media(reduced_motion="no-preference")
    assert board.page.evaluate("document.getAnimations().length") > 0
