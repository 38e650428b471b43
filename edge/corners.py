"""A zone as it is written. It imports nothing heavy, so that the command line can check one."""

from collections.abc import Sequence

from pyraface.edge.errors import PyrafaceError

Corners = tuple[tuple[float, float], ...]  # x and y, from 0 to 1
Outline = str | Sequence[float] | Sequence[Sequence[float]]
FORM = "expected LEFT,TOP,RIGHT,BOTTOM or a polygon's X,Y,X,Y,X,Y..., each a share of the picture from 0 to 1"


def corners_of(zone: Outline) -> Corners:
    """From text, numbers or pairs. Two corners are a rectangle's."""
    try:
        parts = zone.replace(",", " ").split() if isinstance(zone, str) else zone
        numbers = [float(n) for part in parts for n in (part if isinstance(part, list | tuple) else [part])]  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise PyrafaceError(FORM) from None
    if len(numbers) < 4 or len(numbers) % 2 or not all(0 <= number <= 1 for number in numbers):
        raise PyrafaceError(FORM)
    corners = tuple(zip(numbers[::2], numbers[1::2]))
    if len(corners) == 2:
        (left, top), (right, bottom) = corners
        corners = (left, top), (right, top), (right, bottom), (left, bottom)
    if abs(sum(x * v - y * u for (x, y), (u, v) in zip(corners, corners[1:] + corners[:1]))) < 1e-9:
        raise PyrafaceError("the zone has no area; give its corners in order around it")
    return corners
