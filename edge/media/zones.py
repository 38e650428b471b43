"""The part of a camera's picture that may be seen."""

import cv2
import numpy as np

from pyraface.edge.corners import Outline, corners_of


class Zone:
    def __init__(self, outline: Outline) -> None:
        self._corners = np.array(corners_of(outline))
        self._mask: np.ndarray = np.zeros((0, 0), np.uint8)

    def blanked(self, picture: np.ndarray) -> np.ndarray:
        """A copy that is black outside the zone."""
        return cv2.copyTo(picture, self._mask_for(picture))

    def holds(self, points: np.ndarray, picture: np.ndarray) -> bool:
        """Whether these points, in pixels, are all in it. One beyond the picture counts as at its edge."""
        columns, rows = np.clip(points, 0, np.subtract(picture.shape[1::-1], 1)).astype(int).T
        return bool(self._mask_for(picture)[rows, columns].all())

    def _mask_for(self, picture: np.ndarray) -> np.ndarray:
        if self._mask.shape != picture.shape[:2]:
            polygon = (self._corners * picture.shape[1::-1]).round().astype(np.int32)
            self._mask = cv2.fillPoly(np.zeros(picture.shape[:2], np.uint8), [polygon], (1,))
        return self._mask
