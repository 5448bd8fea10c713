import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


@pytest.fixture
def form(board):
    board.open()
    board.press("New job")
    return board.page.get_by_role("dialog")


def upload(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def test_a_form_made_from_the_schema_starts_a_job_with_typed_values_and_files(up, board, form):
    form.get_by_label("Kind", exact=True).select_option("survey")
    expect(form.get_by_label("Tone")).to_be_visible()  # the kind before it has a file picker too
    form.get_by_label("Load a file").set_input_files(upload("brief.txt", "조사\nこれ".encode()))
    expect(form.get_by_label("Text")).to_have_value("조사\nこれ")
    form.get_by_label("Tone").select_option("formal")
    form.get_by_label("Urgent").check()
    form.get_by_label("Topics").fill("tides\nwinds\n")
    form.get_by_label("Attachments").set_input_files([upload("a.bin", bytes(range(256))), upload("b.bin", b"b")])
    board.press("Remove b.bin")
    form.get_by_text("Priority, delay, budget and labels").click()
    form.get_by_label("Priority").select_option("high")
    form.get_by_label("Labels").fill("team: sea")

    form.get_by_label("Extra").fill('{"a": ')
    board.press("Start job")
    expect(form.get_by_role("alert")).to_contain_text("Extra is not valid JSON")
    form.get_by_label("Extra").fill('{"a": [1]}')
    form.get_by_label("Depth").fill("0")
    board.press("Start job")
    expect(form.get_by_role("alert")).to_contain_text("depth")
    expect(form.get_by_label("Depth")).to_have_accessible_description("0 is less than the minimum of 1.")
    form.get_by_label("Depth").fill("5")
    board.press("Start job")

    expect(board.status).to_have_text("Completed")
    job = up.manager.status(board.page.url[-36:])
    assert (job.priority, job.labels) == ("high", {"team": "sea"})
    assert up.manager.artifact(job.id, "a.bin") == bytes(range(256))
    output = up.manager.result(job.id).output
    assert [file["name"] for file in output.pop("attachments")] == ["a.bin"]
    typed = {"depth": 5, "tone": "formal", "urgent": True, "topics": ["tides", "winds"], "extra": {"a": [1]}}
    assert output == {"text": "조사\nこれ", **typed}


def test_a_tool_has_its_own_form_and_sending_again_after_a_lost_reply_starts_one_job(up, board, form):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    form.get_by_label("Kind", exact=True).select_option("tool")
    form.get_by_role("combobox", name="Tool", exact=True).select_option("WeatherTool")
    form.get_by_label("City").fill("Lima")
    before = {job.id for job in up.manager.list(limit=500).items}
    board.page.route("**/v1/jobs", lose_the_reply, times=1)
    board.press("Start job")
    expect(form.get_by_role("alert")).to_contain_text("cannot be reached")
    board.press("Start job")
    expect(board.section("Result")).to_contain_text("in Lima")
    assert {job.id for job in up.manager.list(limit=500).items} - before == {board.page.url[-36:]}


def test_dates_unions_nested_models_and_nulls_are_set_in_controls_of_their_own(up, visit):
    board = visit(up.url, timezone_id="Asia/Kolkata")
    board.open()
    board.press("New job")
    form, account = board.page.get_by_role("dialog"), "123e4567-e89b-42d3-a456-426614174000"
    form.get_by_label("Kind", exact=True).select_option("booking")
    expect(form.locator("label.required")).to_contain_text(["Day", "Payment"])
    form.get_by_label("Day").fill("2030-01-31")
    form.get_by_label("Arrival").fill("2030-01-31T09:30")
    form.get_by_label("Payment", exact=True).select_option("Transfer")
    form.get_by_label("Account").fill("12345")
    board.press("Add to Guests")
    form.get_by_label("Name", exact=True).fill("Mina")
    form.get_by_label("Friend", exact=True).select_option("Guest")
    form.get_by_label("Name", exact=True).nth(1).fill("Jun")
    form.get_by_label("breakfast").uncheck()
    form.get_by_label("dinner").check()
    form.get_by_label("Nights", exact=True).select_option("None")
    board.press("Add to Tips")
    tip = form.get_by_role("group", name="Tips 1")
    tip.get_by_label("Name").fill("cook")
    tip.get_by_label("Value").fill("12345678901234567.890")
    form.get_by_label("Spot 2").fill("south")

    board.page.reload()
    board.press("New job")
    board.press("Start job")
    expect(form.get_by_label("Account")).to_have_accessible_description(f"Account must be like {account}.")
    form.get_by_label("Account").fill(account)
    board.press("Start job")
    expect(board.status).to_have_text("Completed")
    first = board.page.url[-36:]
    expected = {
        "day": "2030-01-31",
        "payment": {"by": "transfer", "account": account},
        "arrival": "2030-01-31T09:30:00+05:30",
        "guests": [{"name": "Mina", "age": 30, "friend": {"name": "Jun", "age": 30, "friend": None}}],
        "meals": ["dinner"],
        "nights": None,
        "tips": {"cook": "12345678901234567.890"},
        "spot": [1, "south"],
    }
    assert up.manager.result(first).output == expected

    board.press("Run again with changes")
    form.get_by_label("Age").first.fill("31")
    board.press("Start job")
    expect(board.panel).not_to_contain_text(first)
    expected["guests"][0]["age"] = 31
    assert up.manager.result(board.page.url[-36:]).output == expected
