"""The annotated video."""

from pathlib import Path

import cv2
import numpy as np

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.media.overlay import annotate
from pyraface.edge.results import Face
from pyraface.edge.sinks import Sink


class VideoFile(Sink):
    def __init__(self, path: Path, camera: str, fps: float) -> None:
        if path.suffix.lower() not in (".mp4", ".mkv", ".avi", ".mov") or not path.parent.is_dir():
            raise PyrafaceError(f"{path}: cannot write a video there; give an .mp4 or .mkv in a folder that exists")
        self.path, self.camera, self.fps = path, camera, fps
        self.writer: cv2.VideoWriter | None = None

    def frame(self, camera: str, picture: np.ndarray, faces: list[Face]) -> None:
        if camera != self.camera:
            return
        if self.writer is None:
            self.size = (picture.shape[1], picture.shape[0])
            self.path.touch(0o600)
            self.writer = cv2.VideoWriter(str(self.path), cv2.VideoWriter.fourcc(*"mp4v"), self.fps, self.size)
            if not self.writer.isOpened():
                raise PyrafaceError(f"{self.path}: cannot be written; check the folder's permissions")
        self.writer.write(cv2.resize(annotate(picture, faces), self.size))

    def close(self) -> None:
        if self.writer:
            self.writer.release()
