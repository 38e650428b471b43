"""The part of a camera's picture that may be seen."""

import cv2
import numpy as np

from pyraface.edge.corners import Outline, corners_of
from pyraface.edge.media.rasters import Pixels, Raster, Size, Window, as_raster, resize_array, warp_array


class Zone:
    def __init__(self, outline: Outline) -> None:
        self._corners = np.array(corners_of(outline))
        self._mask: np.ndarray = np.zeros((0, 0), np.uint8)

    def blanked(self, picture: Pixels) -> Raster:
        """The picture, black outside the zone."""
        return Blanked(as_raster(picture), self._mask_for(picture))

    def holds(self, points: np.ndarray, picture: Pixels) -> bool:
        """Whether these points, in pixels, are all in it. One beyond the picture counts as at its edge."""
        columns, rows = np.clip(points, 0, np.subtract(picture.shape[1::-1], 1)).astype(int).T
        return bool(self._mask_for(picture)[rows, columns].all())

    def _mask_for(self, picture: Pixels) -> np.ndarray:
        if (mask := self._mask).shape != picture.shape[:2]:
            polygon = (self._corners * picture.shape[1::-1]).round().astype(np.int32)
            self._mask = mask = cv2.fillPoly(np.zeros(picture.shape[:2], np.uint8), [polygon], (255,))
        return mask


class Blanked(Raster):
    """The mask is cut as the picture is, and a pixel to which anything outside it contributed is black."""

    def __init__(self, inner: Raster, mask: np.ndarray) -> None:
        super().__init__(inner.size)
        self._inner, self._mask = inner, mask

    def warped(self, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
        return _masked(self._inner.warped(matrix, side, steps), warp_array(self._mask, matrix, side, steps))

    def resized(self, size: Size, window: Window | None = None, grey: bool = False) -> np.ndarray:
        return _masked(self._inner.resized(size, window, grey), resize_array(self._mask, size, window))


def _masked(part: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.copyTo(part, (mask == 255).view(np.uint8))
