"""Finds the Markdown pages, and reads their examples, links and anchors. A new page needs no registration."""

import re
from collections import Counter
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from tests.harness.fleet import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
NOT_RUN = re.compile(r"<!-- not run: \S.* -->")


@dataclass
class Example:
    code: str
    line: int
    """The line of its opening fence."""
    output: str | None = None
    """The `text output` block that follows it, if there is one."""


def name_of(page):
    return str(page.relative_to(ROOT))


def examples(page):
    """Each `python` block, except one that comes straight after `<!-- not run: REASON -->`."""
    found, exempt = [], False
    for token in _tokens(page):
        info = token.info.split() if token.type == "fence" else []
        if info[:1] in (["python"], ["py"]) and not exempt:
            found.append(Example(token.content, token.map[0] + 1))
        elif info == ["text", "output"]:
            found[-1].output = token.content
        exempt = token.type == "html_block" and NOT_RUN.match(token.content)
    return found


def broken_links(page):
    """The relative links and images whose file or heading does not exist."""
    inline = [child for token in _tokens(page) for child in token.children or []]
    targets = [
        child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")
    ]
    return [target for target in targets if not _leads_somewhere(page, urlsplit(target))]


def _leads_somewhere(page, url):
    if url.scheme:
        return True
    file = page.parent / unquote(url.path) if url.path else page
    return file.exists() and (not url.fragment or file.suffix != ".md" or unquote(url.fragment) in _anchors(file))


def _anchors(page):
    """As GitHub makes them from headings. A repeated heading gets -1, -2 and so on."""
    tokens = _tokens(page)
    headings = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(child.content for child in heading.children) for heading in headings]
    slugs = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))
