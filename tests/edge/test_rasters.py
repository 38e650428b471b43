"""Every kind of raster must give what its whole picture, as an array, would."""

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter

from pyraface.edge.media.frames import raster_of
from pyraface.edge.media.rasters import Bgr, squared, stretched, turned
from pyraface.edge.media.zones import Zone
from pyraface.edge.vision.align import similarity, warp
from tests.helpers import BEA, portrait

PHOTO = cv2.GaussianBlur(portrait(BEA)[:301, :403], (0, 0), 2)
WIDE = cv2.resize(PHOTO, (806, 301))
HALF = PHOTO.copy()
HALF[:, 203:] = 0


def stored(layout, **more):
    frame = av.VideoFrame.from_ndarray(PHOTO, "bgr24")
    return raster_of(frame.reformat(format=layout, interpolation="BICUBIC", **more), VideoReformatter())


LAYOUTS = ("yuv420p", "yuvj420p", "yuv422p", "yuv444p", "nv12", "yuv420p10le", "p010le", "yuyv422", "yuv420p10be")
CASES = {
    **{name: (stored(name, dst_color_range="JPEG" if "j" in name else "MPEG"), PHOTO) for name in LAYOUTS},
    **{name: (stored("yuv420p", dst_colorspace=name, dst_color_range="MPEG"), PHOTO) for name in ("ITU709", "FCC")},
    "full ten bits": (stored("yuv444p10le", dst_colorspace="ITU709", dst_color_range="JPEG"), PHOTO),
    **{f"{90 * n}": (turned(Bgr(PHOTO), 90 * n), np.rot90(PHOTO, -n)) for n in range(4)},
    **{f"{90 * n} mirrored": (turned(Bgr(PHOTO), 90 * n, True), np.rot90(PHOTO, -n)[:, ::-1]) for n in range(4)},
    "squeezed and turned": (turned(squared(Bgr(PHOTO), 2), 90), np.rot90(WIDE, -1)),
    "scaled down": (stretched(Bgr(WIDE), (403, 301)), PHOTO),
    "zone": (Zone((0, 0, 0.5, 1)).blanked(PHOTO), HALF),
}


def near(picture, expected):
    return picture.shape == expected.shape and np.abs(picture.astype(int) - expected).mean() < 2


@pytest.mark.parametrize("case", CASES)
def test_any_part_at_any_size_is_the_whole_pictures(case):
    raster, expected = CASES[case][0], np.ascontiguousarray(CASES[case][1])
    assert raster.shape == expected.shape and near(raster.whole(), expected)
    part = cv2.resize(expected[31:231, 57:297], (96, 80))
    assert near(raster.resized((96, 80), (57, 31, 240, 200)), part)
    assert near(raster.resized((96, 80), (57, 31, 240, 200), grey=True), cv2.cvtColor(part, cv2.COLOR_BGR2GRAY))
    assert raster.resized((3, 2), (raster.size[0] - 1, raster.size[1] - 1, 1, 1)).shape == (2, 3, 3)
    for turn, corner in ((0.4 + 0.1j, 120 + 90j), (2 - 1j, 150 + 100j), (7, -90 - 70j), (1, -500 + 20j)):
        assert near(warp(raster, similarity(turn, corner), 80), warp(expected, similarity(turn, corner), 80))


@pytest.mark.parametrize("cell", [4, 8, 13])
def test_cells_show_the_picture_and_average_its_noise_away(cell):
    columns, rows = 400 // cell, 300 // cell
    expected = cv2.resize(cv2.cvtColor(PHOTO, cv2.COLOR_BGR2GRAY), (columns, rows), interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(0).normal(128, 20, (480, 640, 1)).astype(np.uint8).repeat(3, 2)
    assert np.abs(Bgr(PHOTO).cells(columns, rows).astype(int) - expected).mean() < 3
    assert Bgr(noise).cells(640 // cell, 480 // cell).std() < 7


def test_nothing_outside_a_zone_is_averaged_into_it():
    picture = np.zeros((400, 400, 3), np.uint8)
    picture[:, 201:] = 255
    blanked = Zone((0, 0, 0.5, 1)).blanked(picture)
    assert not blanked.resized((333, 77)).any() and not warp(blanked, similarity(5 + 1j, 0), 64).any()
