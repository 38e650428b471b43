"""One device's MQTT topics. Names go in payloads, never in topics."""

import re
import zlib
from typing import NamedTuple

PERSON = "person_"  # begins the key of each person's entity


def safe_id(name: str) -> str:
    """Letters, digits, `_` and `-`, and still different for different names."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return safe if safe == name else f"{safe}_{zlib.crc32(name.encode()):08x}"


class Topics(NamedTuple):
    device: str

    @classmethod
    def around(cls, topic: str) -> "Topics":
        """Those of the device that this state is of."""
        return cls(topic.split("/")[1])

    @property
    def node(self) -> str:
        """The device's id in Home Assistant."""
        return f"pyraface_{self.device}"

    def state(self, key: str) -> str:
        return f"pyraface/{self.device}/{key}"

    def config(self, platform: str, key: str) -> str:
        """Where an entity that may come and go is discovered."""
        return f"homeassistant/{platform}/{self.node}/{key}/config"

    def of_person(self, key: str) -> tuple[str, str]:
        """The config and the state."""
        return self.config("sensor", key), self.state(key)
