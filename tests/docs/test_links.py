import pytest

from tests.docs.pages import PAGES, broken_links, name_of


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_relative_link_and_anchor_leads_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_image_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `ctx`, again\n\n## Twice\n\n## Twice\n\n```sh\n# comment\n```\n")
    (page := tmp_path / "page.md").write_text(
        "# Top\n\n[a](other.md#the-ctx-again) [b](other.md#twice-1) [c](#top) [d](https://example.com) `[e](code.md)`\n"
        "[f](gone.md) ![g](gone.png) [h](other.md#comment)\n\n| A |\n|---|\n| [i](#bottom) |\n"
    )

    assert broken_links(page) == ["gone.md", "gone.png", "other.md#comment", "#bottom"]
