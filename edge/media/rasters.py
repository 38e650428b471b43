"""Pictures that are converted only where they are looked at, and only as finely. Frames and photos alike are these."""

import math
from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

Size = tuple[int, int]  # width, height
Window = tuple[int, int, int, int]  # x, y, width, height: whole pixels inside the picture

ENLARGEMENT = 1.5  # of a reduced JPEG, for a crop: the networks see a crop at little over half its size
WIDE, CACHE = 128, 2**20  # a cut that spans much of a frame, and the bytes that a small processor keeps at hand


class Raster:
    """It has an array's `shape`, and gives BGR arrays, which are not to be written to.

    >>> raster.resized((64, 48))  # all of it, small
    >>> raster.resized((80, 80), (10, 20, 80, 80))  # one part, at its own size
    """

    def __init__(self, size: Size) -> None:
        self.size, self.shape = size, (size[1], size[0], 3)

    def warped(self, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
        """As `warp_array`."""
        raise NotImplementedError

    def resized(self, size: Size, window: Window | None = None, grey: bool = False) -> np.ndarray:
        """A window, or all, interpolated to that size. `grey` gives one channel, which is the cheapest to have."""
        raise NotImplementedError

    def cells(self, columns: int, rows: int) -> np.ndarray:
        """All of it in grey, so small that each cell is the mean of 16 of its pixels."""
        return cv2.resize(self.resized((2 * columns, 2 * rows), grey=True), (columns, rows))

    def reduced(self, most: float) -> "Raster":
        """A copy up to that many times smaller, if one is cheaper to have than the picture; or else the picture."""
        return self

    def whole(self) -> np.ndarray:
        return self.resized(self.size)


Pixels = np.ndarray | Raster


class Bgr(Raster):
    def __init__(self, array: np.ndarray) -> None:
        super().__init__((array.shape[1], array.shape[0]))
        self._array = array

    def warped(self, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
        if side >= WIDE:
            _fetch(self._array, matrix, side)
        return warp_array(self._array, matrix, side, steps)

    def resized(self, size: Size, window: Window | None = None, grey: bool = False) -> np.ndarray:
        part = resize_array(self._array, size, window)
        return cv2.cvtColor(part, cv2.COLOR_BGR2GRAY) if grey else part

    def cells(self, columns: int, rows: int) -> np.ndarray:
        """From two of each cell's rows, where it is wide enough: converting those is quicker than resizing colour."""
        if (step := self.size[1] // (2 * rows)) < 4:
            return super().cells(columns, rows)
        grey = cv2.cvtColor(self._array[step // 2 :: step], cv2.COLOR_BGR2GRAY)
        for parts in (4, 2, 1):
            grey = cv2.resize(grey, (parts * columns, rows))
        return grey


class Reshaped(Raster):
    """Another raster, stretched to `size`, then transposed, and then flipped across and down."""

    def __init__(
        self, inner: Raster, size: Size, transposed: bool = False, across: bool = False, down: bool = False
    ) -> None:
        super().__init__((size[1], size[0]) if transposed else size)
        self._inner, self._stretched = inner, size
        self._transposed, self._across, self._down = transposed, across, down

    def warped(self, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
        rows = [
            (0, 0, length - 1) - row if flipped else row
            for row, length, flipped in zip(matrix, self.size, (self._across, self._down))
        ]
        matrix = np.array(rows[::-1] if self._transposed else rows)
        return self._inner.warped(rescaled_matrix(matrix, self._stretched, self._inner.size), side, steps)

    def resized(self, size: Size, window: Window | None = None, grey: bool = False) -> np.ndarray:
        if window:
            x, y, width, height = window
            x, y = self.size[0] - x - width if self._across else x, self.size[1] - y - height if self._down else y
            window = (y, x, height, width) if self._transposed else (x, y, width, height)
        window = rescaled_window(window, self._stretched, self._inner.size)
        part = self._inner.resized((size[1], size[0]) if self._transposed else size, window, grey)
        part = cv2.transpose(part) if self._transposed else part
        part = cv2.flip(part, 1) if self._across else part
        return cv2.flip(part, 0) if self._down else part

    def reduced(self, most: float) -> Raster:
        if (small := self._inner.reduced(most)) is self._inner:
            return self
        width, height = (own * new // old for own, new, old in zip(self._stretched, small.size, self._inner.size))
        return Reshaped(small, (width, height), self._transposed, self._across, self._down)


class Deferred(Raster):
    """A raster that is made only if it is looked at, as most frames of an empty scene are not."""

    def __init__(self, size: Size, make: Callable[[], Raster]) -> None:
        super().__init__(size)
        self._make = make

    @cached_property
    def _made(self) -> Raster:
        return self._make()

    def warped(self, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
        return self._made.warped(matrix, side, steps)

    def resized(self, size: Size, window: Window | None = None, grey: bool = False) -> np.ndarray:
        return self._made.resized(size, window, grey)


class Reducible(Raster):
    """A JPEG, of which `decode(n)` gives a copy `n` times smaller. It is decoded again only for more detail."""

    def __init__(self, size: Size, decode: Callable[[int], np.ndarray]) -> None:
        super().__init__(size)
        self._decode = decode
        self._finest: tuple[int, Raster] | None = None

    def warped(self, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
        small = self.reduced(ENLARGEMENT * math.hypot(*matrix[:, 0]))
        return small.warped(rescaled_matrix(matrix, self.size, small.size), side, steps)

    def resized(self, size: Size, window: Window | None = None, grey: bool = False) -> np.ndarray:
        width, height = window[2:] if window else self.size
        small = self.reduced(min(width / size[0], height / size[1]))
        return small.resized(size, rescaled_window(window, self.size, small.size), grey)

    def reduced(self, most: float) -> Raster:
        factor = next((factor for factor in (8, 4, 2) if factor <= most), 1)
        if self._finest is None or self._finest[0] > factor:
            self._finest = factor, Bgr(self._decode(factor))
        return self._finest[1]


def as_raster(picture: Pixels) -> Raster:
    return picture if isinstance(picture, Raster) else Bgr(picture)


def turned(picture: Raster, degrees: float, mirror: bool = False) -> Raster:
    """Clockwise, by the nearest quarter turn, and then with left and right swapped."""
    quarters = round(degrees / 90) % 4
    if not quarters and not mirror:
        return picture
    return Reshaped(picture, picture.size, quarters % 2 == 1, (quarters in (1, 2)) != mirror, quarters in (2, 3))


def stretched(picture: Raster, size: Size) -> Raster:
    return picture if size == picture.size else Reshaped(picture, size)


def squared(picture: Raster, shape: float) -> Raster:
    """With square pixels, from ones `shape` times as wide as high. It is stretched, so that no detail is lost."""
    return stretched(picture, (round(picture.size[0] * max(shape, 1)), round(picture.size[1] / min(shape, 1))))


def warp_array(array: np.ndarray, matrix: np.ndarray, side: int, steps: tuple[float, ...]) -> np.ndarray:
    """Cut a square whose pixel (x, y) comes from `matrix @ (x, y, 1)` in the array. Its edges go on for ever.

    A large face is cut larger and then halved, so that it gives the same crop as a small one and not an aliased one.
    `steps` are the scales above which it is doubled, in turn.
    """
    (a, b, x), (c, d, y) = matrix.tolist()
    if steps and max(math.hypot(a, c), math.hypot(b, d)) > steps[0]:
        finer = np.array(((a / 2, b / 2, x - (a + b) / 4), (c / 2, d / 2, y - (c + d) / 4)))
        return cv2.resize(warp_array(array, finer, 2 * side, steps[1:]), (side, side))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(array, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _fetch(array: np.ndarray, matrix: np.ndarray, side: int) -> None:
    """Read in order what a warp will pick from. Out of the cache, its scattered reads take three times as long."""
    (a, b, x), (c, d, y) = matrix.tolist()
    column, row, reach = int(x + (a + b) * side / 2), int(y + (c + d) * side / 2), int(math.hypot(a, c) * side / 2)
    part = array[max(row - reach, 0) : max(row + reach, 0), max(column - reach, 0) : max(column + reach, 0)]
    if 0 < part.nbytes < CACHE:
        cv2.sumElems(part)


def resize_array(array: np.ndarray, size: Size, window: Window | None) -> np.ndarray:
    if window:
        x, y, width, height = window
        array = array[y : y + height, x : x + width]
    return array if array.shape[1::-1] == size else cv2.resize(array, size)


def rescaled_matrix(matrix: np.ndarray, old: Size, new: Size) -> np.ndarray:
    """A matrix into a picture, for a copy of that picture at another size."""
    if old == new:
        return matrix
    (a, b, x), (c, d, y) = matrix.tolist()
    wider, taller = new[0] / old[0], new[1] / old[1]
    return np.array(
        ((a * wider, b * wider, (x + 0.5) * wider - 0.5), (c * taller, d * taller, (y + 0.5) * taller - 0.5))
    )


def rescaled_window(window: Window | None, old: Size, new: Size) -> Window | None:
    """A window in a picture, for a copy of that picture at another size. It keeps at least one pixel."""
    if window is None or old == new:
        return window
    x, y, width, height = window
    left, top = x * new[0] // old[0], y * new[1] // old[1]
    return left, top, -(-(x + width) * new[0] // old[0]) - left, -(-(y + height) * new[1] // old[1]) - top
