"""What is where on a draw.io page: which cells show, how they nest, and what each arrow touches."""

from collections import defaultdict
from dataclasses import dataclass

from workyard.workers.kinds.diagram.readers.drawio.cells import Cell, Point, around
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft

_TOUCHING = 6


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    @property
    def middle(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def reaches(self, point: Point, margin: float = 0) -> bool:
        x, y = point
        return self.left - margin <= x <= self.right + margin and self.top - margin <= y <= self.bottom + margin

    def encloses(self, other: "Box") -> bool:
        inside = self.reaches((other.left, other.top)) and self.reaches((other.right, other.bottom))
        return inside and 0 < other.area < self.area


def _take_label(arrow: Cell, child: Cell) -> None:
    """Text pinned to the very end of an arrow stays there."""
    pinned = "text" in child.style and child.relative
    if pinned and child.x == -1 and not arrow.source_label:
        arrow.source_label = child.label
    elif pinned and child.x == 1 and not arrow.target_label:
        arrow.target_label = child.label
    else:
        arrow.label = f"{arrow.label}\n{child.label}".strip()


def _take_rows(cells: dict[str, Cell]) -> dict[str, Cell]:
    """The cells without the rows of classes and entities. A list whose rows have arrows stays a group."""
    children: defaultdict[str, list[Cell]] = defaultdict(list)
    for cell in cells.values():
        children[cell.parent].append(cell)
    busy = {end for cell in cells.values() for end in (cell.source, cell.target, cell.parent)}
    for cell in cells.values():
        if cell.style.get("childLayout") == "stackLayout" and cell.style.get("horizontalStack") == "0":
            rows = [child for child in children[cell.id] if child.is_vertex]
            if all(row.style.keys() & {"text", "line"} and row.visible and row.id not in busy for row in rows):
                cell.rows = rows
    taken = {row.id for cell in cells.values() for row in cell.rows or ()}
    return {name: cell for name, cell in cells.items() if name not in taken}


class Page:
    """`shapes` and `arrows` are the cells that show. An arrow's label has taken in those of its children."""

    def __init__(self, cells: dict[str, Cell], draft: Draft) -> None:
        self.cells, self.draft = cells, draft
        self.shapes: dict[str, Cell] = {}
        self.arrows: list[Cell] = []
        self.boxes: dict[str, Box] = {}
        for cell in _take_rows(cells).values():
            around = self.around(cell)
            if not all(each.visible for each in (cell, *around)):
                if cell.is_vertex or cell.is_edge:
                    draft.note("Hidden layers and shapes are left out.")
            elif cell.is_edge:
                self.arrows.append(cell)
            elif arrow := next((each for each in around if each.is_edge), None):
                _take_label(arrow, cell)
            elif cell.is_vertex:
                self.shapes[cell.id] = cell
                left, top = self.on_page(cell, (cell.x, cell.y))
                if cell.relative and around:  # a port, placed by fractions of its parent
                    left, top = self.on_page(cell, (cell.x * around[0].width, cell.y * around[0].height))
                self.boxes[cell.id] = Box(left, top, left + cell.width, top + cell.height)
        draft.check_count(len(self.arrows), draft.limits.edges, "edges")
        draft.check_count(sum(bool(cell.label) for cell in self.shapes.values()), 2 * draft.limits.nodes + 1, "shapes")

    def around(self, cell: Cell) -> list[Cell]:
        return around(cell, self.cells, self.draft)

    def on_page(self, cell: Cell, point: Point) -> Point:
        around = [each for each in self.around(cell) if each.is_vertex]
        return point[0] + sum(each.x for each in around), point[1] + sum(each.y for each in around)

    def ends(self, arrow: Cell) -> tuple[str, str] | None:
        """The shapes that an arrow joins. If it joins none, that is reported."""
        guided = arrow.source or arrow.style.get("guideSource", ""), arrow.target or arrow.style.get("guideTarget", "")
        if all(end in self.shapes for end in guided):
            return guided  # attached, or else an invisible link or an anchor of ours
        source, target = self._end(arrow, arrow.source, "sourcePoint"), self._end(arrow, arrow.target, "targetPoint")
        if source and target and source != target:
            self.draft.note("Arrows that only touched a shape are now attached to it.")
            return source, target
        has_head = "none" not in (arrow.style.get("endArrow"), arrow.style.get("strokeColor"))
        if any(
            end in self.cells and self.cells[end].is_vertex and end not in self.shapes
            for end in (arrow.source, arrow.target)
        ):
            self.draft.note("Arrows to hidden shapes or to labels are left out.")
        elif arrow.label or arrow.source or arrow.target or has_head:
            name = arrow.label or self.shapes.get(source or target, arrow).label or arrow.id
            self.draft.unread.append(f'the arrow at "{excerpt(name)}" does not join two shapes')
        else:
            self.draft.note("Free lines that join nothing are left out.")
        return None

    def _end(self, arrow: Cell, attached: str, end: str) -> str:
        if attached or end not in arrow.ends:
            return attached if attached in self.shapes else ""
        point = self.on_page(arrow, arrow.ends[end])
        touched = [name for name, box in self.boxes.items() if box.reaches(point, _TOUCHING) and self._rim(name, point)]
        return min(touched, key=lambda name: self.boxes[name].area, default="")

    def _rim(self, name: str, point: Point) -> bool:
        """Deep inside a frame, an arrow points at empty space and not at the frame."""
        return self.shapes[name].style.get("shape") == "umlLifeline" or not self.boxes[name].reaches(
            point, -2 * _TOUCHING
        )
