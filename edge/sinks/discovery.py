"""What Home Assistant is told about a device and its entities: each function gives JSON by topic."""

import json
from typing import Any

from pyraface import __version__
from pyraface.edge.topics import Topics, safe_id

EVENT_TYPES = ["recognized", "unknown", "spoof", "live", "left", "camera_lost", "camera_back"]


def camera_key(camera: str) -> str:
    return f"camera_{safe_id(camera)}"


class Discovery:
    def __init__(self, name: str) -> None:
        self.topics = topics = Topics(safe_id(name))
        self._shared = {
            "device": {"identifiers": [topics.node], "name": f"Pyraface {name}", "model": "edge-run"},
            "origin": {"name": "Pyraface", "sw_version": __version__},
        }
        self._online = {"availability_topic": topics.state("availability")}

    def device(self) -> dict[str, str]:
        """With the entities that it always has."""
        nameless = "'Picture' if value_json.event == 'spoof' else 'Stranger'"
        person = {
            "value_template": "{{ (value_json.name or (" + nameless + ")) if value else None }}",
            "json_attributes_topic": self.topics.state("last_person"),
            "json_attributes_template": "{{ value or '{}' }}",
        }
        counted = {"icon": "mdi:face-recognition", "state_class": "measurement"}
        components = {
            "visit": self._fields("event", platform="event", name="Visit", event_types=EVENT_TYPES),
            "last_person": self._fields(
                "last_person", platform="sensor", name="Last person", icon="mdi:account", **person
            ),
            "faces": self._fields("faces", platform="sensor", name="Faces", **counted),
        }
        config = {**self._shared, **self._online, "components": components}
        return {f"homeassistant/device/{self.topics.node}/config": json.dumps(config)}

    def camera(self, name: str) -> dict[str, str]:
        kind = {"device_class": "connectivity", "entity_category": "diagnostic"}
        return self._entity("binary_sensor", camera_key(name), name=name, **kind, **self._online)

    def picture(self) -> dict[str, str]:
        return self._entity("image", "last_visitor", "image_topic", name="Last visitor", content_type="image/jpeg")

    def person(self, key: str, name: str) -> dict[str, str]:
        """It stays available while the device is off, since it is still true."""
        time = {"device_class": "timestamp", "value_template": "{{ value_json.time if value else None }}"}
        return self._entity("sensor", key, name=f"{name} last seen", icon="mdi:account-clock", **time)

    def _fields(self, key: str, topic: str = "state_topic", **more: Any) -> dict[str, Any]:
        return {"unique_id": f"{self.topics.node}_{key}", topic: self.topics.state(key), **more}

    def _entity(self, platform: str, key: str, topic: str = "state_topic", **more: Any) -> dict[str, str]:
        return {self.topics.config(platform, key): json.dumps(self._shared | self._fields(key, topic, **more))}
