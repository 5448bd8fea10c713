"""The review of a manifest, which may have come from a model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from workyard.workers.kinds.diagram.manifests.manifest import Activation, Frame, Lifetime, Manifest, Message, Note, Step
from workyard.workers.kinds.diagram.review.lettering import printable, wording
from workyard.workers.kinds.diagram.review.verdict import BLOCKING, Category, Fault, Review, quoted, verdict

_WORDLESS = ("point", "photo", "start", "end", "bar")


def review_manifest(manifest: Manifest, requested: Manifest | None) -> Review:
    """`requested` is what the rules found in the request. Whatever is in it counts as the author's own choice."""
    faults = list(broken_references(manifest))
    present = 1.0 if manifest.nodes or manifest.groups else 0.0
    if requested is not None:
        omissions = _omissions(manifest, requested)
        faults += omissions
        present *= 1 - sum(len(fault.cases) for fault in omissions) / max(1, sum(fault.among for fault in omissions))
    excused = {(fault.what, case) for fault in _untidiness(requested) for case in fault.cases} if requested else set()
    for fault in _untidiness(manifest):
        faults.append(fault._replace(cases=[case for case in fault.cases if (fault.what, case) not in excused]))
    return verdict(faults, present=present)


def _fault(category: Category, what: str, cases: Sequence[str], among: int, least: float, most: float = 25) -> Fault:
    return Fault(category, what, cases, among, least, most, "manifest_gateway")


def all_steps(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Frame):
            for section in step.sections:
                yield from all_steps(section.steps)


def groups_within_themselves(manifest: Manifest) -> list[str]:
    parents = {group.id: group.parent for group in reversed(manifest.groups)}
    reached_from: dict[str, str] = {}
    looped = []
    for start in parents:
        current: str | None = start
        while current in parents and current not in reached_from:
            reached_from[current] = start
            current = parents[current]
        if current is not None and reached_from.get(current) == start:
            looped.append(current)
    return looped


def broken_references(manifest: Manifest) -> Iterator[Fault]:
    """The faults that no drawing can make good."""
    nodes, groups = {node.id for node in manifest.nodes}, {group.id for group in manifest.groups}
    ids = Counter([node.id for node in manifest.nodes] + [group.id for group in manifest.groups])
    ends = nodes if manifest.type == "sequence" else nodes | groups
    dangling = [quoted(end) for edge in manifest.edges for end in (edge.source, edge.target) if end not in ends]
    homes = [node.group for node in manifest.nodes] + [group.parent for group in manifest.groups]
    homeless = [quoted(home) for home in homes if home is not None and home not in groups]
    repeated = [quoted(name) for name, count in ids.items() if count > 1]
    looped = [quoted(group) for group in groups_within_themselves(manifest)]
    blank = [quoted(node.id) for node in manifest.nodes if node.shape == "photo" and not node.image]
    yield _fault("completeness", "The manifest is empty", [] if ids else ["it has no node"], 1, 25)
    yield _fault("completeness", "Edges end at ids that are not defined", dangling, len(manifest.edges), BLOCKING)
    yield _fault("legibility", "Groups are named but not defined", homeless, len(homes), BLOCKING)
    yield _fault("compatibility", "Ids are used more than once", repeated, len(ids), BLOCKING)
    yield _fault("compatibility", "Groups lie inside themselves", looped, len(groups), BLOCKING)
    yield _fault("layout", "Photos have no image", blank, len(nodes), BLOCKING)
    if manifest.type == "sequence":
        yield _fault("layout", "The timeline is broken", list(_stray_steps(manifest)), len(manifest.edges), BLOCKING)


def _stray_steps(manifest: Manifest) -> Iterator[str]:
    participants, placed = {node.id for node in manifest.nodes}, set()
    for step in all_steps(manifest.steps):
        named = []
        match step:
            case Message(edge=edge):
                if edge in placed or not 0 <= edge < len(manifest.edges):
                    yield f"edge {edge} is placed twice or does not exist"
                placed.add(edge)
            case Note():
                named = step.participants
            case Activation() | Lifetime():
                named = [step.participant]
        yield from (f"{quoted(name)} is no participant" for name in named if name not in participants)


def _names(manifest: Manifest) -> dict[str, str]:
    return {group.id: group.label for group in manifest.groups} | {node.id: node.label for node in manifest.nodes}


def counterparts(manifest: Manifest, requested: Manifest) -> dict[str, str]:
    """For each requested id, the manifest's. A model may word a name more or less fully than the request did."""
    have, asked = _names(manifest), _names(requested)
    ids = {wording(label).casefold(): key for key, label in reversed(have.items())}
    found = {key: key if have.get(key) == label else ids.get(wording(label).casefold()) for key, label in asked.items()}
    spare = have.keys() - found.values()
    for key in [key for key, counterpart in found.items() if counterpart is None]:
        near = sorted(other for other in spare if _within(asked[key], have[other]) or _within(have[other], asked[key]))
        found[key] = min(near, key=lambda other: abs(len(have[other]) - len(asked[key])), default=None)
    return {key: counterpart for key, counterpart in found.items() if counterpart is not None}


def _within(name: str, longer: str) -> bool:
    """As whole words, where a script has them: "API" is within "the REST APIs", but "B" is not within "Browser"."""
    name, longer = (" ".join(label.casefold().split()) for label in (name, longer))
    return bool(name and name in longer and re.search(rf"(?<![a-z0-9]){re.escape(name)}s?(?![a-z0-9])", longer))


def _omissions(manifest: Manifest, requested: Manifest) -> list[Fault]:
    have = {key: wording(label).casefold() for key, label in _names(manifest).items()}
    asked, ids = _names(requested), counterparts(manifest, requested)
    found = {key: have[ids[key]] if key in ids else None for key in asked}
    links = {(have.get(edge.source), have.get(edge.target)) for edge in manifest.edges}
    parents = {group.id: group.parent for group in manifest.groups}
    within = set()
    for node in manifest.nodes:
        group, seen = node.group, set()
        while group in parents and group not in seen:
            within.add((have[node.id], have[group]))
            seen.add(group)
            group = parents[group]
    missing = [quoted(asked[key]) for key, name in found.items() if name is None]
    edges = [edge for edge in requested.edges if edge.source in asked and edge.target in asked]
    unlinked = [
        f"{quoted(asked[edge.source])} to {quoted(asked[edge.target])}"
        for edge in edges
        if (found[edge.source], found[edge.target]) not in links
    ]
    members = [(node, node.group) for node in requested.nodes if node.group in asked]
    strayed = [quoted(node.label) for node, group in members if (found[node.id], found[group]) not in within]
    return [
        _fault("completeness", "The request names these, but the manifest does not", missing, len(asked), BLOCKING),
        _fault("completeness", "Requested connections are missing", unlinked, len(edges), BLOCKING),
        _fault("legibility", "Nodes are not in the group that was asked for", strayed, len(members), BLOCKING),
    ]


def _untidiness(manifest: Manifest) -> Iterator[Fault]:
    """What is legal, but more often a model's slip than a choice. Together these never block."""
    nodes, edges, names = manifest.nodes, manifest.edges, _names(manifest)
    linked = {end for edge in edges for end in (edge.source, edge.target)}
    filled = {node.group for node in nodes} | {group.parent for group in manifest.groups} | linked
    alone = [quoted(node.label) for node in nodes if edges and node.id not in linked and node.group is None]
    nameless = [quoted(node.id) for node in nodes if not wording(node.label) and node.shape not in _WORDLESS]
    hollow = [quoted(group.label) for group in manifest.groups if group.id not in filled]
    wordy = [quoted(node.label) for node in nodes if len(node.label) > 300]
    garbled = [quoted(printable(label)) for label in names.values() if printable(label) != label]
    said = Counter((edge.source, edge.target, edge.label) for edge in edges if manifest.type == "graph")
    twice = [f"{quoted(names.get(a, a))} to {quoted(names.get(b, b))}" for (a, b, _), n in said.items() if n > 1]
    yield _fault("legibility", "Nodes are connected to nothing", alone, len(nodes), 1, 4)
    yield _fault("legibility", "Nodes have no label", nameless, len(nodes), 1, 4)
    yield _fault("layout", "Groups are empty", hollow, len(manifest.groups), 1, 2)
    yield _fault("layout", "Labels are too long for a box", wordy, len(nodes), 1, 2)
    yield _fault("layout", "Edges are repeated", twice, len(edges), 1, 2)
    yield _fault("compatibility", "Labels hold control characters", garbled, len(names), 1, 1)
