"""Frigate's side: the messages that it publishes, and the two requests that it is sent."""

import json
import re
import urllib.request
from contextlib import suppress
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote

import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.pictures import read_picture
from pyraface.edge.urls import host_of, redact
from pyraface.edge.vision.boxes import Box

TIMEOUT, LARGEST = 5.0, 32 * 2**20
# The whole frame with nothing drawn on it, whatever the camera's snapshot settings are.
PLAIN = "crop=0&bbox=0&timestamp=0&height=0&quality=95"


class Update(NamedTuple):
    """The news of one person whom Frigate tracks."""

    id: str
    camera: str
    ended: bool
    zones: list[str]  # that they have been in
    sub_label: str | None
    frame_time: float  # of the snapshot, which is their best frame so far
    box: Box  # around them in it

    @classmethod
    def from_json(cls, payload: bytes | bytearray) -> "Update | None":
        """None for any other object or message."""
        with suppress(ValueError, TypeError, LookupError, OverflowError):
            message = json.loads(payload)
            after = message["after"]
            if after["label"] == "person" and not after["false_positive"]:
                left, top, right, bottom = map(int, after["snapshot"]["box"])
                box, label = Box(left, top, right - left, bottom - top), after["sub_label"]
                who = str(after["id"]), str(after["camera"]), message["type"] == "end"
                zones, time = list(map(str, after["entered_zones"])), float(after["snapshot"]["frame_time"])
                return cls(*who, zones, label[0] if isinstance(label, list) else label, time, box)
        return None


class Api:
    def __init__(self, url: str) -> None:
        if not (re.fullmatch(r"https?://[!-~]+", url) and host_of(url)) or re.search("[@?#]", url):
            raise PyrafaceError("--frigate is not a usable URL; give the port that needs no login: http://host:5000")
        self._url, self.title = url.rstrip("/"), f"Frigate {redact(url)}"

    def snapshot(self, update: Update) -> np.ndarray | None:
        """The frame that the update's box belongs to, unless Frigate no longer has it."""
        try:
            answer = urllib.request.urlopen(self._address(update, f"snapshot.jpg?{PLAIN}"), timeout=TIMEOUT)
        except HTTPError as error:
            if error.code == 404 and error.headers.get_content_type() == "application/json":
                return None
            raise
        with answer:
            if (time := answer.headers["X-Frame-Time"]) is not None:
                fits = float(time) == update.frame_time
            else:  # older releases give an ended event's snapshot as it was saved: perhaps cropped, or scaled
                fits = "no-store" in answer.headers.get("Cache-Control", "")
            return read_picture(answer.read(LARGEST)) if fits else None

    def label(self, update: Update, name: str) -> None:
        """An empty name takes the label off."""
        body, headers = json.dumps({"subLabel": name}).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(self._address(update, "sub_label"), body, headers)
        urllib.request.urlopen(request, timeout=TIMEOUT).close()

    def _address(self, update: Update, ending: str) -> str:
        return f"{self._url}/api/events/{quote(update.id, safe='')}/{ending}"
