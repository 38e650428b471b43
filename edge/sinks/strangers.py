"""Strangers' thumbnails on disk, for a user who asks to keep them."""

import time
import zlib
from pathlib import Path

from pyraface.edge.files import write_whole
from pyraface.edge.media.pictures import encode_picture
from pyraface.edge.results import Event
from pyraface.edge.sinks import SlowSink


class StrangerFolder(SlowSink):
    def __init__(self, folder: Path, days: float) -> None:
        self.folder, self.days = folder, days
        folder.mkdir(0o700, parents=True, exist_ok=True)
        super().__init__(str(folder), 100)

    def deliver(self, event: Event) -> None:
        if event.kind == "unknown" and event.crop is not None:
            visit = zlib.crc32(f"{event.camera} {event.track}".encode())
            name = f"pyraface-stranger-{event.time.astimezone():%Y%m%d-%H%M%S}-{visit:08x}.jpg"
            write_whole(self.folder / name, encode_picture(event.crop))

    def tidy(self) -> None:
        for file in self.folder.glob("pyraface-stranger-*.jpg"):
            if file.stat().st_mtime < time.time() - self.days * 86400:
                file.unlink()
