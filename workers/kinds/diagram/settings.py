"""The diagram kind's settings, read from `WORKYARD_DIAGRAM_*`. Times are seconds."""

from typing import Annotated

from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from workyard.schemas.settings import read_environment

Seconds = Annotated[float, Field(gt=0)]


class DiagramSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WORKYARD_DIAGRAM_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    analyzing_timeout: Seconds = 30
    manifest_creating_timeout: Seconds = 10 * 60
    manifest_reviewing_timeout: Seconds = 2 * 60
    svg_generating_timeout: Seconds = 15 * 60
    svg_reviewing_timeout: Seconds = 2 * 60
    job_timeout: Seconds = 45 * 60
    keep_analysis: Seconds = 24 * 60 * 60

    fast_path: bool = True
    portrait_face_share: float = Field(default=0.5, ge=0, le=1)
    max_nodes: PositiveInt = 1000
    max_edges: PositiveInt = 3000
    max_depth: int = Field(default=20, ge=1, le=50)


def load_diagram_settings() -> DiagramSettings:
    return read_environment(DiagramSettings)
