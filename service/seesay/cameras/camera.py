"""What a user says about a camera."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, SecretStr

from seesay.fields import Typed, address_of
from seesay_client.address import CAMERA_SCHEMES, parse_address
from seesay_client.network import Remote, Transport
from seesay_models.zones import Zone

Share = Annotated[float, Field(ge=0, le=1)]


class DrawnZone(Typed):
    mode: Literal["watch", "ignore"]
    points: list[tuple[Share, Share]] = Field(min_length=3, max_length=64, examples=[[[0, 0.5], [1, 0.5], [0.5, 1]]])

    def zone(self) -> Zone:
        return Zone(self.mode, tuple(self.points))


DrawnZones = Annotated[list[DrawnZone], Field(max_length=32)]


class CameraSettings(Typed):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"url": "rtsp://camera.local/stream1", "username": "admin", "password": "p@ss"}]
        }
    )

    url: Annotated[SecretStr, address_of(*CAMERA_SCHEMES)]
    username: str | None = Field(None, max_length=200)
    password: SecretStr | None = Field(None, max_length=200)
    transport: Transport = Field("tcp", description="For RTSP.")
    verify_tls: bool = True
    zones: DrawnZones | None = Field(None, description="Left out, the stream keeps those that it has.")

    def remote(self) -> Remote:
        address = parse_address(self.url.get_secret_value())
        password = self.password.get_secret_value() if self.password else address.password
        address = replace(address, username=self.username or address.username, password=password)
        return Remote(address, self.transport, self.verify_tls)

    def with_secrets(self) -> dict[str, Any]:
        fields = self.model_dump(exclude={"zones"})
        return {name: one.get_secret_value() if isinstance(one, SecretStr) else one for name, one in fields.items()}
