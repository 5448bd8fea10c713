"""The scene of a sequence diagram. The lifelines are spaced first, and then the timeline is walked from the top."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from workyard.workers.kinds.diagram.forge import sequence_parts as parts
from workyard.workers.kinds.diagram.forge.graph_scene import group_figures
from workyard.workers.kinds.diagram.forge.layout.hierarchy import Hierarchy, Tie
from workyard.workers.kinds.diagram.forge.layout.problem import TITLE_INSET, TITLE_TOP, title_band
from workyard.workers.kinds.diagram.forge.scene import EDGE_FONT, Connector, Figure, Scene, edge_paint
from workyard.workers.kinds.diagram.forge.sequence_columns import Gap, columns
from workyard.workers.kinds.diagram.forge.text import Text, typeset
from workyard.workers.kinds.diagram.forge.variants import Variant
from workyard.workers.kinds.diagram.manifests.manifest import Activation, Frame, Lifetime, Manifest, Message, Note, Step
from workyard.workers.kinds.diagram.review.geometry import Box, Point
from workyard.workers.kinds.diagram.review.manifest_review import all_steps

_LOOP_WIDTH, _LOOP_HEIGHT = 32, 20
_BOX_PADDING, _FRAME_PADDING, _NOTE_OFFSET = 12, 14, 14
_HALF_BAR = parts.BAR_WIDTH / 2


def sequence_scene(manifest: Manifest, variant: Variant) -> Scene:
    return _Timeline(manifest, variant).scene()


class _Timeline:
    def __init__(self, manifest: Manifest, variant: Variant) -> None:
        self.tree, self.variant, self.step_gap = Hierarchy(manifest), variant, round(20 * variant.spacing) - 6
        self.boxes, self.backdrops = group_figures(self.tree, variant)
        self.order = [key for key in self._left_to_right(None) if key in self.tree.nodes]
        self.lifelines = {
            key: parts.lifeline(key, self.tree.nodes[key], home, variant.wrap, self.backdrops[home])
            for key in self.order
            for home in [self.tree.parents[key]]
        }
        self.index = {key: index for index, key in enumerate(self.order)}
        self.ties = {int(tie.key[1:]): tie for tie in self.tree.ties if set(tie.ends) <= self.lifelines.keys()}
        placed = {step.edge for step in all_steps(manifest.steps) if isinstance(step, Message)}
        self.steps = [*manifest.steps, *(Message(edge=index) for index in self.ties if index not in placed)]
        self.labels = {
            tie.key: typeset(tie.edge.label, EDGE_FONT, variant.wrap * self._label_room(tie), tie.edge.style)
            for tie in self.ties.values()
        }
        self.xs = dict(zip(self.order, columns(len(self.order), self._gaps()), strict=True))
        self.y = self.last_message = 0.0
        self.tints: list[Figure] = []
        self.bars: list[Figure] = []
        self.overlays: list[Figure] = []
        self.connectors: list[Connector] = []
        self.open_bars: dict[str, list[Figure]] = {key: [] for key in self.order}
        self.arrival: tuple[Connector, str] | None = None
        self.pending: list[Lifetime] = []
        self.ends: dict[str, float] = {}
        self.seen: set[str] = set()

    def scene(self) -> Scene:
        for key, line in self.lifelines.items():
            line.box = line.box.moved(self.xs[key] - line.box.width / 2, -line.box.height)
        self.y = self.last_message = 6
        self._walk(self.steps, None)
        self._end_lives(self.y + self.step_gap)
        bottom = self.y + self.step_gap + 10
        for key, line in self.lifelines.items():
            end = max(self.ends.get(key, bottom), line.box.bottom + 12)
            while self.open_bars[key]:
                self._close_bar(key, end - 8)
            end = max([end, *(bar.box.bottom for bar in self.bars if bar.parent == key)])
            line.box = line.box._replace(height=end - line.box.y)
        self._fit_boxes(min((line.box.y for line in self.lifelines.values()), default=0), bottom)
        # A tint has to lie over the boxes and under the lifelines, but draw.io paints a box and its lifelines together.
        for figure in self.tints if self.boxes else ():
            figure.opacity = 0.3
        figures = [*self.boxes.values(), *self.tints, *self.lifelines.values(), *self.bars, *self.overlays]
        return Scene(figures, self.connectors)

    def _left_to_right(self, home: str | None) -> Iterator[str]:
        for key in self.tree.children.get(home, ()):
            yield key
            yield from self._left_to_right(key)

    def _key(self, participant: str) -> str | None:
        key = self.tree.keys.get(participant)
        return key if key in self.lifelines else None

    def _label_room(self, tie: Tie) -> float:
        return (1.0, 1.2, 1.7, 2.2)[min(3, abs(self.index[tie.ends[0]] - self.index[tie.ends[1]]))]

    def _note(self, note: Note) -> tuple[Text, list[str]]:
        keys = sorted(filter(None, map(self._key, note.participants)), key=self.index.__getitem__) or self.order[:1]
        spanned = self.index[keys[-1]] - self.index[keys[0]] if keys and note.side == "over" else 0
        return typeset(note.text, EDGE_FONT, self.variant.wrap * min(3, 1.1 + 0.6 * spanned)), keys

    def _gaps(self) -> Iterator[Gap]:
        lineages = {key: self.tree.lineage(key)[:-1] for key in self.order}
        for index, (left, right) in enumerate(pairwise(self.order)):
            borders = len(set(lineages[left]) ^ set(lineages[right]))
            heads = (self.lifelines[left].box.width + self.lifelines[right].box.width) / 2
            yield Gap(index, index + 1, heads + 30 * self.variant.spacing + borders * _BOX_PADDING)
        for key, box in self.boxes.items():
            # The whole title gets room after the first lifeline, or between the first and the last.
            if inside := [self.index[member] for member in self.tree.descendants(key) if member in self.index]:
                first, last, width = min(inside), max(inside), box.text.width + 2 * TITLE_INSET
                neighbour = self.lifelines[self.order[min(last + 1, len(self.order) - 1)]].box.width / 2
                own = self.lifelines[self.order[first]].box.width / 2
                yield Gap(first, last + 1, width - own + neighbour + 2 * _BOX_PADDING * (1 + len(self.boxes)))
        born: list[str | None] = []
        for step in all_steps(self.steps):
            if isinstance(step, Lifetime) and step.type == "create":
                born.append(self._key(step.participant))
            elif isinstance(step, Message) and (tie := self.ties.get(step.edge)):
                first, last = sorted(self.index[end] for end in tie.ends)
                heads = sum(self.lifelines[end].box.width / 2 for end in tie.ends if end in born)
                width = self.labels[tie.key].width + 44 + heads + _LOOP_WIDTH * (first == last)
                yield Gap(first, max(last, first + 1), width)
                born = []
            elif isinstance(step, Note) and self.order:
                text, keys = self._note(step)
                first, last, width = self.index[keys[0]], self.index[keys[-1]], text.padded(16, 0)[0]
                if step.side != "over":
                    yield Gap(
                        *((first - 1, first) if step.side == "left" else (last, last + 1)), width + 2 * _NOTE_OFFSET
                    )
                elif first == last:
                    yield from (Gap(at, at + 1, width / 2 + _NOTE_OFFSET) for at in (first - 1, first))
                else:
                    yield Gap(first, last, width - 4 * _NOTE_OFFSET)

    def _walk(self, steps: Sequence[Step], tint: str | None) -> list[float]:
        """Draw some steps, and return the x's that a frame round them must hold."""
        xs: list[float] = []
        for step in steps:
            match step:
                case Message() if tie := self.ties.pop(step.edge, None):
                    xs += self._message(tie, tint)
                case Note():
                    xs += self._place_note(step)
                case Frame():
                    xs += self._frame(step, tint)
                case Lifetime():
                    self.pending.append(step)
                case Activation(type="activate") if key := self._key(step.participant):
                    self._open_bar(key)
                case Activation() if (key := self._key(step.participant)) and self.open_bars[key]:
                    self._close_bar(key, self.last_message + 4)
        return xs

    def _side(self, key: str, rightward: bool) -> tuple[str, float]:
        """The cell that a message is tied to on one side of a lifeline, and where."""
        if not self.open_bars[key]:
            return key, self.xs[key]
        top = self.open_bars[key][-1]
        return top.id, top.box.right if rightward else top.box.x

    def _backdrop(self, keys: Sequence[str], tint: str | None) -> str:
        homes = {self.tree.parents[key] for key in keys}
        return (None if self.boxes else tint) or self.backdrops[homes.pop() if len(homes) == 1 else None]

    def _message(self, tie: Tie, tint: str | None) -> list[float]:
        (source, target), text = tie.ends, self.labels[tie.key]
        created = {self._key(step.participant) for step in self.pending if step.type == "create"}
        born = (
            [key for key in self.order if key in created and key not in self.seen]
            if created and source != target
            else []
        )
        head = max((self.lifelines[key].box.height / 2 for key in born), default=0)
        rightward = self.xs[target] >= self.xs[source]
        (start_cell, start), (end_cell, end) = (
            self._side(source, rightward),
            self._side(target, source == target or not rightward),
        )
        if source == target:
            top = self.y + self.step_gap + max(0, text.height - _LOOP_HEIGHT) / 2
            y, far = top + _LOOP_HEIGHT, start + _LOOP_WIDTH
            route = [(start, top), (far, top), (far, y), (end, y)]
            center: Point = (far + 8 + text.width / 2, top + _LOOP_HEIGHT / 2)
            self.y = y + max(0, text.height - _LOOP_HEIGHT) / 2
        else:
            y = round(self.y + self.step_gap + max(text.height + 5, head))
            inward = 1 if rightward else -1
            start += inward * self.lifelines[source].box.width / 2 * (source in born)
            end -= inward * self.lifelines[target].box.width / 2 * (target in born)
            route = [(start, y), ((start + end) / 2, y), (end, y)]
            center = ((start + end) / 2, y - 5 - text.height / 2)
            self.y = y + head
        for key in born:
            self.lifelines[key].box = self.lifelines[key].box._replace(y=y - self.lifelines[key].box.height / 2)
        backdrop = self._backdrop(tie.ends, tint)
        colors = edge_paint(tie.edge, backdrop, [backdrop])
        connector = Connector(
            tie.key, None, start_cell, end_cell, route, tie.edge.head, tie.edge.tail, colors, text, center
        )
        connector.pinned, connector.orthogonal = (source in born, target in born), False
        self.connectors.append(connector)
        self.arrival, self.last_message = (connector, target), self.y if head else y
        # A message after the end keeps the line going, or it would be tied to nothing.
        for key in tie.ends:
            self.ends.pop(key, None)
        self.seen.update(tie.ends)
        self._end_lives(self.y + 18)
        return [self.xs[source], self.xs[target], center[0] - text.width / 2, center[0] + text.width / 2]

    def _end_lives(self, y: float) -> None:
        ending = (self._key(step.participant) for step in self.pending if step.type == "destroy")
        for key in dict.fromkeys(filter(None, ending)):
            self.bars.append(parts.end_mark(f"x{len(self.bars)}", self.lifelines[key], (self.xs[key], y)))
            self.ends[key] = self.y = y + 9
            self.seen.add(key)
        self.pending = []

    def _open_bar(self, key: str) -> None:
        line = self.lifelines[key]
        x = self.xs[key] - _HALF_BAR + min(len(self.open_bars[key]), 4) * _HALF_BAR
        top = max(self.last_message - 4, line.box.bottom)
        bar = parts.bar(f"a{len(self.bars)}", line, Box(x, top, parts.BAR_WIDTH, 0))
        self.bars.append(bar)
        self.seen.add(key)
        self.open_bars[key].append(bar)
        # The message that starts a bar ends on it.
        if self.arrival and self.arrival[1] == key and not (connector := self.arrival[0]).pinned[1]:
            connector.target, end = self._side(key, connector.route[-2][0] > self.xs[key])
            connector.route[-1] = end, connector.route[-1][1]

    def _close_bar(self, key: str, y: float) -> None:
        bar = self.open_bars[key].pop()
        bar.box = bar.box._replace(height=max(12, y - bar.box.y))
        self.y = max(self.y, bar.box.bottom - 4)

    def _place_note(self, note: Note) -> list[float]:
        text, keys = self._note(note)
        first, last = (self.xs[keys[0]], self.xs[keys[-1]]) if keys else (0, 0)
        width, height = text.padded(16, 8)
        if note.side == "over":
            width = max(width, last - first + 4 * _NOTE_OFFSET)
        x = {"left": first - _NOTE_OFFSET - width, "right": last + _NOTE_OFFSET, "over": (first + last - width) / 2}
        box = Box(x[note.side], self.y + self.step_gap, width, height)
        self.overlays.append(parts.note(f"note{len(self.overlays)}", text, box))
        self._passed(box.bottom)
        return [box.x, box.right, first, last]

    def _passed(self, y: float) -> None:
        self.y, self.last_message, self.arrival = y, y + 4, None

    def _frame(self, frame: Frame, tint: str | None) -> list[float]:
        top, tab, own_tint = self.y + self.step_gap, parts.tab_width(frame), parts.frame_tint(frame)
        tint_at, tint = len(self.tints), own_tint or tint
        xs: list[float] = []
        guards: list[tuple[float, Text]] = []
        for section in frame.sections:
            y, text = self.y + self.step_gap, parts.guard_text(section.label, self.variant.wrap)
            self._passed(y + max(text.height + 3, parts.TAB_HEIGHT - 6 if tab and not guards else 0) - 2)
            guards.append((y, text))
            xs += self._walk(section.steps, tint)
        xs = xs or list(self.xs.values())[:2] or [0]
        left = min(xs) - _FRAME_PADDING - 4
        width = max([max(xs) + _FRAME_PADDING + 4 - left, tab + 20, *(tab + text.width + 24 for _, text in guards)])
        self._passed(max(self.y + self.step_gap, top + parts.TAB_HEIGHT + 8))
        box = Box(left, top, width, self.y - top)
        if own_tint:
            self.tints.insert(tint_at, parts.tint(f"tint{len(self.tints)}", own_tint, box))
        if tab:
            self.overlays.append(parts.frame_figure(f"frame{len(self.overlays)}", frame, box))
        for index, (y, text) in enumerate(guards):
            if index:
                self.overlays.append(parts.divider(f"line{len(self.overlays)}", Box(left, y - 4, width, 8)))
            if text:
                corner, backdrop = (left + tab + 6, y + 3), self._backdrop(self.order, tint)
                self.overlays.append(parts.guard(f"guard{len(self.overlays)}", text, corner, backdrop))
        return [box.x + 8, box.right - 8]

    def _fit_boxes(self, top: float, bottom: float) -> None:
        spare = max((line.box.right for line in self.lifelines.values()), default=0) + 4 * _BOX_PADDING
        cells = self.boxes | self.lifelines
        for key in reversed(list(self._left_to_right(None))):
            if box := self.boxes.get(key):
                corners = [corner for member in self.tree.children[key] for corner in cells[member].box.corners]
                x = corners[0][0] if corners else spare
                inside = Box.around([*corners, (x, top), (x, bottom)]).grown(_BOX_PADDING)
                band, width = title_band(box.text.padded(0, 0)) + 4, box.text.width + 2 * TITLE_INSET
                box.box = Box(inside.x, inside.y - band, max(inside.width, width), inside.height + band)
                box.text_at, spare = (TITLE_INSET, TITLE_TOP), max(spare, box.box.right + 2 * _BOX_PADDING)
