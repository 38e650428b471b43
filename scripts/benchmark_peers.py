"""Pyraface beside its peers, on one thread and the same frames. docs/benchmarks.md says how to set it up."""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import onnx

from pyraface.edge.errors import UnusableFaceError
from pyraface.edge.evaluation.bench import cpu_milliseconds, noisy_frames
from pyraface.edge.evaluation.metrics import fold_accuracy
from pyraface.edge.evaluation.protocols import pair_scores, read_pairs
from pyraface.edge.evaluation.samples import Sample
from pyraface.edge.media.albums import list_items, list_people
from pyraface.edge.models.bundle import Bundle
from pyraface.edge.recognizer import Recognizer
from pyraface.export.to_tflite import to_tflite
from scripts import peers
from scripts.data import DATA, REID, YUNET, clips, lfw_pairs
from scripts.processes import keep_to_one_core

ROUNDS = 7
DEFAULT = ("auto", "auto")  # a runtime and a precision


def lfw_accuracy(pipeline: peers.Pipeline, step: int) -> float:
    @cache
    def sample(item: object) -> Sample:
        found = pipeline(item.picture())
        return Sample(min(found, key=lambda f: np.hypot(*(f[0][:2] + f[0][2:] / 2 - (75, 80))))[1] if found else None)

    pairs, same = read_pairs(list_people(DATA / "lfw.zip")[0], lfw_pairs())
    sides = [(sample(first), sample(second)) for first, second in pairs[::step]]
    return fold_accuracy(pair_scores(sides), same[::step])[0]


def fastest(title: str, make: Callable[[str], Callable], inputs: list[np.ndarray]) -> tuple[str, Callable]:
    options = {runtime: make(runtime) for runtime in peers.RUNTIMES}
    times = {runtime: cpu_milliseconds(job, inputs) for runtime, job in options.items()}
    print(f"{title}: " + ", ".join(f"{runtime} {ms:.2f} ms" for runtime, ms in times.items()))
    best = min(times, key=times.__getitem__)
    return best, options[best]


def freed(source: Path, folder: Path, any_size: bool) -> str:
    """A copy without the stale inputs that new runtimes refuse, and for YuNet without its fixed size."""
    model = onnx.load(source)
    del model.graph.input[1:], model.graph.value_info[:]
    if any_size:
        sides = [*model.graph.input[0].type.tensor_type.shape.dim[2:]]
        for number, side in enumerate(sides + [output.type.tensor_type.shape.dim[1] for output in model.graph.output]):
            side.dim_param = f"side{number}"
    onnx.save(model, folder / source.name)
    return str(folder / source.name)


def peer_pipelines(sface: Path | None, dlib: bool, folder: Path, photos: list[np.ndarray]) -> dict[str, peers.Pipeline]:
    any_size = freed(YUNET, folder, any_size=True)
    first, detect = fastest("YuNet", lambda r: peers.yunet(r, str(YUNET) if r == "opencv" else any_size), photos)
    second, embed = fastest("reid-0095", lambda runtime: peers.reid(runtime, str(REID)), [photos[0][:112, :112]])
    found = {f"YuNet ({first}) + reid-0095 ({second})": peers.with_reid(detect, embed)}
    if sface:
        found["OpenCV YuNet + SFace"] = peers.with_sface(peers.yunet("opencv", str(YUNET)), freed(sface, folder, False))
    if dlib and find_spec("face_recognition"):
        found["dlib face_recognition"] = peers.dlib()
    return found


def with_float_tflite(folder: Path) -> Path:
    bundle = Bundle.open()
    for name in (name for name in bundle.names if name.endswith("float.onnx")):
        bundle.add(name.replace("onnx", "tflite"), to_tflite(onnx.load_from_string(bundle.read(name))))
    bundle.save(folder / "all.pyraface")
    return folder / "all.pyraface"


def video_milliseconds(recognizer: Recognizer, videos: list[list[np.ndarray]]) -> float:
    """Each clip starts with a new tracker, so each holds a new visitor."""

    def play(frames: list[np.ndarray]) -> None:
        recognizer.tracker = recognizer.new_tracker()
        for frame in frames:
            recognizer.track(frame)

    return cpu_milliseconds(play, videos) * len(videos) / sum(map(len, videos))


def compare(
    variants: list[tuple[str, str]], rounds: int, sface: Path | None = None, dlib: bool = False, pairs_step: int = 0
) -> None:
    videos = [clip for own in clips().values() for clip in own]
    photos = [frame for clip in videos for frame in clip[::16]]
    empty = noisy_frames(cv2.resize(list_items(DATA / "scenes-empty.zip")[0].picture(), (640, 480)))

    def ours(recognizer: Recognizer) -> tuple[float, ...]:
        times = cpu_milliseconds(recognizer.identify, photos), video_milliseconds(recognizer, videos)
        return *times, cpu_milliseconds(recognizer.new_tracker().update, empty)

    def theirs(pipeline: peers.Pipeline) -> tuple[float, ...]:
        photo = cpu_milliseconds(pipeline, photos)
        return photo, photo, cpu_milliseconds(pipeline, empty[:10])

    with tempfile.TemporaryDirectory() as name, ExitStack() as opened:
        others, bundle = peer_pipelines(sface, dlib, Path(name), photos), with_float_tflite(Path(name))
        rows = {}
        for runtime, precision in variants:
            recognizer = opened.enter_context(Recognizer(bundle, ":memory:", runtime=runtime, precision=precision))
            for person, own in list(clips().items())[:3]:
                for frame in own[0][::12]:
                    with suppress(UnusableFaceError):  # a hand is over the face in some
                        recognizer.enroll(person, frame)
            rows[f"Pyraface, {recognizer.model.description}"] = partial(_ours, recognizer), partial(ours, recognizer)
        rows |= {title: (pipeline, partial(theirs, pipeline)) for title, pipeline in others.items()}
        # In turns, so that a machine's slow spells fall on all alike.
        medians = np.median([[timed() for _, timed in rows.values()] for _ in range(rounds)], axis=0)
        print(f"{'CPU ms':52}{'photo':>9}{'video':>9}{'empty':>9}{'LFW':>9}")
        for (title, (pipeline, _)), (photo, video, still) in zip(rows.items(), medians):
            accuracy = f"{lfw_accuracy(pipeline, pairs_step):.2%}" if pairs_step else ""
            print(f"{title:52}{photo:9.3f}{video:9.3f}{still:9.3f}{accuracy:>9}", flush=True)
    print(
        "The peers have no tracking, so a frame of video costs them a photo. That is where the video ratio comes from."
    )


def _ours(recognizer: Recognizer, picture: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(np.array(face.box), face.embedding) for face in recognizer.identify(picture)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sface", type=Path, help="SFace's ONNX file")
    parser.add_argument("--pairs-step", type=int, default=1, help="use every Nth pair of LFW; 0 for none")
    arguments = parser.parse_args()
    keep_to_one_core()
    variants = [(runtime, precision) for precision in ("int8", "float") for runtime in ("litert", "onnx")]
    compare(variants, ROUNDS, arguments.sface, True, arguments.pairs_step)


if __name__ == "__main__":
    main()
