"""The pipelines that Pyraface is timed beside, each as its own documentation would have a user write it.

This imports nothing from Pyraface, so that a peer's start-up time and memory are its own.
"""

import os
import sys
from collections.abc import Callable

import cv2
import numpy as np

Embed = Callable[[np.ndarray], np.ndarray]
Pipeline = Callable[[np.ndarray], list[tuple[np.ndarray, np.ndarray]]]  # a picture -> each face's box and vector

TEMPLATE = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)], np.float32)
SCALE = 0.5  # YuNet then finds faces of 40 pixels
RUNTIMES = ("opencv", "onnxruntime", "openvino")


def network(runtime: str, file: str, shape: tuple[int, ...]) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    if runtime == "opencv":
        net = cv2.dnn.readNetFromONNX(file)
        names = net.getUnconnectedOutLayersNames()
        return lambda blob: net.setInput(blob) or dict(zip(names, net.forward(names)))
    if runtime == "onnxruntime":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(file, options)
        names, source = [output.name for output in session.get_outputs()], session.get_inputs()[0].name
        return lambda blob: dict(zip(names, session.run(names, {source: blob})))
    sys.modules["openvino_telemetry"] = None
    import openvino

    model = openvino.Core().read_model(file)
    model.reshape(list(shape))
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1})
    request = compiled.create_infer_request()
    places = {name: index for index, output in enumerate(compiled.outputs) for name in output.names}

    def run(blob: np.ndarray) -> dict[str, np.ndarray]:
        outputs = request.infer(blob, share_inputs=True).to_tuple()
        return {name: outputs[index] for name, index in places.items()}

    return run


def yunet(runtime: str, file: str) -> Callable[[np.ndarray], np.ndarray]:
    """A picture -> rows of box and landmarks. Outside OpenCV, `file` must take any input size."""
    detector = cv2.FaceDetectorYN.create(file, "", (320, 240), 0.7) if runtime == "opencv" else None
    networks = {}

    def detect(picture: np.ndarray) -> np.ndarray:
        small = cv2.resize(picture, None, fx=SCALE, fy=SCALE)
        if detector:
            detector.setInputSize(small.shape[1::-1])
            found = detector.detect(small)[1]
            return np.empty((0, 14)) if found is None else found[:, :14] / SCALE
        padded = cv2.copyMakeBorder(small, 0, -len(small) % 32, 0, -small.shape[1] % 32, cv2.BORDER_CONSTANT)
        blob = cv2.dnn.blobFromImage(padded)
        if blob.shape not in networks:
            networks[blob.shape] = network(runtime, file, blob.shape)
        out, rows, scores = networks[blob.shape](blob), [], []
        for stride in (8, 16, 32):
            score = np.sqrt(out[f"cls_{stride}"] * out[f"obj_{stride}"]).ravel()
            for index in np.flatnonzero(score > 0.7):
                cell, box = divmod(index, blob.shape[3] // stride)[::-1], out[f"bbox_{stride}"][0, index]
                size, points = np.exp(box[2:]), out[f"kps_{stride}"][0, index].reshape(5, 2) + cell
                rows.append(np.concatenate([box[:2] + cell - size / 2, size, points.ravel()]) * stride / SCALE)
                scores.append(float(score[index]))
        return np.array([rows[index] for index in cv2.dnn.NMSBoxes([row[:4] for row in rows], scores, 0.7, 0.3)])

    return detect


def reid(runtime: str, file: str) -> Embed:
    run = network(runtime, file, (1, 3, 128, 128))
    return lambda crop: run(cv2.dnn.blobFromImage(crop[:, 8:104], size=(128, 128)))["embedding"].ravel()


def with_reid(detect: Callable[[np.ndarray], np.ndarray], embed: Embed) -> Pipeline:
    def aligned(picture: np.ndarray, row: np.ndarray) -> np.ndarray:
        matrix = cv2.estimateAffinePartial2D(row[4:].reshape(5, 2), TEMPLATE, ransacReprojThreshold=99)[0]
        return cv2.warpAffine(picture, matrix, (112, 112))

    return lambda picture: [(row[:4], embed(aligned(picture, row))) for row in detect(picture)]


def with_sface(detect: Callable[[np.ndarray], np.ndarray], file: str) -> Pipeline:
    sface = cv2.FaceRecognizerSF.create(file, "")
    return lambda picture: [(row[:4], sface.feature(sface.alignCrop(picture, row)).ravel()) for row in detect(picture)]


def dlib() -> Pipeline:
    """Its default doubles the picture once, which is what finds faces of 40 pixels."""
    import face_recognition

    def pipeline(picture: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        rgb = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
        places = face_recognition.face_locations(rgb)
        boxes = [np.array((left, top, right - left, bottom - top)) for top, right, bottom, left in places]
        return list(zip(boxes, face_recognition.face_encodings(rgb, places)))

    return pipeline


if __name__ == "__main__":  # YUNET SFACE VIDEO: a line for each frame, until killed, to measure start-up and memory
    cv2.setNumThreads(1)
    peer = with_sface(yunet("opencv", sys.argv[1]), sys.argv[2])
    while (video := cv2.VideoCapture(sys.argv[3])).isOpened():
        while (frame := video.read()[1]) is not None:
            print(len(peer(frame)), flush=True)
