"""The manifest: a diagram as a typed graph, with no coordinates. Readers make one and the Forge draws it.

Labels are plain text, with "\\n" for a line break. Nodes and groups share one space of ids.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Direction = Literal["TB", "BT", "LR", "RL"]
Shape = Literal[
    "box",
    "rounded",
    "stadium",
    "subroutine",
    "database",
    "queue",
    "circle",
    "double_circle",
    "ellipse",
    "decision",
    "hexagon",
    "parallelogram",
    "parallelogram_alt",
    "trapezoid",
    "trapezoid_alt",
    "triangle",
    "flag",
    "document",
    "note",
    "folder",
    "person",
    "cloud",
    "text",
    "point",
    "record",
    "photo",
    "table",
    "start",
    "end",
    "bar",
]
Line = Literal["solid", "dashed", "dotted", "thick", "invisible", "anchor"]
CrowsFoot = Literal["one", "many", "exactly_one", "zero_or_one", "one_or_more", "zero_or_more"]
Arrow = Literal["none", "arrow", "open", "circle", "cross", "diamond", "hollow_diamond", "triangle", "ring", CrowsFoot]
RowKind = Literal["plain", "abstract", "static", "annotation", "divider"]
Color = Annotated[str, Field(pattern=r"^(#[0-9a-f]{6}|none)$")]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Style(Part):
    """What the author asked for. Anything unset comes from our palette."""

    fill: Color | None = None
    stroke: Color | None = None
    text: Color | None = None
    stroke_width: float | None = Field(default=None, ge=0, le=20)
    dashed: bool = False
    bold: bool = False
    italic: bool = False


class Row(Part):
    """A member of a class, a line about a state, or an attribute of an entity, which alone has the other columns."""

    type: str = ""
    text: str = ""
    key: str = ""
    comment: str = ""
    kind: RowKind = "plain"

    @property
    def columns(self) -> dict[str, str]:
        return {"type": self.type, "text": self.text, "key": self.key, "comment": self.comment}


class Node(Part):
    """A box, or in a sequence diagram a participant. Each line of a `record`'s label is one field.

    A `table` is a class or an entity. It lists its `rows` under its label, as does any other node that has some.
    """

    id: str
    label: str
    shape: Shape = "box"
    group: str | None = None
    style: Style = Style()
    image: str | None = Field(default=None, pattern=r"^data:image/(png|jpeg);base64,[A-Za-z0-9+/=]+$")
    # Left out when empty, so that during a deploy an older worker can still open every manifest that it can draw.
    rows: list[Row] = Field(default=[], exclude_if=lambda rows: not rows)


class Group(Part):
    """A `region` is one of the concurrent parts of a composite state."""

    id: str
    label: str
    parent: str | None = None
    direction: Direction | None = None
    style: Style = Style()
    kind: Literal["box", "region"] = Field(default="box", exclude_if=lambda kind: kind == "box")


class Edge(Part):
    """Either end is a node or a group.

    `source_border` and `target_border` name a group around that end. The edge still belongs to the node, but is drawn
    only as far as that group's border: DOT's `ltail` and `lhead`. An `invisible` edge only guides the layout,
    and an `anchor` ties a note to what it is about.
    `source_label` and `target_label` stand at its ends, as the "1" and "*" of a class diagram do.
    """

    source: str
    target: str
    label: str = ""
    line: Line = "solid"
    head: Arrow = "arrow"
    tail: Arrow = "none"
    style: Style = Style()
    source_border: str | None = None
    target_border: str | None = None
    source_label: str = ""
    target_label: str = ""


class Message(Part):
    """The place in time of `edges[edge]`."""

    type: Literal["message"] = "message"
    edge: int


class Note(Part):
    type: Literal["note"] = "note"
    text: str
    side: Literal["left", "right", "over"]
    participants: list[str]


class Activation(Part):
    """A bar begins or ends on a lifeline, at the height of the message before it."""

    type: Literal["activate", "deactivate"]
    participant: str


class Lifetime(Part):
    """A lifeline begins or ends at the next message."""

    type: Literal["create", "destroy"]
    participant: str


class Section(Part):
    label: str = ""
    steps: list["Step"] = []


class Frame(Part):
    """`alt`, `loop` and the like, with a section for each branch. A `rect` is only a tinted background."""

    type: Literal["frame"] = "frame"
    operator: Literal["alt", "opt", "loop", "par", "critical", "break", "rect"]
    sections: list[Section]
    style: Style = Style()


Step = Annotated[Message | Note | Activation | Lifetime | Frame, Field(discriminator="type")]


class Manifest(Part):
    """For a sequence diagram, `nodes` are the participants from left to right and `steps` is the timeline."""

    type: Literal["graph", "sequence"] = "graph"
    title: str = ""
    direction: Direction = "TB"
    nodes: list[Node] = []
    edges: list[Edge] = []
    groups: list[Group] = []
    steps: list[Step] = []
