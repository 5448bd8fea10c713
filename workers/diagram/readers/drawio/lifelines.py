"""Read a draw.io page of lifelines as a sequence diagram: time is the height on the page."""

import re
from typing import get_args

from workyard.workers.diagram.manifest import Activation, Frame, Message, Node, Note, Section, Step
from workyard.workers.diagram.readers.drawio import appearance
from workyard.workers.diagram.readers.drawio.cells import Cell
from workyard.workers.diagram.readers.drawio.page import Box, Page
from workyard.workers.diagram.readers.reading import Draft

Joint = tuple[Cell, str, str]

_OPERATORS = get_args(Frame.model_fields["operator"].annotation)
# A bar's end is drawn level with its message, and must sort after it.
_LEVEL = 2


def is_sequence(page: Page, joints: list[Joint]) -> bool:
    return bool(joints) and all(_lifeline(page, source) and _lifeline(page, target) for _, source, target in joints)


def read_lifelines(page: Page, joints: list[Joint], draft: Draft) -> None:
    draft.type = "sequence"
    for name in sorted(
        (name for name in page.shapes if _lifeline(page, name) == name), key=lambda n: page.boxes[n].left
    ):
        cell = page.shapes[name]
        is_person = cell.style.get("participant") == "umlActor"
        draft.add_node(
            Node(id=name, label=cell.label, shape="person" if is_person else "box", style=appearance.style(cell))
        )
    events: list[tuple[float, float, Step]] = []
    for height, (arrow, source, target) in sorted(((_height(page, j), j) for j in joints), key=lambda pair: pair[0]):
        events.append((height, height, Message(edge=len(draft.edges))))
        draft.add_edge(appearance.edge(arrow, _lifeline(page, source), _lifeline(page, target)))
    for name, cell in page.shapes.items():
        if name not in draft.nodes:
            events += _events(page, cell, draft)
    open_frames: list[tuple[float, list[Step]]] = []
    for top, bottom, step in sorted(events, key=lambda event: event[0]):
        while open_frames and open_frames[-1][0] < top:
            open_frames.pop()
        (open_frames[-1][1] if open_frames else draft.steps).append(step)
        if isinstance(step, Frame):
            open_frames.append((bottom, step.sections[0].steps))
            draft.check_depth(len(open_frames))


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


def _events(page: Page, cell: Cell, draft: Draft) -> list[tuple[float, float, Step]]:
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
    if not cell.label:
        draft.note("Shapes with no label and no arrow are left out.")
        return []
    return [(box.top, box.bottom, Note(text=cell.label, side="over", participants=_below(page, box, draft)))]


def _below(page: Page, box: Box, draft: Draft) -> list[str]:
    """The first and last lifelines that a shape covers, or else the nearest one."""
    places = {name: page.boxes[name].middle[0] for name in draft.nodes}
    covered = [name for name, x in places.items() if box.left <= x <= box.right]
    nearest = min(places, key=lambda name: abs(places[name] - box.middle[0]))
    return list(dict.fromkeys(covered[:1] + covered[-1:])) or [nearest]
