"""Settings come from flags, then SEESAY_* variables, then one TOML file."""

import os
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import ByteSize, Field, JsonValue, PositiveInt, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from seesay.camera_settings import CameraSettings
from seesay.errors import SetupError, explain
from seesay.fields import Context, Name, Sentence, WebAddress, address_of
from seesay_models.errors import ModelError
from seesay_models.options import ModelOptions, ModelSettings, TypedPath, from_home
from seesay_models.text.typed import read_typed

PREFIX = "SEESAY_"
MQTT_PORTS = {"mqtt": 1883, "mqtts": 8883}
Topic = Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$", max_length=200)]


class Settings(BaseSettings, ModelSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, extra="forbid")

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    data_dir: TypedPath = user_data_path("seesay")
    token: Annotated[SecretStr, Field(min_length=1)] | None = None
    allowed_origins: list[str] = Field(default_factory=list)
    workers: int = Field(1, ge=1, le=64)
    ray_address: str | None = None
    max_streams: PositiveInt = 128
    max_subscribers: PositiveInt = 2000
    max_queued_clips: PositiveInt = 10_000
    max_upload_bytes: ByteSize = Field(ByteSize(8 * 10**9), gt=0)
    upload_quota_bytes: ByteSize = Field(ByteSize(20 * 10**9), gt=0)
    keep_originals_hours: float = Field(24, ge=0, le=100 * 365 * 24)
    cameras: dict[Name, CameraSettings] = Field(default_factory=dict)
    keep_events_days: float = Field(30, gt=0, le=100 * 365)
    history_bytes: ByteSize = Field(ByteSize(10 * 10**9), gt=0)
    keep_video_days: float = Field(7, ge=0, le=100 * 365)
    video_bytes: ByteSize = Field(ByteSize(10 * 10**9), ge=0)
    public_url: Annotated[str, Field(pattern=r"^https?://[^\s?#@]+$")] | None = None
    mqtt_url: Annotated[SecretStr, address_of(*MQTT_PORTS)] | None = None
    mqtt_prefix: Topic = "seesay"
    mqtt_discovery_prefix: Topic = "homeassistant"
    rewriter_url: WebAddress | None = None
    rewriter_model: str | None = None
    rewriter_api_key: SecretStr | None = None
    rewriter_language: str = "English"
    rewriter_timeout_s: float = Field(20, gt=0)
    rewriter_context: Context = ""
    rewriter_concurrency: int = Field(2, ge=1, le=256)
    rewriter_max_images: PositiveInt = 5
    rewriter_repeat_s: float = Field(600, ge=0)
    rewriter_request_fields: dict[str, JsonValue] = Field(default_factory=dict)
    second_opinion_timeout_s: float = Field(10, gt=0, le=600)
    blocked_words: list[Sentence] = Field(default_factory=list)
    log_format: Literal["logfmt", "json"] = "logfmt"

    @model_validator(mode="after")
    def rewriter_is_named(self) -> Self:
        if bool(self.rewriter_url) != bool(self.rewriter_model):
            raise ValueError("rewriter_url and rewriter_model are set together.")
        if taken := sorted(self.rewriter_request_fields.keys() & {"messages", "model", "stream"}):
            raise ValueError(f"rewriter_request_fields cannot set {' or '.join(taken)}.")
        return self

    @property
    def keeps_video(self) -> bool:
        return bool(self.keep_video_days and self.video_bytes)

    def model_options(self) -> ModelOptions:
        """What a worker is told, which leaves out every secret."""
        return ModelOptions(
            **self.model_dump(include=set(ModelSettings.model_fields)), briefs_server=bool(self.rewriter_url)
        )


def load_settings(config_file: Path | None = None, **flags: Any) -> Settings:
    try:
        from_file = tomllib.loads(read_typed(from_home(config_file))) if config_file else {}
    except (ModelError, ValueError) as error:
        raise SetupError(f"The config file {config_file} cannot be read: {error}") from error
    _check_spelling()
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**(from_file | EnvSettingsSource(Settings)() | given))
    except ValidationError as error:
        raise SetupError(f"Wrong settings. {explain(error)}") from None
    except SettingsError as error:
        raise SetupError(f"Wrong settings: {error}. A list or a table is written as JSON.") from None


def _check_spelling() -> None:
    """Only a near miss is refused: Kubernetes and users' scripts have variables of their own with this prefix."""
    known = [name.upper() for name in (*Settings.model_fields, "config")]
    for name in (name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX)):
        meant = get_close_matches(name, known, 1, 0.88) or [one for one in known if sorted(one) == sorted(name)]
        if meant and name.upper() not in known:
            raise SetupError(f"{PREFIX}{name} is no setting. Is it {PREFIX}{meant[0]}?")
