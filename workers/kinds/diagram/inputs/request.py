"""The input of a diagram job."""

from pydantic import BaseModel, Field


class Attachment(BaseModel):
    name: str = Field(max_length=255)
    data: str = Field(description="The file's bytes, in base64.")


class DiagramRequest(BaseModel):
    """Draw an editable .drawio.svg from Mermaid, DOT, draw.io, arrows, steps, prose or an image."""

    text: str = Field(default="", description="What to draw. With a portrait, its caption.")
    attachments: list[Attachment] = Field(default=[], description="Images, or a file that holds a diagram.")
    name: str | None = Field(default=None, max_length=255, description="The file's name. Default: from the title.")
    save_manifest: bool = Field(default=False, description="Also deliver the manifest, as Markdown.")
    reusable: bool = Field(default=False, description="The diagram will be drawn again, so deliver its manifest.")
    fresh: bool = Field(default=False, description="Draw again even if an equal job is running or kept.")
