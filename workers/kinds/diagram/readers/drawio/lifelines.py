"""Read a draw.io page of lifelines as a sequence diagram: time is the height on the page."""

import re
from typing import get_args

from workyard.workers.kinds.diagram.manifests.manifest import (
    Activation,
    Frame,
    Group,
    Message,
    Node,
    Note,
    Section,
    Step,
)
from workyard.workers.kinds.diagram.readers.drawio import appearance
from workyard.workers.kinds.diagram.readers.drawio.cells import Cell
from workyard.workers.kinds.diagram.readers.drawio.page import Box, Page
from workyard.workers.kinds.diagram.readers.reading import Draft

Joint = tuple[Cell, str, str]
Event = tuple[float, float, Step | Section]

_OPERATORS = get_args(Frame.model_fields["operator"].annotation)
# A bar's end is drawn level with its message, and must sort after it.
_LEVEL = 2


def is_sequence(page: Page, joints: list[Joint]) -> bool:
    return bool(joints) and all(_lifeline(page, source) and _lifeline(page, target) for _, source, target in joints)


def read_lifelines(page: Page, joints: list[Joint], draft: Draft) -> None:
    draft.type = "sequence"
    _add_participants(page, draft)
    events: list[Event] = []
    for arrow, source, target in sorted(joints, key=lambda joint: _height(page, joint)):
        height = _height(page, (arrow, source, target))
        events.append((height, height, Message(edge=len(draft.edges))))
        draft.add_edge(appearance.edge(arrow, _lifeline(page, source), _lifeline(page, target)))
    for name, cell in page.shapes.items():
        if name not in draft.nodes and name not in draft.groups:
            events += _events(page, cell, draft)
    frames: list[tuple[float, Frame]] = []
    for top, bottom, event in sorted(events, key=lambda event: event[0]):
        while frames and frames[-1][0] < top:
            frames.pop()
        sections = frames[-1][1].sections if frames else []
        if isinstance(event, Section):
            sections.append(event)
        elif sections and not (sections[-1].label or sections[-1].steps) and (guard := _guard(event)):
            sections[-1].label = guard
        else:
            (sections[-1].steps if sections else draft.steps).append(event)
        if isinstance(event, Frame):
            frames.append((bottom, event))
            draft.check_depth(len(frames))


def _add_participants(page: Page, draft: Draft) -> None:
    lifelines = [cell for name, cell in page.shapes.items() if _lifeline(page, name) == name]
    for cell in sorted(lifelines, key=lambda cell: page.boxes[cell.id].left):
        shape = appearance.shape(cell) if "participant" in cell.style else "box"
        node = Node(id=cell.id, label=cell.label, shape=shape, style=appearance.style(cell))
        if (box := page.shapes.get(cell.parent)) and box.style.get("shape") not in ("umlLifeline", "umlFrame"):
            node.group = draft.add_group(Group(id=box.id, label=box.label, style=appearance.style(box))).id
        draft.add_node(node)


def _guard(step: Step) -> str:
    """A frame's condition is drawn as free text in square brackets."""
    return step.text[1:-1] if isinstance(step, Note) and step.text.startswith("[") and step.text.endswith("]") else ""


def _lifeline(page: Page, name: str) -> str:
    """The lifeline that a shape is, or is an activation bar on."""
    cell = page.shapes[name]
    candidates = [cell] if cell.label else [cell, *page.around(cell)]
    return next(
        (each.id for each in candidates if each.style.get("shape") == "umlLifeline" and each.id in page.shapes), ""
    )


def _height(page: Page, joint: Joint) -> float:
    arrow, source, target = joint
    if arrow.waypoints:
        return page.on_page(arrow, arrow.waypoints[0])[1]
    for end, key in ((source, "exitY"), (target, "entryY")):
        if re.fullmatch(r"[01](\.[0-9]+)?", arrow.style.get(key, "")):
            box = page.boxes[end]
            return box.top + float(arrow.style[key]) * (box.bottom - box.top)
    if point := arrow.ends.get("sourcePoint") or arrow.ends.get("targetPoint"):
        return page.on_page(arrow, point)[1]
    return max(page.boxes[source].top, page.boxes[target].top)


def _events(page: Page, cell: Cell, draft: Draft) -> list[Event]:
    """What a shape other than a lifeline stands for, with the heights at which that begins and ends."""
    box = page.boxes[cell.id]
    if participant := _lifeline(page, cell.id):
        return [
            (box.top + _LEVEL, box.bottom, Activation(type="activate", participant=participant)),
            (max(box.bottom, box.top) + _LEVEL, box.bottom, Activation(type="deactivate", participant=participant)),
        ]
    operator, _, condition = cell.label.replace("\n", " ").partition(" ")
    if cell.style.get("shape") == "umlFrame" and operator.lower() in _OPERATORS:
        sections = [Section(label=condition.strip("[]"))]
        return [(box.top, box.bottom, Frame.model_validate({"operator": operator.lower(), "sections": sections}))]
    if "line" in cell.style and not cell.label:
        return [(box.top, box.top, Section())]
    text = "\n".join(filter(None, (each.label for each in (cell, *(cell.rows or ())))))
    if not text:
        draft.note("Shapes with no label and no arrow are left out.")
        return []
    return [(box.top, box.bottom, Note(text=text, side="over", participants=_below(page, box, draft)))]


def _below(page: Page, box: Box, draft: Draft) -> list[str]:
    """The first and last lifelines that a shape covers, or else the nearest one."""
    places = {name: page.boxes[name].middle[0] for name in draft.nodes}
    covered = [name for name, x in places.items() if box.left <= x <= box.right]
    nearest = min(places, key=lambda name: abs(places[name] - box.middle[0]))
    return list(dict.fromkeys(covered[:1] + covered[-1:])) or [nearest]
