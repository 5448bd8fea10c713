"""The scene of a graph: measure everything, have it arranged, and bring each edge up to the outline of its shape."""

import math
from dataclasses import replace

from workyard.workers.kinds.diagram.forge.end_labels import add_end_labels
from workyard.workers.kinds.diagram.forge.figures import node_figure
from workyard.workers.kinds.diagram.forge.layout.arrangement import Arrangement
from workyard.workers.kinds.diagram.forge.layout.hierarchy import Hierarchy
from workyard.workers.kinds.diagram.forge.layout.problem import Item
from workyard.workers.kinds.diagram.forge.layout.routes import title_places
from workyard.workers.kinds.diagram.forge.palette import GROUP_TONES, PAGE, paint
from workyard.workers.kinds.diagram.forge.regions import divide_regions
from workyard.workers.kinds.diagram.forge.scene import EDGE_FONT, GROUP_FONT, Connector, Figure, Scene, edge_paint
from workyard.workers.kinds.diagram.forge.shapes import FORMS, PANEL, meeting_point
from workyard.workers.kinds.diagram.forge.tables import placed_rows
from workyard.workers.kinds.diagram.forge.text import typeset
from workyard.workers.kinds.diagram.forge.variants import Variant
from workyard.workers.kinds.diagram.manifests.manifest import Manifest
from workyard.workers.kinds.diagram.review.geometry import Box, Nearby, Point, toward

_CONTAINER = "container=1;collapsible=0"


def group_figures(tree: Hierarchy, variant: Variant) -> tuple[dict[str, Figure], dict[str | None, str]]:
    """The groups, outermost first and not yet placed, and the color that is seen inside each."""
    figures: dict[str, Figure] = {}
    backdrops: dict[str | None, str] = {None: PAGE}
    for key in tree.descendants(None):
        if group := tree.groups.get(key):
            parent = tree.parents[key]
            colors = paint(group.style, GROUP_TONES[backdrops[parent] == GROUP_TONES[0][0]], backdrops[parent])
            if group.kind == "region":
                colors = replace(colors, fill="none", dashes=(6, 4))
            title = typeset(group.label, GROUP_FONT, variant.wrap * 1.1, group.style, bold=True)
            figures[key] = Figure(key, parent, Box(0, 0, 0, 0), PANEL, colors, title, align="left", style=_CONTAINER)
            backdrops[key] = colors.over(backdrops[parent])
    return figures, backdrops


def graph_scene(manifest: Manifest, variant: Variant) -> Scene:
    tree = Hierarchy(manifest, variant.order)
    figures, backdrops = group_figures(tree, variant)
    for key, node in tree.nodes.items():
        figures[key] = node_figure(key, node, tree.parents[key], variant.wrap, backdrops[tree.parents[key]])
    labels = {tie.key: typeset(tie.edge.label, EDGE_FONT, variant.wrap * 0.7, tie.edge.style) for tie in tree.ties}
    titles = {key: figures[key].text.padded(0, 0) for key in tree.groups}
    texts = titles | {key: text.padded(4, 1) if text else (0, 0) for key, text in labels.items()}
    _match_neighbours(tree, figures)
    items = {key: _item(figures[key]) for key in tree.nodes}
    placement = Arrangement(tree, variant, items, texts).arrange(manifest.direction)
    for key, figure in figures.items():
        figure.box = placement.boxes[key]
    for key, place in title_places(placement, titles).items():
        figures[key].text_at = place
    scene = Scene(list(figures.values()))
    panels = Nearby((figure.box, key) for key, figure in figures.items() if key in tree.groups)
    for tie in tree.ties:
        route, (source, target) = placement.routes[tie.key], tie.ends
        route[0] = _on_outline(figures[source], route[1], route[0])
        route[-1] = _on_outline(figures[target], route[-2], route[-1])
        center = placement.labels[tie.key].center if tie.key in placement.labels else route[0]
        behind = [key for _, key in panels.overlapping(Box(*center, 0, 0))]
        crossed = [backdrops[key] for key in (tie.home, tree.parents[source], tree.parents[target])]
        colors = edge_paint(tie.edge, backdrops[behind[-1] if behind else None], crossed)
        parent = tree.parents[tie.home] if tie.home and tie.home in tie.ends else tie.home
        arrows = tie.edge.head, tie.edge.tail
        # A route may stop at a group's border, but its cell stays attached to the node that the author named.
        owners = tree.keys[tie.edge.source], tree.keys[tie.edge.target]
        connector = Connector(tie.key, parent, *owners, route, *arrows, colors, labels[tie.key], center)
        # These two are no connections of the author's, and would pass for one if both their ends were attached.
        if tie.edge.line == "invisible":
            connector.attached = False, False
        elif tie.edge.line == "anchor":
            from_note = figures[owners[0]].form is FORMS["note"]
            connector.attached, connector.parent = (not from_note, from_note), owners[not from_note]
        scene.connectors.append(connector)
    divide_regions(scene, tree, figures)
    add_end_labels(scene, [tie.edge for tie in tree.ties])
    scene.figures += [row for figure in figures.values() for row in placed_rows(figure)]
    return scene


def _item(figure: Figure) -> Item:
    size, form = figure.box[2:], figure.form
    return Item(figure.id, None, size, size, form.reach, pointed=form is FORMS["decision"], bar=form is FORMS["bar"])


def _match_neighbours(tree: Hierarchy, figures: dict[str, Figure]) -> None:
    """Boxes of nearly the same width look like a mistake, so those in one group take the width of the widest."""
    for members in tree.children.values():
        boxes = [figures[key] for key in members if key in tree.nodes and tree.nodes[key].shape in ("box", "rounded")]
        width = math.inf
        for figure in sorted(boxes, key=lambda figure: -figure.box.width):
            if figure.box.width < 0.72 * width:
                width = figure.box.width
            figure.box = figure.box._replace(width=width)


def _on_outline(figure: Figure, before: Point, end: Point) -> Point:
    """Carry a route's end on from the figure's box to its shape."""
    if figure.form is PANEL or figure.form is FORMS["box"] or figure.head:
        return end
    beyond = toward(end, before, -max(figure.box[2:]))
    return meeting_point(figure.form, figure.box, before, beyond) or end
