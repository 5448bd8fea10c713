import pytest

from tests.harness.browser import browser, page  # noqa: F401
from workyard.workers.kinds.diagram.review.lettering import contrast, text_width

TEXTS = ["illicit little list", "WWW MAMMOTH @ 100%", "POST /v1/orders?id=42", "Café à côté", "Счета и договоры"]


@pytest.mark.slow
def test_widths_are_within_a_tenth_of_a_browsers(page):  # noqa: F811
    measure = """([text, weight]) => {
      const pen = document.createElement("canvas").getContext("2d");
      pen.font = `${weight} 14px Helvetica, Arial, 'Liberation Sans', sans-serif`;
      return pen.measureText(text).width;
    }"""
    if page.evaluate(measure, ["W", "normal"]) != pytest.approx(13.2, abs=0.3):
        pytest.skip("The browser has no font with Helvetica's widths.")
    for text in TEXTS:
        for weight in ("normal", "bold"):
            seen = page.evaluate(measure, [text, weight])
            assert text_width(text, 14, bold=weight == "bold") == pytest.approx(seen, rel=0.1), text


def test_a_wide_character_is_one_em_and_an_accent_is_nothing():
    assert text_width("注文결제", 14) == 4 * 14
    assert text_width("e\u0301", 14) == text_width("e", 14)


def test_contrast_runs_from_one_to_twenty_one():
    assert (contrast("#336699", "#336699"), contrast("#000000", "#ffffff")) == (1, pytest.approx(21))
