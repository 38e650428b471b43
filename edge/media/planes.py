"""A frame in the planes that a decoder or a camera gives: one of luma, and smaller ones of chroma."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from pyraface.edge.media.rasters import Raster, Size, Window, rescaled_matrix, rescaled_window, resize_array, warp_array

BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # red's and blue's shares of luma


class Colours(NamedTuple):
    """What the numbers in the planes mean."""

    shares: tuple[float, float] = BT601
    full_range: bool = False
    bits: int = 8


class Planes(Raster):
    """`chroma` is U and V, or one plane that holds both. Each plane is cut first, and only the result converted."""

    def __init__(self, luma: np.ndarray, chroma: Sequence[np.ndarray], colours: Colours) -> None:
        super().__init__((luma.shape[1], luma.shape[0]))
        self._luma, self._chroma = luma, chroma
        self._matrix, self._gain, self._offset = _to_bgr(colours)
        self._chroma_size = chroma[0].shape[1], chroma[0].shape[0]

    def warped(self, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
        coarser = rescaled_matrix(matrix, self.size, self._chroma_size)
        chroma = (warp_array(plane, coarser, side, steps) for plane in self._chroma)
        return self._converted(warp_array(self._luma, matrix, side, steps), *chroma)

    def resized(self, size: Size, window: Window | None = None, grey: bool = False) -> np.ndarray:
        luma = resize_array(self._luma, size, window)
        if grey:
            return cv2.addWeighted(luma, self._gain, luma, 0, self._offset, dtype=cv2.CV_8U)
        window = rescaled_window(window, self.size, self._chroma_size)
        return self._converted(luma, *(resize_array(plane, size, window) for plane in self._chroma))

    def _converted(self, *planes: np.ndarray) -> np.ndarray:
        bgr = cv2.transform(cv2.merge(planes), self._matrix)
        return bgr if bgr.dtype == np.uint8 else cv2.convertScaleAbs(bgr)


@cache
def _to_bgr(colours: Colours) -> tuple[np.ndarray, float, float]:
    """The 3x4 matrix from (Y, U, V, 1) to eight bits of BGR, by ITU-T H.273; and the gain and offset for grey."""
    (red, blue), unit = colours.shares, 2 ** (colours.bits - 8)
    to_blue, to_red = np.array((1, 2 - 2 * blue, 0)), np.array((1, 0, 2 - 2 * red))
    to_green = ((1, 0, 0) - blue * to_blue - red * to_red) / (1 - red - blue)
    spans = np.full(3, 2**colours.bits - 1) if colours.full_range else np.array((219, 224, 224)) * unit
    zeros = np.array((0 if colours.full_range else 16, 128, 128)) * unit
    gains = np.array((to_blue, to_green, to_red)) * 255 / spans
    return np.column_stack([gains, -gains @ zeros]), float(gains[0, 0]), float(-gains[0, 0] * zeros[0])
