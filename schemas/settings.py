"""Settings, read from `WORKYARD_*` variables. docs/reference/settings.md explains each. Times are seconds."""

import hashlib
import os
import socket
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from workyard.schemas.errors import ConfigurationError
from workyard.schemas.redis_url import checked_url

MB = 1024 * 1024
DAY = 24 * 60 * 60
SUPERVISOR_PID = "_WORKYARD_SUPERVISOR_PID"
"""Set for a process that `run` or `up` started, which stops if that parent dies."""


def _split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


def _split_slots(value: Any) -> Any:
    """ "gpu=0,1 disk=a" as a list for each group."""
    if not isinstance(value, str):
        return value
    slots: dict[str, list[str]] = {}
    for group, _, names in (part.partition("=") for part in value.split()):
        if not (group and all(names.split(","))):
            raise ValueError("it must be like gpu=0,1, with a space between groups")
        slots[group] = list(dict.fromkeys([*slots.get(group, ()), *names.split(",")]))
    return slots


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WORKYARD_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    redis_url: str | None = Field(default=None, repr=False)
    wait_for_replicas: int = Field(default=0, ge=0)
    namespace: str = Field(default="workyard", pattern=r"^[A-Za-z0-9_.-]{1,64}$")
    home: Path = Path(".workyard")
    app: str | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    lease: float = Field(default=5, ge=0.5)
    grace: float = Field(default=25, ge=0)
    cancel_grace: float = Field(default=5, ge=0)
    mcp_wait: float = Field(default=25, ge=0)
    mcp_answers: bool = False
    sync_threads: int = Field(default=32, ge=1)
    streak: float = Field(default=0.05, ge=0, le=1)
    max_crashes: PositiveInt = 3
    max_lost_workers: PositiveInt = 10
    max_retries: int = Field(default=3, ge=0)
    max_rollbacks: int = Field(default=2, ge=0)
    first_backoff: PositiveFloat = 1
    max_backoff: PositiveFloat = 30

    keep_completed: PositiveFloat = DAY
    keep_unsuccessful: PositiveFloat = 7 * DAY
    keep_idempotent: PositiveFloat = 7 * DAY
    keep_threads: PositiveFloat = 30 * DAY

    max_input_bytes: PositiveInt = MB
    max_state_bytes: PositiveInt = 4 * MB
    max_json_depth: int = Field(default=64, ge=1, le=180)
    max_journal_bytes: PositiveInt = 256 * MB
    max_signals: PositiveInt = 1000
    max_attachments: int = Field(default=5, ge=0)
    max_attachment_bytes: PositiveInt = 10 * MB
    max_attachment_megapixels: PositiveFloat = 50
    max_artifact_bytes: PositiveInt = 25 * MB
    artifact_url: str | None = Field(default=None, pattern=r"^(file:///|s3://|gs://)[^?#]*$")
    max_unfinished_jobs: PositiveInt = 500_000
    max_events: PositiveInt = 10_000
    max_checkpoints: int = Field(default=50, ge=2)
    max_children: PositiveInt = 10_000
    max_child_depth: PositiveInt = 10

    host: str = Field(default_factory=socket.gethostname, pattern=r"^[^\s/|]{1,255}$")
    slots: Annotated[dict[str, list[str]], NoDecode, BeforeValidator(_split_slots)] = {}
    reservation: PositiveFloat = 30
    hold_timeout: PositiveFloat = 15 * 60
    question_timeout: PositiveFloat = DAY
    question_timeout_holding: PositiveFloat = 15 * 60
    workspace: Path | None = None
    search_url: str | None = None

    model: str | None = None
    model_base_url: str | None = None
    model_api_key: SecretStr | None = None
    model_timeout: PositiveFloat = 300
    model_context_tokens: int = Field(default=16_000, ge=2000)

    trace_url: str | None = None

    api_tokens: CommaSeparated = Field(default=[], repr=False)
    callback_secret: SecretStr | None = None
    callback_hosts: CommaSeparated = []

    @field_validator("redis_url")
    @classmethod
    def _readable(cls, url: str | None) -> str | None:
        return url and checked_url(url)

    @field_validator("trace_url")
    @classmethod
    def _link_with_a_place_for_the_id(cls, url: str | None) -> str | None:
        if url and not (url.startswith(("http://", "https://")) and "{trace_id}" in url):
            raise ValueError("it must begin with http:// or https://, and contain {trace_id}")
        return url

    @property
    def embedded_socket(self) -> Path:
        """Not inside `home`, since a socket's path is limited to about 100 bytes."""
        digest = hashlib.sha256(os.fsencode(self.home.resolve())).hexdigest()[:24]
        return Path(f"/tmp/workyard-{os.getuid()}/{digest}.sock")

    @property
    def url(self) -> str:
        return self.redis_url or f"unix://{self.embedded_socket}"


S = TypeVar("S", bound=BaseSettings)


def read_environment(model: type[S], /, **overrides: Any) -> S:
    """Build any settings class, turning a bad value into one line that names its variable."""
    try:
        return model(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        prefix = model.model_config.get("env_prefix", "")
        faults = (f"{prefix}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise ConfigurationError("; ".join(faults).replace("Value error, ", "")) from None


def load_settings(**overrides: Any) -> Settings:
    return read_environment(Settings, **overrides)
