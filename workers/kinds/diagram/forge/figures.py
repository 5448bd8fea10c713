"""A node as a figure: its text wrapped, its box sized to the text, and its colors."""

import base64
import io

from workyard.workers.kinds.diagram.forge.palette import BLUE, SHAPE_TONES, paint
from workyard.workers.kinds.diagram.forge.scene import NODE_FONT, Figure
from workyard.workers.kinds.diagram.forge.shapes import FORMS, size_for
from workyard.workers.kinds.diagram.forge.tables import table_figure
from workyard.workers.kinds.diagram.forge.text import typeset
from workyard.workers.kinds.diagram.manifests.manifest import Node
from workyard.workers.kinds.diagram.review.geometry import Box, Size

_PHOTO_SIDE = 280
# Where draw.io's label shape puts its image.
_PHOTO_MARGIN = 7


def node_figure(key: str, node: Node, parent: str | None, wrap: float, backdrop: str) -> Figure:
    """Its box is at the origin."""
    if node.rows or node.shape == "table":
        return table_figure(key, node, parent, wrap, backdrop)
    # The marks of a state diagram have no room for words.
    form = FORMS["rounded" if node.label and node.shape in ("start", "end", "bar") else node.shape]
    text = typeset(node.label, NODE_FONT, wrap * form.wrap, node.style)
    colors = paint(node.style, SHAPE_TONES.get(node.shape, BLUE), backdrop)
    figure = Figure(key, parent, Box(0, 0, 0, 0), form, colors, text, fields=node.shape == "record")
    figure.box = Box(0, 0, *size_for(form, *figure.text_box[2:]))
    if node.shape == "photo" and node.image:
        photo_width, photo_height = _photo_size(node.image)
        width = max(photo_width + 2 * _PHOTO_MARGIN, text.width + 24)
        under = photo_height + 2 * _PHOTO_MARGIN
        figure.box = Box(0, 0, width, under + (text.padded(0, 6)[1] if text else 0))
        figure.image = node.image
        figure.image_box = Box((width - photo_width) / 2, _PHOTO_MARGIN, photo_width, photo_height)
        figure.text_at = (width - text.width) / 2, under + 2
    return figure


def _photo_size(address: str) -> Size:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])), formats=("PNG", "JPEG")) as image:
            width, height = image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        width = height = 1
    scale = _PHOTO_SIDE / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))
