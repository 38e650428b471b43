"""The cosine between the largest faces in two photos, from a bundle's .tflite files and without Pyraface.

    pip install ai-edge-litert opencv-python-headless
    python litert_alone.py door.pyraface first.jpg second.jpg

It takes an int8 bundle with the built-in detector, and upright faces. docs/standalone.md explains each step.
"""

import json
import sys
import zipfile

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

TEMPLATE = np.array([38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j])
bundle = zipfile.ZipFile(sys.argv[1])
manifest = json.loads(bundle.read("manifest.json"))


def run(network: str, pixels: np.ndarray) -> np.ndarray:
    model = Interpreter(model_content=bundle.read(f"{network}.int8.tflite"))
    model.resize_tensor_input(source := model.get_input_details()[0]["index"], (1, *pixels.shape))
    model.allocate_tensors()
    model.set_tensor(source, (pixels[None].astype(np.int16) - 128).astype(np.int8))
    model.invoke()
    scale, zero = (output := model.get_output_details()[0])["quantization"]
    return (model.get_tensor(output["index"])[0].astype(np.float32) - zero) * scale


def cut(photo: np.ndarray, step: complex, origin: complex, side: int) -> np.ndarray:
    """The square whose pixel z, as x + iy, is the photo's origin + step * z."""
    matrix = np.array([(step.real, -step.imag, origin.real), (step.imag, step.real, origin.imag)])
    smooth = cv2.GaussianBlur(photo, (0, 0), 0.3 * abs(step))
    return cv2.warpAffine(
        smooth, matrix, (side, side), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    )


def faces(photo: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """The size and the five points of the likeliest face at each of three scales."""
    found = []
    for shrink in (2.5, 10, 40):
        level = cv2.resize(photo, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        blocks = run("proposer", np.pad(level, [(0, -side % 16) for side in level.shape[:2]] + [(0, 0)]))
        cells = blocks.reshape(*blocks.shape[:2], 4, 2, 2).transpose(2, 0, 3, 1, 4).reshape(4, 2 * len(blocks), -1)
        row, column = np.unravel_index(cells[0].argmax(), cells[0].shape)
        _, right, down, growth = cells[:, row, column]
        centre = complex(column + 0.5 + 2 * right, row + 0.5 + 2 * down) * 8 * shrink
        size = 28 * np.exp(growth) * shrink
        for _ in range(2):  # the second time, the face is in the middle
            step = complex(1.4 * size / 64)
            output = run("refiner", cut(photo, step, centre - step * (31.5 + 31.5j), 64)).ravel()
            points = centre + (output[3::2] + 1j * output[4::2]) * 0.56 * size
            centre, size = points[0], size * np.exp(output[1:3].mean())
        if 1 / (1 + np.exp(-8 * output[0])) >= manifest["detector_threshold"]:
            found.append((size, points[1:]))
    return found


def embed(path: str) -> np.ndarray:
    photo, how = cv2.imread(path), manifest["preprocess"]
    if photo is None or not (found := faces(photo)):
        sys.exit(f"{path}: no face found")
    if how["lighting"] not in ("none", "levels") or how["channels"] != 3:
        sys.exit("this example takes a colour network whose lighting is none or levels")
    points = max(found, key=lambda face: face[0])[1]
    scale, shift = np.polyfit(points, TEMPLATE, 1)  # the least-squares similarity onto the template
    x, y, width, height = how["window"]
    crop = cut(photo, 1 / scale, -shift / scale, 112)[y : y + height, x : x + width]
    pixels = cv2.resize(crop, how["size"], interpolation=cv2.INTER_AREA)
    if how["lighting"] == "levels":
        rows, columns = pixels.shape[:2]
        middle = pixels[rows * 3 // 8 : rows * 15 // 16, columns // 4 : columns * 3 // 4]
        gain, mean = 30 / np.clip(middle.std((0, 1)).mean(), 4, 30), middle.mean()
        pixels = np.clip((pixels - mean) * gain + 110 + (mean - 110) / gain, 0, 255).round()
    vector = run("embedder", pixels).ravel()[: -4 if manifest.get("least_quality") else None]
    if "centre.npy" in bundle.namelist():
        vector = vector - np.load(bundle.open("centre.npy"))
    return vector / np.linalg.norm(vector)


print(f"{embed(sys.argv[2]) @ embed(sys.argv[3]):.3f}")
