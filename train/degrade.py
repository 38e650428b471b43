"""What a poor camera does to a picture. A network that sees these learns to leave them out of its answer."""

import cv2
import numpy as np

_RAMP = np.arange(256, dtype=np.float32)[:, None, None] / 255


def degrade(picture: np.ndarray, rng: np.random.Generator, grey: float = 0.1, smallest: float = 0.4) -> np.ndarray:
    """Random light, colour, resolution, blur, noise and compression on a BGR picture. `smallest` bounds shrinking."""
    height, width = picture.shape[:2]
    chance = rng.random(8)
    if chance[0] < 0.3:  # uneven light
        light = np.exp(rng.normal(0, 0.35, (2, 3)) + rng.normal(0, 0.3, (1, 3))).astype(np.float32)
        field = cv2.resize(light / light.mean(), (width, height), interpolation=cv2.INTER_CUBIC)
        picture = cv2.multiply(picture, cv2.merge([field] * 3), dtype=cv2.CV_8U)
    if chance[1] < 0.7:  # exposure, white balance and haze
        gains = np.exp(rng.normal(-0.05, 0.2) + rng.normal(0, 0.07, 3))
        haze = rng.uniform(0, 0.25) * (rng.random() < 0.3)
        curve = _RAMP ** np.exp(rng.normal(0, 0.25)) * gains * (1 - haze) + haze * rng.random()
        picture = cv2.LUT(picture, (curve * 255).clip(0, 255).astype(np.uint8))
    if chance[2] < 0.25:
        scale = rng.uniform(smallest, 0.9)
        small = cv2.resize(cv2.GaussianBlur(picture, (3, 3), 0.35 / scale), None, fx=scale, fy=scale)
        picture = cv2.resize(compress(small, rng) if chance[3] < 0.5 else small, (width, height))
    elif chance[2] < 0.3:  # motion
        picture = cv2.blur(picture, (3, 1) if chance[3] < 0.6 else (1, 3))
    elif chance[2] < 0.4:
        picture = compress(picture, rng)
    if chance[4] < 0.15:
        picture = add_noise(picture, rng, rng.uniform(2, 9))
    if chance[5] < grey:
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return picture


def add_noise(picture: np.ndarray, rng: np.random.Generator, spread: float, grey: bool = False) -> np.ndarray:
    noise = rng.standard_normal((*picture.shape[:2], 1 if grey else 3), dtype=np.float32) * np.float32(spread)
    return cv2.add(picture, noise.repeat(3, 2) if grey else noise, dtype=cv2.CV_8U)


def compress(picture: np.ndarray, rng: np.random.Generator, worst: int = 35, best: int = 90) -> np.ndarray:
    encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(worst, best))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def jitter(picture: np.ndarray, rng: np.random.Generator, amount: float = 1.0) -> np.ndarray:
    """Shift, turn and scale about the centre. An `amount` of 1 is the size of a landmark detector's error."""
    height, width = picture.shape[:2]
    turn, zoom, right, down = rng.normal(0, amount, 4)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 1.5 * turn, float(np.exp(0.02 * zoom)))
    matrix[:, 2] += (0.009 * width * right, 0.009 * height * down)
    return cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE).reshape(picture.shape)
