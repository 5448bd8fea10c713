"""Manifests for the tests of drawing and review."""

import base64
import io
import random
from itertools import cycle, pairwise
from pathlib import Path
from typing import get_args

from PIL import Image

from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.manifests.manifest import (
    Activation,
    Arrow,
    Edge,
    Frame,
    Group,
    Lifetime,
    Line,
    Manifest,
    Message,
    Node,
    Note,
    Section,
    Shape,
    Style,
)
from workyard.workers.kinds.diagram.readers import read
from workyard.workers.kinds.diagram.review.artifact import read_artifact


def graph(links, groups=None, **fields):
    """`links` is like "a>b b>c:label d", and `groups` maps a group's name to its members, nodes or groups."""
    groups = {name: members.split() for name, members in (groups or {}).items()}
    homes = {member: name for name, members in groups.items() for member in members}
    names, edges = [], []
    for link in links.split():
        ends, _, label = link.partition(":")
        names += ends.split(">")
        edges += [Edge(source=source, target=target, label=label) for source, target in pairwise(ends.split(">"))]
    return Manifest(
        nodes=[Node(id=n, label=n, group=homes.get(n)) for n in dict.fromkeys([*names, *homes]) if n not in groups],
        groups=[Group(id=name, label=name, parent=homes.get(name)) for name in groups],
        edges=edges,
        **fields,
    )


def drawn(manifest, attempt=0):
    return read_artifact(draw(manifest, attempt=attempt).svg)


def cell(artifact, label):
    (found,) = (cell for cell in artifact.cells.values() if cell.label == label)
    return found


def photo(width=40, height=60):
    file = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def shop(**fields):
    return graph(
        "Browser>Gateway:HTTPS Gateway>Orders Gateway>Catalog Orders>Ledger:SQL Catalog>Ledger Orders>Mailer:async "
        "Mailer>Browser Orders>Orders:retry Monitor>Services",
        {"Cloud": "Gateway Services Ledger", "Services": "Orders Catalog"},
        **fields,
    )


def every_shape(direction="TB"):
    shapes = get_args(Shape)
    nodes = [Node(id=shape, label=shape.replace("_", "\n"), shape=shape) for shape in shapes]
    nodes[shapes.index("photo")].image = photo()
    nodes[shapes.index("record")].label = "id\nname\ncreated"
    looks = zip(cycle(get_args(Line)), cycle(get_args(Arrow)), cycle(reversed(get_args(Arrow))))
    edges = [
        Edge(source=shapes[(index - 1) // 2], target=shapes[index], line=line, head=head, tail=tail)
        for index, (line, head, tail) in zip(range(1, len(shapes)), looks, strict=False)
    ]
    return Manifest(title="Every shape", direction=direction, nodes=nodes, edges=edges)


def checkout():
    said = [
        ("user", "shop", "Pay for the basket"),
        ("shop", "shop", "Check the stock"),
        ("shop", "job", "Start"),
        ("job", "db", "INSERT payment"),
        ("db", "job", "ok"),
        ("job", "shop", "Paid"),
        ("shop", "user", "Receipt"),
        ("shop", "user", "Sorry"),
    ]
    answer = [Section(label="paid", steps=[Message(edge=6)]), Section(label="refused", steps=[Message(edge=7)])]
    storing = [
        Message(edge=3),
        Note(text="In one transaction", side="over", participants=["job", "db"]),
        Message(edge=4),
    ]
    return Manifest(
        type="sequence",
        title="Checkout",
        groups=[Group(id="back", label="Back end")],
        nodes=[
            Node(id="user", label="Customer", shape="person"),
            Node(id="shop", label="Shop", group="back"),
            Node(id="job", label="Payment job", group="back"),
            Node(id="db", label="Ledger", shape="database"),
        ],
        edges=[Edge(source=source, target=target, label=label) for source, target, label in said],
        steps=[
            Message(edge=0),
            Activation(type="activate", participant="shop"),
            Message(edge=1),
            Lifetime(type="create", participant="job"),
            Message(edge=2),
            Frame(operator="rect", sections=[Section(steps=storing)], style=Style(fill="#ffeecc")),
            Lifetime(type="destroy", participant="job"),
            Message(edge=5),
            Frame(operator="alt", sections=answer),
            Activation(type="deactivate", participant="shop"),
        ],
    )


def tangle(nodes, edges, *, groups=0, reach=None, seed=1):
    """A random connected graph. With `reach`, an edge joins only nodes whose numbers are that close."""
    chance = random.Random(seed)
    pairs = [(chance.randrange(max(0, index - (reach or index)), index), index) for index in range(1, nodes)]
    while len(pairs) < edges:
        source = chance.randrange(nodes)
        pairs.append((source, min(nodes - 1, source + chance.randint(1, reach)) if reach else chance.randrange(nodes)))
    homes = [f"g{index * groups // nodes}" if groups else None for index in range(nodes)]
    return Manifest(
        nodes=[Node(id=f"n{index}", label=f"Service {index}", group=home) for index, home in enumerate(homes)],
        groups=[Group(id=f"g{index}", label=f"Team {index}") for index in range(groups)],
        edges=[Edge(source=f"n{source}", target=f"n{target}") for source, target in pairs],
    )


def bordered(**fields):
    """As DOT's `lhead` and `ltail` give it: the first edge ends at Back's border, and the second starts at Front's."""
    manifest = graph("user>db:in web>api:call cdn>web api>db", {"Front": "cdn web", "Back": "api db"}, **fields)
    manifest.edges[0].target_border = manifest.edges[1].target_border = "Back"
    manifest.edges[1].source_border = "Front"
    return manifest


def example(name):
    return read((Path(__file__).parents[5] / "examples" / f"{name}.mmd").read_text()).manifest
