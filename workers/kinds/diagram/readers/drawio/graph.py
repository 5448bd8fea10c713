"""Read a draw.io file. Its positions only tell us the direction and what encloses what."""

from collections import defaultdict

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.manifests.manifest import Direction, Group, Node
from workyard.workers.kinds.diagram.readers.drawio import appearance
from workyard.workers.kinds.diagram.readers.drawio.cells import Cell, File
from workyard.workers.kinds.diagram.readers.drawio.lifelines import is_sequence, read_lifelines
from workyard.workers.kinds.diagram.readers.drawio.page import Page
from workyard.workers.kinds.diagram.readers.origin import Origin, excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_MOST_PAGES = 100
_OPPOSITE: dict[Direction, Direction] = {"TB": "BT", "BT": "TB", "LR": "RL", "RL": "LR"}
# Unconnected members are packed across a group's direction, so the rows of a class or a table need "LR" to stack.
_LISTING: dict[str, Direction] = {"stackLayout": "LR", "table": "LR", "tableRow": "TB"}


def read_drawio(text: str, draft: Draft) -> Reading:
    """The first page that shows anything, with the others as its `pages`. One that cannot be read is reported."""
    file = File(text, draft)
    reading = _read_page(file.names[0], file.cells(0, draft), draft)
    for index, name in enumerate(file.names[1:_MOST_PAGES], 1):
        own, place = Draft(Origin(), draft.limits), f'page "{excerpt(name)}"' if name else f"page {index + 1}"
        try:
            page = _read_page(name, file.cells(index, own), own)
        except InvalidInput as error:
            reading.unread.append(f"{place} ({error.message})")
            continue
        reading.notes += [f"On {place}: {note}" for note in page.notes]
        reading.unread += [f"on {place}, {quotation}" for quotation in page.unread]
        if not (page.manifest.nodes or page.manifest.groups):
            reading.notes.append(f"There is nothing to draw on {place}.")
        elif not (reading.manifest.nodes or reading.manifest.groups):
            reading.manifest = page.manifest
            reading.notes.append(f"The first page with anything to draw is {place}.")
        else:
            name = name or f"Page {index + 1}"
            while name in reading.pages:
                name = f"{name} {index + 1}"
            reading.pages[name] = page.manifest
    if len(file.names) > _MOST_PAGES:
        reading.unread.append(f"the pages after the first {_MOST_PAGES}")
    return reading


def _read_page(page_name: str, cells: dict[str, Cell], draft: Draft) -> Reading:
    page = Page(cells, draft)
    joints = [(arrow, *ends) for arrow in page.arrows if (ends := page.ends(arrow))]
    joined = {end for _, source, target in joints for end in (source, target)}
    _take_title(page, page_name, joined)
    if is_sequence(page, joints):
        read_lifelines(page, joints, draft)
        return draft.finish("drawio")
    content = {name for name, cell in page.shapes.items() if name in joined or _is_content(cell)}
    parents = _parents(page, content)
    groups = _containers(parents, content, draft)
    groups |= {name for name in content if page.shapes[name].style.get("container") == "1"}
    groups -= {name for name in groups if page.shapes[name].rows is not None}
    for name, cell in page.shapes.items():
        style, parent = appearance.style(cell), parents.get(name)
        if name in groups:
            direction = _LISTING.get(cell.style.get("shape") or cell.style.get("childLayout", ""))
            draft.add_group(Group(id=name, label=cell.label, parent=parent, direction=direction, style=style))
        elif name in content:
            image = appearance.photo(cell)
            shape = "photo" if image else appearance.shape(cell)
            node = draft.add_node(Node(id=name, label=cell.label, shape=shape, group=parent, style=style, image=image))
            for row in cell.rows or ():
                draft.add_row(node, appearance.row(row))
    dividers = {name: cell for name, cell in page.shapes.items() if "divides" in cell.style and cell.parent in groups}
    _add_regions(page, list(dividers.values()), draft)
    if decorations := len(page.shapes.keys() - content - groups - dividers.keys()):
        draft.note(f"Shapes with no label and no arrow are left out: {decorations}.")
    for arrow, source, target in joints:
        draft.add_edge(appearance.edge(arrow, source, target))
    draft.direction = _direction(page, joints)
    return draft.finish("drawio")


def _add_regions(page: Page, dividers: list[Cell], draft: Draft) -> None:
    """A member of a composite state is in the concurrent region between the lines on either side of it."""
    lines: defaultdict[str, list[tuple[bool, float]]] = defaultdict(list)
    for cell in dividers[: draft.limits.nodes]:
        lines[cell.parent].append((axis := cell.width > cell.height, page.boxes[cell.id].middle[axis]))
    for name in [*draft.nodes, *draft.groups]:
        member = draft.nodes.get(name) or draft.groups[name]
        field = "group" if isinstance(member, Node) else "parent"
        if (state := getattr(member, field)) in lines:
            region = f"{state} region {1 + sum(at < page.boxes[name].middle[axis] for axis, at in lines[state])}"
            setattr(member, field, draft.add_group(Group(id=region, label="", parent=state, kind="region")).id)


def _is_content(cell: Cell) -> bool:
    return bool(cell.label or cell.rows or appearance.photo(cell)) or appearance.shape(cell) in ("start", "end")


def _take_title(page: Page, page_name: str, joined: set[str]) -> None:
    """Free text that repeats the name of the page is its heading."""
    for name, cell in page.shapes.items():
        is_free_text = "text" in cell.style and name not in joined and cell.parent not in page.shapes
        if is_free_text and cell.label and "".join(cell.label.split()) == "".join(page_name.split()):
            page.draft.title = cell.label
            del page.shapes[name], page.boxes[name]
            return


def _parents(page: Page, content: set[str]) -> dict[str, str]:
    """People often draw a plain rectangle around things instead of using a container. That groups them too."""
    parents = {name: cell.parent for name, cell in page.shapes.items() if cell.parent in page.shapes}
    holders = set(parents.values())
    loose = [name for name in page.shapes if name not in parents and (name in content or name in holders)]
    smallest = min((page.boxes[name].area for name in loose), default=0)
    frames = [
        name
        for name, cell in page.shapes.items()
        if name not in parents and page.boxes[name].area > 2 * smallest and _can_frame(cell)
    ]
    frames = sorted(frames, key=lambda name: page.boxes[name].area)[-page.draft.limits.nodes :]
    for name in dict.fromkeys(loose + frames):
        box = page.boxes[name]
        if frame := next((frame for frame in frames if page.boxes[frame].encloses(box)), None):
            parents[name] = frame
    return parents


def _can_frame(cell: Cell) -> bool:
    return (
        "group" not in cell.style
        and cell.rows is None
        and appearance.shape(cell) in ("box", "rounded", "folder", "cloud")
    )


def _containers(parents: dict[str, str], content: set[str], draft: Draft) -> set[str]:
    """The shapes that hold something with a label or an arrow, however deep."""
    containers = set()
    for name in content:
        depth, current = 0, name
        while current in parents:
            depth, current = depth + 1, parents[current]
            draft.check_depth(depth)
            containers.add(current)
    return containers


def _direction(page: Page, joints: list[tuple[Cell, str, str]]) -> Direction:
    """The way that most arrows point."""
    votes: dict[Direction, int] = {"TB": 0, "LR": 0, "BT": 0, "RL": 0}
    for _, source, target in joints:
        (x1, y1), (x2, y2) = page.boxes[source].middle, page.boxes[target].middle
        if x1 != x2:
            votes["LR" if x2 > x1 else "RL"] += 1
        if y1 != y2:
            votes["TB" if y2 > y1 else "BT"] += 1
    return max(votes, key=lambda direction: votes[direction] - votes[_OPPOSITE[direction]])
