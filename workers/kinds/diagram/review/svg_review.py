"""The review of a finished `.drawio.svg`: is everything there, and will draw.io load it as it is pictured?"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256

from workyard.workers.kinds.diagram.manifests.manifest import Frame, Manifest, Message, Note
from workyard.workers.kinds.diagram.review.appearance import layout_faults, legibility_faults
from workyard.workers.kinds.diagram.review.artifact import Artifact, Cell, Unreadable, read_artifact
from workyard.workers.kinds.diagram.review.lettering import wording
from workyard.workers.kinds.diagram.review.manifest_review import all_steps, broken_references
from workyard.workers.kinds.diagram.review.verdict import BLOCKING, Fault, Review, quoted, verdict

# draw.io files cells in a plain JavaScript object or array, where these names are taken already.
_RESERVED_ID = re.compile(r"map|constructor|length|filter|push|join|keys|values|toString|valueOf|__\w+__|")
# A line stops short of its end to leave room for the arrowhead.
_EDGE_SLACK = 30

Item = tuple[str, ...]
_LAST_REVIEW: dict[tuple[bytes, bytes, bool], Review] = {}


def review_svg(svg: bytes, manifest: Manifest, *, structure_only: bool = False, again: bool = False) -> Review:
    """With `structure_only`, the checks that compare the positions of cells with one another are skipped.

    `again` says that the Forge has reviewed this already. If that was this process's last review, it is not repeated.
    """
    subject = sha256(svg).digest(), sha256(manifest.model_dump_json().encode()).digest(), structure_only
    if not (again and (review := _LAST_REVIEW.pop(subject, None))):
        review = _review(svg, manifest, structure_only)
        _LAST_REVIEW.clear()
        _LAST_REVIEW[subject] = review
    return review.model_copy(deep=True)


def _review(svg: bytes, manifest: Manifest, structure_only: bool) -> Review:
    faults = list(broken_references(manifest))
    try:
        artifact = read_artifact(svg)
    except Unreadable as error:
        return verdict([*faults, Fault("compatibility", "The file cannot be opened", [str(error)], 1, 25)], present=0)
    required, drawn = _required(manifest), _drawn(artifact)
    missing = list((required - drawn).elements())
    invented = [item for item in (drawn - required).elements() if item[0] == "edge"]
    labelled = [
        cell for cell in (*artifact.cells.values(), *artifact.end_labels, *artifact.rows) if wording(cell.label)
    ]
    hidden = [quoted(c.label) for c in labelled if not c.shown or wording(c.shown.words) != wording(c.label)]
    faults += [
        Fault("completeness", "Missing from the drawing", [_named(m) for m in missing], required.total(), BLOCKING),
        Fault("completeness", "Drawn but not in the manifest", [_named(i) for i in invented], drawn.total(), BLOCKING),
        Fault("completeness", "Labels are not in the picture", hidden, len(labelled), BLOCKING),
        *_disorder(artifact, manifest),
        *_compatibility_faults(artifact),
        *legibility_faults(artifact, structure_only=structure_only),
        *layout_faults(artifact, structure_only=structure_only),
    ]
    return verdict(faults, present=1 - len(missing) / required.total() if required else 0)


def _named(item: Item) -> str:
    kind, *labels = item
    if kind == "edge":
        return f"the edge from {quoted(labels[0])} to {quoted(labels[1])}"
    return " in ".join(map(quoted, labels))


def _required(manifest: Manifest) -> Counter[Item]:
    """Cells are matched by their words, so that the review does not depend on how ids are made."""
    groups = {group.id: wording(group.label) for group in manifest.groups}
    names = groups | {node.id: wording(node.label) for node in manifest.nodes}
    # A concurrent region may be only a line, and then its members belong to its state.
    regions = {group.id: group.parent for group in manifest.groups if group.kind == "region" and not group.label}
    parts = [(n.label, n.group) for n in manifest.nodes]
    parts += [(g.label, g.parent) for g in manifest.groups if g.id not in regions]
    parts = [(label, regions.get(home or "", home)) for label, home in parts]
    items: list[Item] = [("box", wording(label)) for label, _ in parts]
    items += [("member", wording(label), groups[home]) for label, home in parts if home in groups]
    items += [
        ("edge", names[edge.source], names[edge.target], wording(edge.label))
        if edge.line != "invisible" or manifest.type == "sequence"
        else ("spacer", wording(edge.label))
        for edge in manifest.edges
        if edge.source in names and edge.target in names
    ]
    if manifest.type == "graph":
        ends = (wording(label) for edge in manifest.edges for label in (edge.source_label, edge.target_label))
        items += [("end", label) for label in ends if label]
        rows = ((node, "".join(row.columns.values())) for node in manifest.nodes for row in node.rows)
        items += [("row", wording(text), names[node.id]) for node, text in rows]
    captions = [manifest.title]
    for step in all_steps(manifest.steps if manifest.type == "sequence" else []):
        if isinstance(step, Note):
            captions.append(step.text)
        elif isinstance(step, Frame):
            captions += [] if step.operator == "rect" else [step.operator]
            captions += [f"[{section.label}]" for section in step.sections if wording(section.label)]
    return Counter(items + [("box", wording(caption)) for caption in captions if wording(caption)])


def _drawn(artifact: Artifact) -> Counter[Item]:
    items: list[Item] = [("end", wording(cell.label)) for cell in artifact.end_labels]
    items += [("row", wording(row.label), wording(artifact.cells[row.parent or ""].label)) for row in artifact.rows]
    for cell in artifact.vertices:
        items.append(("box", wording(cell.label)))
        if parent := artifact.cells.get(cell.parent or ""):
            items.append(("member", wording(cell.label), wording(parent.label)))
            if not parent.label and (outer := artifact.cells.get(parent.parent or "")):
                items.append(("member", wording(cell.label), wording(outer.label)))
    for edge in artifact.edges:
        source, target = (artifact.owner(end) for end in edge.ends or ())
        if edge.is_spacer:
            items.append(("spacer", wording(edge.label)))
        elif source and target:
            items.append(("edge", wording(source.label), wording(target.label), wording(edge.label)))
    return Counter(items)


def _disorder(artifact: Artifact, manifest: Manifest) -> Iterator[Fault]:
    if manifest.type != "sequence":
        return
    placed = [step.edge for step in all_steps(manifest.steps) if isinstance(step, Message)]
    order = dict.fromkeys([*placed, *range(len(manifest.edges))])
    labels = [manifest.edges[index].label for index in order if 0 <= index < len(manifest.edges)]
    messages = sorted((edge for edge in artifact.edges if edge.route), key=lambda edge: edge.route[0][1])
    if len(messages) == len(labels):
        moved = [quoted(a) for a, b in zip(labels, messages, strict=True) if wording(a) != wording(b.label)]
        yield Fault("completeness", "Messages are out of order", moved, len(labels), BLOCKING)


def _pictured_in_place(cell: Cell) -> bool:
    places = cell.shown.places if cell.shown else []
    if cell.ends is None:
        return bool(places) and math.dist(places[0], cell.box[:2]) <= 1
    ends = cell.route[:1] + cell.route[-1:]
    return bool(places) and all(math.dist(a, b) <= _EDGE_SLACK for a, b in zip(places, ends, strict=False))


def _compatibility_faults(artifact: Artifact) -> Iterator[Fault]:
    cells = list(artifact.cells.values())
    unusable = artifact.repeated_ids + [cell.id for cell in cells if _RESERVED_ID.fullmatch(cell.id)]
    known = artifact.layers | artifact.cells.keys()
    checks = {
        "Ids are repeated or reserved, which stops draw.io loading": [quoted(cell_id) for cell_id in unusable],
        "Cells have an unknown parent": [c.name for c in cells if c.parent not in known],
        "Edges are not attached at both ends": [c.name for c in artifact.edges if not c.route],
        "Boxes have no size": [c.name for c in artifact.vertices if min(c.box[2:]) <= 0],
        "The picture and the model disagree on": [c.name for c in cells + artifact.rows if not _pictured_in_place(c)],
        "The picture is not plain, self-contained SVG": artifact.foreign,
    }
    for what, cases in checks.items():
        yield Fault("compatibility", what, cases, len(cells), BLOCKING)
