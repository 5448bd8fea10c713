"""Mermaid's node shapes, each mapped to the nearest of ours."""

import re

from workyard.workers.kinds.diagram.manifests.manifest import Shape

# The longer brackets come first, as the shorter ones match their start.
_BRACKETS: list[tuple[str, str, Shape]] = [
    ("(((", ")))", "double_circle"),
    ("((", "))", "circle"),
    ("([", "])", "stadium"),
    ("(-", "-)", "ellipse"),
    ("[[", "]]", "subroutine"),
    ("[(", ")]", "database"),
    ("[/", "/]", "parallelogram"),
    ("[\\", "\\]", "parallelogram_alt"),
    ("[/", "\\]", "trapezoid"),
    ("[\\", "/]", "trapezoid_alt"),
    ("{{", "}}", "hexagon"),
    ("(", ")", "rounded"),
    ("{", "}", "decision"),
    (">", "]", "flag"),
]
_NAMES: dict[Shape, str] = {
    "box": "rect rectangle proc process square notch-rect card notched-rectangle div-rect div-proc divided-process"
    " divided-rectangle lin-rect lin-proc lined-process lined-rectangle shaded-process st-rect procs processes"
    " stacked-rectangle tag-rect tag-proc tagged-process tagged-rectangle win-pane internal-storage window-pane",
    "rounded": "rounded event delay half-rounded-rectangle curv-trap curved-trapezoid display",
    "stadium": "stadium pill terminal",
    "subroutine": "fr-rect framed-rectangle subproc subprocess subroutine",
    "database": "cyl cylinder database db lin-cyl disk lined-cylinder bow-rect bow-tie-rectangle stored-data"
    " datastore data-store bucket",
    "queue": "h-cyl das horizontal-cylinder",
    "circle": "circle circ cross-circ crossed-circle summary",
    "double_circle": "dbl-circ double-circle doublecircle fr-circ framed-circle stop",
    "ellipse": "ellipse",
    "decision": "diam decision diamond question",
    "hexagon": "hex hexagon prepare notch-pent loop-limit notched-pentagon",
    "parallelogram": "lean-r in-out lean-right sl-rect manual-input sloped-rectangle",
    "parallelogram_alt": "lean-l lean-left out-in",
    "trapezoid": "trap-b priority trapezoid trapezoid-bottom",
    "trapezoid_alt": "trap-t inv-trapezoid manual trapezoid-top",
    "triangle": "tri extract triangle flip-tri flipped-triangle manual-file hourglass collate",
    "flag": "odd flag paper-tape bolt com-link lightning-bolt",
    "document": "doc document docs documents st-doc stacked-document lin-doc lined-document tag-doc tagged-document",
    "note": "note brace brace-l brace-r braces comment",
    "folder": "folder directory",
    "person": "person",
    "cloud": "cloud bang",
    "text": "text",
    "point": "sm-circ small-circle start f-circ filled-circle junction fork join",
}
NAMED = {name: shape for shape, names in _NAMES.items() for name in names.split()}

_CLOSES_EARLY = re.compile(r'[^"()\[\]]*+[)\]]')


def from_brackets(text: str) -> tuple[Shape, str]:
    """The shape that the brackets around `text` stand for, and what is between them."""
    for opener, closer, shape in _BRACKETS:
        inside = text[len(opener) : -len(closer)]
        # In `[(a) or (b)]` the inner brackets belong to the words.
        if text.startswith(opener) and text.endswith(closer) and (len(opener) == 1 or not _CLOSES_EARLY.match(inside)):
            return shape, inside
    return "box", text[1:-1]
