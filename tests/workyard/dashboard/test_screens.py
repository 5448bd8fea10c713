import re
import uuid

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.harness.ledger import until

pytestmark = pytest.mark.slow


def go_to(board, screen):
    board.page.get_by_role("navigation", name="Views").get_by_role("link", name=screen).click()


def test_a_parent_counts_its_children_by_status_and_lists_the_failed_first(up, board):
    job = up.start("evens", numbers=[1, *range(2, 26, 2)])
    board.open(job)
    children = board.section("Child jobs")
    expect(children.locator(".tally")).to_have_text("1 failed 12 done")
    expect(children.locator(".row").first).to_contain_text("1 is odd")


def test_a_long_search_is_counted_only_on_request(up, board):
    word, counts = uuid.uuid4().hex[:8], []
    up.manager.start_many("diagram", [{"text": f"{word} -> n{n}"} for n in range(27)], delay=600)
    board.page.on("request", lambda request: "jobs/count" in request.url and counts.append(request.url))
    board.open()
    board.page.get_by_role("searchbox").fill(word)
    expect(board.page.get_by_role("button", name="Count all")).to_be_visible()
    assert counts == []
    board.press("Count all")
    expect(board.page.locator(".pager > span")).to_contain_text("27 jobs")


def test_a_failure_leads_from_the_overview_to_its_jobs_which_are_deleted_in_bulk(up, board):
    batch = {"batch": uuid.uuid4().hex[:6]}
    jobs = up.manager.start_many("even", [{"number": number} for number in (3, 5, 6)], labels=batch)
    for job in jobs:
        up.manager.result(job.id)
    board.open()
    go_to(board, "Overview")
    expect(board.page.get_by_role("img", name=re.compile(r"Failures: [1-9]\d* failed"))).to_be_visible()
    board.page.get_by_role("link", name="ODD").click()
    board.page.get_by_role("searchbox").fill(f"batch: {batch['batch']}")
    expect(board.page.locator(".pager span")).to_have_text("2 jobs")
    expect(board.rows.first).to_contain_text(f"batch:{batch['batch']}")
    board.press("Delete all…")
    confirm = board.page.get_by_role("dialog").get_by_role("button", name="Delete 2 jobs")
    expect(confirm).to_be_visible()
    late = up.manager.start("even", {"number": 7}, labels=batch)
    up.manager.result(late.id)
    confirm.click()
    expect(board.section("Progress")).to_contain_text("2 of 2")
    expect(board.status).to_have_text("Completed")
    assert [job.id for job in up.manager.list(labels=batch).items] == [late.id, jobs[2].id]


def test_a_schedule_is_paused_and_run_now(up, board):
    board.open()
    go_to(board, "Schedules")
    row = board.page.get_by_role("listitem", name="nightly")
    board.press("Pause", row)
    expect(row).to_contain_text("Paused")
    board.press("Run now", row)
    expect(board.status).to_have_text("Completed")
    board.press("Resume", row)
    until(lambda: not up.manager.schedules()[0].paused)


def test_a_limit_is_changed_and_a_key_is_paused(up, board):
    board.open()
    go_to(board, "Limits")
    kind = board.page.get_by_role("listitem", name="order", exact=True)
    kind.get_by_label("Rate").fill("fast")
    board.press("Save", kind)
    expect(board.page.locator(".toast-bad")).to_contain_text('must be like "5/s"')
    kind.get_by_label("Rate").fill("90/s")
    kind.get_by_label("Rate").press("Enter")
    expect(kind.get_by_role("button", name="Save")).to_have_count(0)
    assert up.manager.limits("order").rate == "90/s"
    board.page.get_by_label("Another tenant").fill("acme")
    board.press("Pause acme")
    expect(board.page.get_by_role("listitem", name="acme")).to_contain_text("Paused")
    job = up.start("order", tenant="acme")
    assert up.manager.status(job).waiting.reason == "paused"
    board.press("Resume acme")
    up.reaches(job, "waiting")


def test_a_job_shows_its_progress_and_compensations_and_takes_its_signal(up, board):
    job = up.start("order", "waiting", tenant="globex")
    board.open(job)
    expect(board.section("Progress")).to_contain_text("1 of 4")
    expect(board.section("Compensations")).to_contain_text('release{"order":"A-1"}')
    expect(board.row(job)).to_contain_text("Waits for the signal “paid” until")
    board.panel.get_by_label("Signal data").fill('{"ref": 9007199254740993}')
    board.press("Send “paid”")
    assert up.manager.result(job, timeout=40).output == {"ref": 9007199254740993}
    expect(board.section("Compensations")).to_have_count(0)


def test_a_job_shows_its_path_and_what_each_step_changed(up, board):
    board.open(up.start("diagram", "completed", text=f"A -> {uuid.uuid4().hex}"))
    expect(board.section("Path").get_by_role("img")).not_to_have_js_property("naturalWidth", 0)
    board.panel.get_by_text("Checkpoint 2").click()
    expect(board.panel.get_by_role("list", name="Changes").locator("ins").first).to_be_visible()


def test_tools_show_who_held_a_slot_and_a_key_and_take_a_new_capacity(up, board):
    done = up.call("NavTool", "completed", destination="Lima")
    holder = up.call("reconcile", account="acct-7")
    board.open()
    go_to(board, "Tools")
    expect(board.page.get_by_role("region", name="Keys that are held")).to_contain_text(
        re.compile(f"acct-7.*{holder[:8]}")
    )
    monitor = board.page.get_by_role("region", name="MonitorBox")
    expect(monitor.locator("rect").last).to_contain_text(f"NavTool for {done[:8]}")
    for typed, capacity in (("0", 0), ("", 1)):
        monitor.get_by_label("Capacity").fill(typed)
        board.press("Save", monitor)
        expect(monitor).to_contain_text(f"0 of {capacity} in use")


def test_controls_follow_the_tokens_role_and_label(idle):
    fleet, board = idle()
    mine = fleet.manager.start("report", {"text": "Mine"}, labels={"tenant": "a"}).id
    fleet.manager.start("report", {"text": "Theirs"}, labels={"tenant": "b"})
    for role, label, rows, buttons, screens in (("viewer", None, 2, 0, 1), ("producer", "tenant:a", 1, 1, 0)):
        secret = fleet.manager.create_token(role, role, label=label)
        board.page.goto(f"{board.url}/#/jobs/{mine}")
        board.page.get_by_label("Token").fill(secret)
        board.press("Sign in")
        expect(board.page.locator(".who")).to_have_text(f"{role}, {role}")
        expect(board.status).to_have_text("Queued")
        expect(board.rows).to_have_count(rows)
        for name in ("New job", "Cancel job", "Send"):
            expect(board.page.get_by_role("button", name=name, exact=True)).to_have_count(buttons)
        expect(board.page.get_by_role("link", name="Overview")).to_have_count(screens)
        board.press("Sign out")
        expect(board.page.get_by_label("Token")).to_be_visible()


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark"), (390, "light"), (1440, "dark")])
def test_every_screen_fits_and_has_no_serious_finding_from_axe(up, visit, width, scheme):
    up.call("pay", "waiting_confirm", payee="Ann", amount=5)
    up.call("NavTool", "completed", destination="Lima")
    order, parent = up.start("order", "waiting", tenant="a"), up.start("evens", numbers=[1, 2])
    board = visit(up.url, viewport={"width": width, "height": 844}, color_scheme=scheme, bypass_csp=True)
    page, findings = board.page, []

    def check(name):
        expect(page.locator(".skeleton:visible, [data-settling]")).to_have_count(0)
        found = Axe().run(page).response["violations"]
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        findings.extend((name, one["id"], one["nodes"][0]["html"]) for one in serious)
        too_wide = "[document.body, ...document.querySelectorAll('#board, .panel-body, .dialog-body')]"
        assert not page.evaluate(f"{too_wide}.some(box => box.scrollWidth > box.clientWidth + 1)"), name

    board.open()
    for place in ("", "chat", "fleet", "overview", "tools", "schedules", "limits", f"jobs/{order}", f"jobs/{parent}"):
        page.goto(f"{board.url}/#/{place}")
        expect(page.locator(".shell")).to_have_attribute("data-view", place.partition("/")[0] or "jobs")
        check(place)
    board.press("New job")
    page.get_by_role("dialog").get_by_label("Kind", exact=True).select_option("booking")
    board.press("Add to Guests")
    check("form")
    assert findings == []
