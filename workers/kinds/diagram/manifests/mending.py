"""Repairs a manifest by rule. It only adds and reconnects, so nothing that was there is lost."""

from workyard.workers.kinds.diagram.manifests.manifest import Group, Manifest, Message, Node
from workyard.workers.kinds.diagram.review.manifest_review import all_steps, counterparts, groups_within_themselves


def mend(manifest: Manifest, requested: Manifest) -> Manifest:
    mended = manifest.model_copy(deep=True)
    _make_ids_unique(mended)
    _define_what_is_named(mended)
    _add_what_was_requested(mended, requested)
    looped = groups_within_themselves(mended)
    for group in mended.groups:
        group.parent = None if group.id in looped else group.parent
    if mended.type == "sequence":
        placed = {step.edge for step in all_steps(mended.steps) if isinstance(step, Message)}
        mended.steps += [Message(edge=number) for number in range(len(mended.edges)) if number not in placed]
    return mended


def _parts(manifest: Manifest) -> list[Node | Group]:
    return [*manifest.groups, *manifest.nodes]


def _free_id(wanted: str, taken: set[str]) -> str:
    while wanted in taken:
        wanted += "'"
    taken.add(wanted)
    return wanted


def _make_ids_unique(manifest: Manifest) -> None:
    taken: set[str] = set()
    for part in _parts(manifest):
        part.id = _free_id(part.id, taken)


def _define_what_is_named(manifest: Manifest) -> None:
    taken, groups = {part.id for part in _parts(manifest)}, {group.id for group in manifest.groups}
    homes = dict.fromkeys([node.group for node in manifest.nodes] + [group.parent for group in manifest.groups])
    added: dict[str | None, str] = {}
    for home in homes:
        if home is not None and home not in groups:
            added[home] = _free_id(home, taken)
            manifest.groups.append(Group(id=added[home], label=home))
    for node in manifest.nodes:
        node.group = added.get(node.group, node.group)
    for group in manifest.groups:
        group.parent = added.get(group.parent, group.parent)
    ends = dict.fromkeys(end for edge in manifest.edges for end in (edge.source, edge.target))
    manifest.nodes += [Node(id=end, label=end) for end in ends if end not in taken]


def _add_what_was_requested(manifest: Manifest, requested: Manifest) -> None:
    ids, taken = counterparts(manifest, requested), {part.id for part in _parts(manifest)}
    absent = [part for part in _parts(requested) if part.id not in ids]
    ids |= {part.id: _free_id(part.id, taken) for part in absent}
    for part in absent:
        if isinstance(part, Group):
            manifest.groups.append(part.model_copy(update={"id": ids[part.id], "parent": ids.get(part.parent or "")}))
        else:
            manifest.nodes.append(part.model_copy(update={"id": ids[part.id], "group": None}))
    groups = {group.id for group in manifest.groups}
    homes = {ids[node.id]: home for node in requested.nodes if (home := ids.get(node.group or "")) in groups}
    for node in manifest.nodes:
        node.group = homes.get(node.id, node.group)
    linked = {(edge.source, edge.target) for edge in manifest.edges}
    for edge in requested.edges:
        source, target = ids.get(edge.source), ids.get(edge.target)
        if source and target and (source, target) not in linked:
            manifest.edges.append(edge.model_copy(update={"source": source, "target": target}))
