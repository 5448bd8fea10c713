"""Read numbered steps, with their decisions and jumps, as a flowchart. No Start or End node is invented."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from workyard.workers.kinds.diagram.manifests.manifest import Edge, Shape
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.plain import arrows, branches
from workyard.workers.kinds.diagram.readers.plain.branches import Path
from workyard.workers.kinds.diagram.readers.plain.items import Item
from workyard.workers.kinds.diagram.readers.plain.sketch import Sketch

_QUESTION = re.compile(r"(.+?[?？])(?![\w=\"”])(.*)|(.+?？)(.*)")
_LAST_NUMBER = re.compile(r"[,;?，；？][^,;?，；？\d]{1,60}+(?<![\w.])([0-9]{1,3})(?=$|[,;.)](?!\d))")
_LEADING_ARROW = re.compile(r"^(?:[-=]{1,2}>|→) ?")


@dataclass
class _Step:
    """With no label, the step is only a jump. `inner` has the decisions that end its paths, by position."""

    item: Item
    group: str | None
    label: str
    paths: list[Path] = field(default_factory=list)
    inner: dict[int, "_Step"] = field(default_factory=dict)
    rejoins: bool = False
    node: str = ""

    @property
    def decides(self) -> bool:
        return any(path.answer for path in self.paths) or self.label.endswith(("?", "？"))

    def wording(self) -> Iterator[str]:
        yield self.label
        for path in self.paths:
            yield from (path.answer, *path.actions)
        for inner in self.inner.values():
            yield from inner.wording()


def read_steps(items: list[tuple[Item, str | None]], sketch: Sketch) -> None:
    """`items` are the steps in order, each with its group. Numbers that start again begin another procedure."""
    procedure: list[_Step] = []
    for item, group in items:
        if procedure and item.number < procedure[-1].item.number:
            _Procedure(procedure, sketch).connect()
            procedure = []
        procedure += _parse(item, group, sketch)
        sketch.draft.check_count(len(procedure), sketch.draft.limits.nodes, "nodes")
    _Procedure(procedure, sketch).connect()


def _parse(item: Item, group: str | None, sketch: Sketch) -> list[_Step]:
    text = branches.without_rejoining(re.sub(r"\*\*(.+?)\*\*", r"\1", item.text))
    lead, paths = branches.split_answers(text)
    if question := _QUESTION.fullmatch(lead):
        rest = (question[2] or question[4] or "").strip(" .。-–—:：(（")
        steps = [_Step(item, group, question[1] or question[3], _answers(rest, paths, item, sketch))]
    elif conditional := _conditional(item, group, lead, paths, sketch):
        steps = conditional
    elif paths and lead:
        steps = [_Step(item, group, lead.rstrip(":："), paths)]
    elif paths:
        steps = [_Step(item, group, text)]
        sketch.draft.skip(item.line, item.text)
    else:
        only = branches.path("", text)
        jumps = only.jump is not None and not text.isdecimal() and not branches.names_a_place(text)
        label = "".join(only.actions) if jumps else re.sub(r"(?<!\.)[.。:：]$", "", text) or text
        steps = [_Step(item, group, label, [replace(only, actions=[])] if jumps else [])]
    step = steps[-1]
    steps[0].rejoins = branches.without_rejoining(item.text) != item.text
    _read_children(step, sketch)
    undrawn = any(branches.mentions_a_condition(each.label) for each in steps if not each.decides)
    if undrawn or any(branches.mentions_a_jump(words) for each in steps for words in each.wording()):
        sketch.draft.skip(item.line, item.text)
    return steps


def _answers(text: str, others: list[Path], item: Item, sketch: Sketch) -> list[Path]:
    """The paths that `text` names, and then the `others`, which began with a yes, a no or an "otherwise"."""
    named = [_named_path(clause) for clause in branches.clauses(text)]
    if not all(named):
        sketch.draft.skip(item.line, text)
    if others and others[0].answer == "no" and len(named) == 1 and named[0]:
        others[0].answer = branches.opposite(named[0].answer)
    return [*filter(None, named), *others]


def _conditional(item: Item, group: str | None, text: str, others: list[Path], sketch: Sketch) -> list[_Step]:
    """The steps of a text that ends in conditions and asks no question."""
    clauses = branches.clauses(text)
    found = ((at, condition) for at, clause in enumerate(clauses) if (condition := branches.split_condition(clause)))
    at, (question, action) = next(found, (-1, ("", "")))
    if at < 0:
        return []
    before = ". ".join(clauses[:at])
    if before and clauses[at + 1 :]:
        return [_Step(item, group, before, _answers(". ".join(clauses[at:]), others, item, sketch))]
    yes = "はい" if re.search("[ぁ-ヿ]", item.text) else "예" if re.search("[가-힣]", item.text) else "yes"
    for other in others:
        other.answer = branches.opposite(yes)
    paths = [branches.path(yes, action), *_answers(". ".join(clauses[at + 1 :]), [], item, sketch), *others]
    decision = _Step(item, group, f"{branches.capitalized(question.strip())}?", paths)
    return [_Step(item, group, before), decision] if before else [decision]


def _named_path(text: str) -> Path | None:
    """An answer other than yes or no: `Card: charge it`, `If approved, go to 4`."""
    answer, action = branches.split_condition(text, answering=True) or arrows.split_at_colon(text)
    if not action:
        answer, action = [*re.split(r"[-=]{1,2}>|→", text, maxsplit=1), ""][:2]
    return branches.path(answer.strip(), action) if answer.strip() and action.strip() else None


def _read_children(step: _Step, sketch: Sketch) -> None:
    for child in step.item.children:
        text = _LEADING_ARROW.sub("", child.text.replace("**", ""))
        previous = step.paths[-1].answer if step.paths else ""
        lead, paths = branches.split_answers(text, previous)
        if lead and (step.decides or branches.split_condition(lead)) and (named := _named_path(lead)):
            paths = [named, *paths]
        elif lead and step.decides and child.children and not paths:
            paths = [Path(lead.rstrip(":："), [])]
        elif lead and (step.decides or paths):
            for each in (child, *child.descendants()):
                sketch.draft.skip(each.line, each.text)
            continue
        if not paths:
            step.label = "\n".join([step.label, text, *(each.text for each in child.descendants())]).strip()
            continue
        if child.children and paths[-1].jump is None and "".join(paths[-1].actions).endswith(("?", "？")):
            inner = _Step(child, step.group, paths[-1].actions.pop())
            _read_children(inner, sketch)
            step.paths += paths
            step.inner[len(step.paths) - 1] = inner
            continue
        for each in child.descendants():
            more = branches.path(paths[-1].answer, each.text)
            # A decision that follows other actions has paths of its own, which their list cannot hold.
            if paths[-1].jump is not None or _QUESTION.match(each.text) or branches.starts_with_answer(each.text):
                sketch.draft.skip(each.line, each.text)
            else:
                paths[-1] = replace(more, actions=paths[-1].actions + more.actions)
        step.paths += paths


class _Procedure:
    def __init__(self, steps: list[_Step], sketch: Sketch) -> None:
        self.steps, self.sketch = steps, sketch
        self.positions = {step.item.number: index for index, step in reversed(list(enumerate(steps)))}

    def connect(self) -> None:
        for step in self.steps:
            if step.label:
                step.node = self._node(step, step.label, "decision" if step.decides else "box")
        for index, step in enumerate(self.steps):
            # In any language, a clause that ends in the number of a step may be a jump to it.
            if any(int(n) in self.positions for words in step.wording() for n in _LAST_NUMBER.findall(words)):
                self.sketch.draft.skip(step.item.line, step.item.text)
            if step.node:
                self._leave(index, step)

    def _leave(self, index: int, step: _Step) -> None:
        following = self._resolve(index + 1)
        targets = [self._target(step, path) for path in step.paths]
        for position, (path, target) in enumerate(zip(step.paths, targets, strict=True)):
            source, label = step.node, path.answer
            for action in path.actions:
                node = self._node(step, action, "box")
                self._edge(source, node, label)
                source, label = node, ""
            if inner := step.inner.get(position):
                inner.node = self._node(inner, inner.label, "decision")
                self._edge(source, inner.node, label)
                self._leave(index, inner)
                continue
            if path.jump is None and self._falls_through(index, path, taken=following in targets):
                target = following
            if target:
                self._edge(source, target, ": ".join(filter(None, (label, path.remark))))
            elif not path.actions and path.jump is None:
                self.sketch.draft.skip(step.item.line, step.item.text)
        if not following:
            return
        if not step.paths:
            if not self._ends_a_branch(index):
                self._edge(step.node, following, "")
        elif len(step.paths) == 1 and step.decides and targets != [following] and not step.paths[0].goes_on:
            self._edge(step.node, following, branches.opposite(step.paths[0].answer))

    def _falls_through(self, index: int, path: Path, *, taken: bool) -> bool:
        """Whether a branch that names no step goes on to the next one. `taken`: another branch names that step."""
        if index + 1 == len(self.steps):
            return False
        if path.goes_on or not path.actions or self.steps[index + 1].rejoins:
            return True
        goes_on = not (path.ends or taken)
        if not path.ends:
            reading = "goes on to the next step" if goes_on else "ends its branch"
            self.sketch.draft.note(f'"{excerpt(path.actions[-1])}" {reading}. Add "go to step N" to say otherwise.')
        return goes_on

    def _ends_a_branch(self, index: int) -> bool:
        """In "yes: 3, no: 5", step 4 does not lead to step 5 if it is an ending, or if step 5 is a refusal."""
        last, following = self.steps[index : index + 2]
        if not (branches.is_ending(last.label) or branches.is_refusal(following.label)):
            return False
        for step in self.steps[:index]:
            jumps = {path.jump for path in step.paths if path.jump is not None}
            if following.item.number in jumps and any(step.item.number < jump <= last.item.number for jump in jumps):
                return True
        return False

    def _target(self, step: _Step, path: Path) -> str:
        if path.jump is None:
            return ""
        if path.jump not in self.positions:
            raise self.sketch.draft.origin.syntax_error(step.item.line, f"there is no step {path.jump} to go to.")
        return self._resolve(self.positions[path.jump])

    def _resolve(self, index: int) -> str:
        if index >= len(self.steps):
            return ""
        step = self.steps[index]
        if step.node or not step.paths:
            return step.node
        target = self.positions.get(step.paths[0].jump or 0)
        if target is None or not self.steps[target].node:
            raise self.sketch.draft.origin.syntax_error(
                step.item.line, f"`{excerpt(step.item.text)}` leads to no step."
            )
        return self.steps[target].node

    def _node(self, step: _Step, label: str, shape: Shape) -> str:
        node = self.sketch.new_node(label, shape)
        if step.group:
            self.sketch.put(node, step.group)
        return node

    def _edge(self, source: str, target: str, label: str) -> None:
        self.sketch.draft.add_edge(Edge(source=source, target=target, label=label))
