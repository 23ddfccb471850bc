"""What a user says about a camera."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, StringConstraints, model_validator

from seesay.errors import Refused
from seesay.fields import Context, Track, Typed, address_of, one_line
from seesay_client.address import CAMERA_SCHEMES, parse_address
from seesay_client.network import Remote, Transport
from seesay_models.options import Language
from seesay_models.zones import Zone

DELAY_S, SPEECH_DELAY_S, MAX_DELAY_S = 5, 6, 30
# Of the picture: 6 by 6 pixels at 640x360.
LEAST_AREA = 1.5e-4
LOGIN_FIELDS = ("username", "password")
# As long as an address, since a login that stood in one moves to these fields when the address changes.
MAX_LOGIN_LENGTH = 4000

Share = Annotated[float, Field(ge=0, le=1)]
PlaceName = Annotated[str, StringConstraints(min_length=1, max_length=40), BeforeValidator(one_line)]


class DrawnZone(Typed):
    mode: Literal["watch", "ignore", "label"]
    points: list[tuple[Share, Share]] = Field(min_length=3, max_length=64, examples=[[[0, 0.5], [1, 0.5], [0.5, 1]]])
    name: PlaceName | None = Field(None, description="What captions call the place.", examples=["driveway"])

    @model_validator(mode="after")
    def _label_has_name(self) -> Self:
        if self.mode == "label" and self.name is None:
            raise ValueError("A label zone only names a place, so it needs a name.")
        return self

    def zone(self) -> Zone:
        return Zone(self.mode, tuple(self.points), self.name)


def _has_area(zone: DrawnZone) -> DrawnZone:
    """Zones that are stored already are read without this check."""
    if zone.zone().spread < LEAST_AREA:
        raise ValueError("A zone has to enclose some of the picture, and these points lie on or near one line.")
    return zone


DrawnZones = Annotated[list[Annotated[DrawnZone, AfterValidator(_has_area)]], Field(max_length=32)]


class CameraSettings(Typed):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"url": "rtsp://camera.local/stream1", "username": "admin", "password": "p@ss"}]
        }
    )

    url: Annotated[SecretStr, address_of(*CAMERA_SCHEMES)]
    username: str | None = Field(None, max_length=MAX_LOGIN_LENGTH)
    password: SecretStr | None = Field(None, max_length=MAX_LOGIN_LENGTH)
    transport: Transport = Field("tcp", description="For RTSP.")
    verify_tls: bool = True
    zones: DrawnZones | None = Field(None, description="Left out, the stream keeps those that it has.")
    context: Context | None = Field(
        None, description="For a larger model: what the site is, and what to watch for. Left out, it is kept."
    )
    record: bool = Field(True, description="Keeps each event's video.")
    speech: bool = Field(False, description="Transcribes what is said. Recording voices is regulated in many places.")
    speech_language: Language | None = None
    hls: bool = Field(False, description="Serves the feed as HLS with subtitle tracks.")
    restream_url: Annotated[SecretStr, address_of("rtmp", "rtmps")] | None = Field(None, description="With its key.")
    restream_verify_tls: bool = True
    restream_track: Track = Field("both", description="What the restream's closed captions carry.")
    replace_captions: bool = Field(False, description="Sends Seesay's captions in place of the feed's own.")
    delay_s: float = Field(
        DELAY_S, ge=0, le=MAX_DELAY_S, description="How long HLS and the restream wait for captions."
    )

    @model_validator(mode="after")
    def _waits_for_words(self) -> Self:
        if self.speech and "delay_s" not in self.model_fields_set:
            self.delay_s = SPEECH_DELAY_S
        return self

    @property
    def is_broadcast(self) -> bool:
        return self.hls or self.restream_url is not None

    def restream_remote(self) -> Remote | None:
        if self.restream_url is None:
            return None
        return Remote(parse_address(self.restream_url.get_secret_value()), verify_tls=self.restream_verify_tls)

    def remote(self) -> Remote:
        address = parse_address(self.url.get_secret_value())
        password = self.password.get_secret_value() if self.password else address.password
        address = replace(address, username=self.username or address.username, password=password)
        return Remote(address, self.transport, self.verify_tls, self.is_broadcast)

    def changed(self, changes: dict[str, Any]) -> "CameraSettings":
        """The stored login fills in what the changes leave out, but never for another host."""
        if changes.get("speech") and not self.speech and self.delay_s == DELAY_S:
            changes = {"delay_s": SPEECH_DELAY_S} | changes
        if changes.keys().isdisjoint({"url", *LOGIN_FIELDS}):
            return CameraSettings.model_validate(self.with_secrets() | changes)
        stored = self.remote().address
        fields = self.with_secrets() | {"url": stored.without_login} | dict.fromkeys(LOGIN_FIELDS) | changes
        typed = CameraSettings.model_validate(fields).remote().address
        left_out = [name for name in LOGIN_FIELDS if name not in changes and not getattr(typed, name)]
        kept = {name: getattr(stored, name) for name in left_out if getattr(stored, name)}
        if kept and typed.host_name != stored.host_name:
            raise Refused(
                422,
                "The stored login is not sent to another host. Give the user name and password for the new one, or"
                " clear the stored login (in the API, set username and password to null).",
            )
        return CameraSettings.model_validate(fields | kept)

    def with_secrets(self) -> dict[str, Any]:
        fields = self.model_dump(exclude={"zones", "context"})
        return {name: one.get_secret_value() if isinstance(one, SecretStr) else one for name, one in fields.items()}
