"""Attached images: decoded within limits, hashed by their pixels, and encoded again for a model or a card."""

import io
import re
import struct
from typing import TYPE_CHECKING

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.inputs.hashing import digest
from workyard.workers.kinds.diagram.readers.files import decode
from workyard.workers.kinds.diagram.readers.origin import Origin

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 4096
_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "BMP": rb"BM....\0\0\0\0",
    "TIFF": rb"II\*\0|MM\0\*",
    "HEIC": rb"....ftyp(?:hei|hev|mif1)",
    "AVIF": rb"....ftypavi",
}
_SUPPORTED = ("PNG", "JPEG", "GIF", "WEBP", "BMP")


def image_format(data: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, data, re.S)), None)


def embedded_model(image: bytes, name: str) -> str | None:
    """The draw.io model in a `.drawio.png`."""
    try:
        return decode(image, source=name) if image_format(image) == "PNG" else None
    except InvalidInput as error:
        if error.code == "UNSUPPORTED_INPUT_TYPE":
            return None
        raise


def open_image(data: bytes, origin: Origin, megapixels: float) -> "Image":
    """The picture as a person sees it: upright, on white, and at most 4,096 pixels long."""
    from PIL import Image, ImageOps

    name = image_format(data)
    if name not in _SUPPORTED:
        raise origin.unsupported(f"{name} images are not supported. Use PNG, JPEG, WebP, GIF or BMP.")
    try:
        # `Image.open` would warn or raise by Pillow's own pixel limit before ours is asked.
        Image.init()
        image: Image.Image = Image.OPEN[name][0](io.BytesIO(data), "")
        width, height = image.size
        if width * height <= megapixels * 1e6:
            return _flattened(ImageOps.exif_transpose(image))
    except (OSError, SyntaxError, ValueError, EOFError, struct.error, Image.DecompressionBombError):
        raise origin.unsupported(f"this {name} image is damaged, and cannot be read.") from None
    limit = f"{megapixels:g} megapixels (WORKYARD_MAX_ATTACHMENT_MEGAPIXELS)"
    raise origin.too_large(f"the image is {width:,} by {height:,} pixels, over the limit of {limit}.")


def pixel_hash(image: "Image") -> str:
    return digest(f"{image.width}x{image.height}|".encode() + image.tobytes())


def scaled(image: "Image", longest: int) -> "Image":
    """A copy with no metadata, so that a photo's place and camera go no further."""
    smaller = image.copy()
    smaller.thumbnail((longest, longest))
    smaller.info = {}
    return smaller


def as_jpeg(image: "Image", longest: int) -> bytes:
    file = io.BytesIO()
    scaled(image, longest).save(file, "JPEG", quality=88, subsampling=0)
    return file.getvalue()


def _flattened(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith("I"):  # 16 bits a pixel, which converting would clip to white
        image = image.point(lambda value: value / 256)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return scaled(image.convert("RGB"), LONGEST_SIDE)
