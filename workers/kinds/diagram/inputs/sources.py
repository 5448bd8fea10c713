"""A request opened up: its text and attachments, their hashes, and what the rules can read in them."""

import base64
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram import readers
from workyard.workers.kinds.diagram.inputs import hashing
from workyard.workers.kinds.diagram.inputs.images import embedded_model, image_format, open_image, pixel_hash
from workyard.workers.kinds.diagram.inputs.request import Attachment, DiagramRequest
from workyard.workers.kinds.diagram.manifests import templates
from workyard.workers.kinds.diagram.manifests.manifest import Manifest
from workyard.workers.kinds.diagram.readers.origin import Origin, excerpt
from workyard.workers.kinds.diagram.readers.reading import Limits, Reading
from workyard.workers.kinds.diagram.settings import DiagramSettings

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_TITLE = 100


@dataclass(frozen=True)
class File:
    """An attachment. A `.drawio.png` has both an image and a text."""

    name: str
    size: int
    hash: str
    image: "Image | None"
    text: str | None


class Sources:
    """Raises `InvalidInput` for whatever cannot be drawn."""

    def __init__(self, request: DiagramRequest, settings: DiagramSettings, megapixels: float) -> None:
        self.text = request.text
        self.limits = Limits(settings.max_nodes, settings.max_edges, settings.max_depth)
        self.files = [_open(attachment, megapixels) for attachment in request.attachments]
        self.documents = [file for file in self.files if file.text is not None]
        self.pictures = [] if self.documents else self.files
        """The images that are to be looked at, as no attachment holds a diagram that can be read."""
        if not self.files and not self.text.strip():
            raise InvalidInput("There is nothing to draw. Give a text or an attachment.")

    @cached_property
    def input_hash(self) -> str:
        return hashing.input_hash(self.text, [file.hash for file in self.files])

    @property
    def identity(self) -> str:
        """The input's hash, and one for each embedded model, which equal pixels say nothing about."""
        return ":".join([self.input_hash, *(hashing.digest(file.text or "") for file in self.documents)])

    @cached_property
    def reading(self) -> Reading:
        if self.pictures:
            return Reading(Manifest(), "image", wants_model=True)
        if not self.documents:
            return templates.fill(self.text, readers.read(self.text, limits=self.limits))
        first = self.documents[0]
        reading = readers.read(first.text or "", source=first.name, limits=self.limits)
        reading.unread += [f"{file.name} (only {first.name} was read)" for file in self.files if file is not first]
        self._take_title(reading)
        return reading

    @property
    def prose(self) -> str:
        return self.documents[0].text or "" if self.documents else self.text

    def _take_title(self, reading: Reading) -> None:
        """Beside an attached diagram, a text can only be its title."""
        text = self.text.strip()
        if not text:
            return
        if len(text) <= _LONGEST_TITLE and "\n" not in text and not readers.read(text).manifest.edges:
            reading.manifest.title = text
            reading.notes.append("The attached diagram is drawn as it is, with the text as its title.")
        else:
            reading.unread.append(f'"{excerpt(text, 300)}" (only {self.documents[0].name} was read)')


def _open(attachment: Attachment, megapixels: float) -> File:
    data, name = base64.b64decode(attachment.data), excerpt(attachment.name) or "The attachment"
    if image_format(data) is None:
        text = readers.decode(data, source=name)
        return File(name, len(data), hashing.text_hash(text), None, text)
    image = open_image(data, Origin(name), megapixels)
    return File(name, len(data), pixel_hash(image), image, embedded_model(data, name))
