"""The MQTT topics, and how Home Assistant is told of them: one device a stream."""

import hashlib
import json
from dataclasses import dataclass
from importlib.metadata import version

# Home Assistant refuses a longer state.
MAX_STATE_CHARACTERS = 255
RETAINED_PARTS = ("availability", "caption", "event", "key_frame")


@dataclass(frozen=True)
class Topics:
    prefix: str
    discovery_prefix: str
    service_id: str

    @property
    def status(self) -> str:
        return f"{self.prefix}/status"

    @property
    def birth(self) -> str:
        return f"{self.discovery_prefix}/status"

    @property
    def devices(self) -> str:
        return f"{self.discovery_prefix}/device/seesay_{self.service_id}/+/config"

    def of(self, stream: str, part: str) -> str:
        return f"{self.prefix}/{stream}/{part}"

    def device(self, stream: str) -> str:
        return self.devices.replace("+", self._device_id(stream))

    def discovery(self, stream: str) -> str:
        device_id = self._device_id(stream)
        service, camera = {"topic": self.status}, {"topic": self.of(stream, "availability")}
        entities: dict[str, dict[str, object]] = {
            "caption": {
                "platform": "sensor",
                "name": "Caption",
                "icon": "mdi:closed-caption",
                "state_topic": self.of(stream, "caption"),
                "json_attributes_topic": self.of(stream, "event"),
                "availability": [service, camera],
                "availability_mode": "all",
            },
            "key_frame": {
                "platform": "image",
                "name": "Key frame",
                "image_topic": self.of(stream, "key_frame"),
                "content_type": "image/jpeg",
                "availability": [service],  # an alert's picture is wanted even if the camera has gone since
            },
            # It has no availability: its state is the last alert's time, and to return to that triggers automations.
            "alert": {
                "platform": "event",
                "name": "Alert",
                "state_topic": self.of(stream, "alert"),
                "event_types": ["alert"],
            },
        }
        components = {name: {**one, "unique_id": f"{device_id}_{name}"} for name, one in entities.items()}
        # Every entity is unavailable while Home Assistant is without its broker. A trigger has no state to return to.
        components["alert_trigger"] = {
            "platform": "device_automation",
            "automation_type": "trigger",
            "topic": self.of(stream, "alert"),
            "type": "alert",
            "subtype": "any rule",
        }
        return json.dumps(
            {
                "device": {"identifiers": [device_id], "name": stream, "manufacturer": "Seesay", "model": "Camera"},
                "origin": {"name": "Seesay", "sw_version": version("seesay")},
                "qos": 1,
                "components": components,
            }
        )

    def _device_id(self, stream: str) -> str:
        """Only ASCII letters, digits, _ and - may stand in a discovery topic."""
        return f"seesay_{self.service_id}_{hashlib.sha256(stream.encode()).hexdigest()[:12]}"


def as_state(caption: str) -> str:
    return caption if len(caption) <= MAX_STATE_CHARACTERS else f"{caption[: MAX_STATE_CHARACTERS - 1]}…"
