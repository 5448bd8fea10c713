"""What is carried out is what the person saw, once, also when replies are slow or lost and the world moves on."""

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from tests.harness.ledger import until

pytestmark = pytest.mark.slow


def lose_the_reply(route):
    route.fetch()
    route.abort()


def test_a_bulk_action_leaves_out_jobs_that_ended_after_the_count(up, board):
    first, second = up.manager.start_many("report", [{"text": "Old"}] * 2, labels={"lot": "7"}, delay=3600)
    up.manager.cancel(first.id)
    board.page.goto(f"{board.url}/?label=lot:7#/")
    board.press("Delete all…")
    expect(board.page.get_by_role("heading", name="Delete 1 job?")).to_be_visible()
    up.manager.cancel(second.id)
    board.press("Delete 1 job")
    expect(board.status).to_have_text("Completed")
    assert [job.id for job in up.manager.list(labels={"lot": "7"}).items] == [second.id]


def test_run_now_after_a_lost_reply_starts_one_job_and_a_slow_change_holds_up_no_other(idle):
    fleet, board = idle()
    for name in ("early", "late"):
        fleet.manager.schedule(name, "report", {"text": name}, every=86400)
    board.page.goto(f"{board.url}/#/schedules")
    board.page.route("**/early/pause", lambda route: None)
    board.page.route("**/late/trigger", lose_the_reply, times=1)
    board.page.get_by_role("button", name="Pause").first.click()
    with board.page.expect_event("requestfailed"):
        board.page.get_by_role("button", name="Run now").last.click()
    expect(board.page.get_by_text("The server cannot be reached")).to_be_visible()
    board.page.get_by_role("button", name="Run now").last.click()
    expect(board.page.get_by_text("Started late").first).to_be_visible()
    assert [job.title for job in fleet.manager.list().items] == ["late"]


def test_a_form_that_is_sent_again_after_a_reload_starts_one_job(idle):
    fleet, board = idle()
    board.open()
    board.page.route("**/v1/jobs", lose_the_reply, times=1)
    board.press("New job")
    board.page.get_by_label("Kind", exact=True).select_option("report")
    board.page.get_by_label("Text").fill("Once")
    board.press("Start job")
    expect(board.page.get_by_text("The server cannot be reached")).to_be_visible()
    board.page.reload()
    board.press("New job")
    board.press("Start job")
    expect(board.panel.locator("h2")).to_have_text("Once")
    assert fleet.manager.count() == 1


def test_a_double_click_sends_one_signal_and_a_number_is_never_rounded(up, board):
    job = up.start("instalments", "waiting")
    board.open(job)
    box, send = board.panel.get_by_label("Signal data"), board.panel.get_by_role("button", name="Send “paid”")
    box.fill("12345678901234567.89")
    send.click()
    expect(board.panel).to_contain_text("would be rounded")
    box.fill("5.50")
    before = send.element_handle()
    send.click()
    before.wait_for_element_state("hidden")  # so the second click finds a button that has yet to settle
    up.manager.send(job, "paid", 7)
    assert up.manager.result(job, timeout=40).output == [5.5, 7]


def test_run_again_has_the_arguments_that_ran_and_keeps_edits_through_a_reload(up, board):
    job = up.call("pay", "waiting_confirm", payee="Ann", amount="999999")
    up.manager.answer(job, up.manager.status(job).question.id, "approve", args={"payee": "Ann", "amount": "19.90"})
    board.open(up.reaches(job, "completed").id)
    expect(board.section("Ran with edited arguments")).to_be_visible()
    board.press("Run again with changes")
    form = board.page.get_by_role("dialog")
    form.get_by_label("Payee").fill("Bo")
    board.page.reload()
    board.press("Run again with changes")
    board.press("Start job")
    again = until(lambda: up.manager.list(status="waiting_confirm").items)[0]
    assert again.question.args == {"payee": "Bo", "amount": "19.90"}


def test_a_form_shows_the_defaults_that_will_apply_and_never_sends_a_secrets_stars(up, board):
    job = up.manager.start("signing", {"token": SecretStr("hunter2"), "copies": 5}).id
    board.open(up.reaches(job, "completed").id)
    board.press("Run again with changes")
    form = board.page.get_by_role("dialog")
    expect(form.get_by_label("Copies")).to_have_attribute("placeholder", "Default: 1000")
    expect(form.get_by_label("Sealed").locator("option:checked")).to_have_text("Not set")
    board.press("Start job")
    expect(form).to_contain_text("Type it again")
    form.get_by_label("Token").fill("hunter3")
    board.press("Start job")
    again = until(lambda: [one for one in up.manager.list(kind="signing").items if one.id != job])[0]
    assert (up.manager.result(again.id, timeout=40).output, again.title) == ("3retnuh", "")


def test_chat_does_not_send_a_number_about_a_list_that_this_tab_has_not_shown(up, board):
    board.page.add_init_script("window.setInterval = () => {}")  # or the next poll would show the list
    board.open()
    board.message.fill("List my jobs")
    with board.page.expect_request("**/v1/chat") as sent:
        board.message.press("Enter")
    expect(board.page.locator(".chat .bubble")).to_have_count(2)
    name = sent.value.post_data_json["conversation"]
    job = up.manager.start("report", {"text": "Elsewhere"}, labels={"conversation": name}, delay=3600).id
    up.manager.handle("List my jobs", conversation=name)
    board.message.fill("cancel 1")
    board.message.press("Enter")
    expect(board.page.get_by_text("has gone on elsewhere")).to_be_visible()
    assert up.manager.status(job).status == "waiting"


def test_a_title_with_a_colon_is_found(up, board):
    job = up.manager.start("report", {"text": "Meet at 10:30"}, delay=3600).id
    board.open()
    board.page.get_by_role("searchbox").fill("meet at 10:30")
    board.press("Search titles instead")
    expect(board.row(job)).to_be_visible()
