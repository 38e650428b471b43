"""How a ready-made ONNX embedder wants its input. Teachers and packed embedders are both described here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InputStyle:
    """The network takes NCHW floats: (pixel - mean) / scale, over `window` of the aligned crop."""

    window: tuple[int, int, int, int] = (0, 0, 112, 112)
    rgb: bool = True
    mean: float = 0.0
    scale: float = 1.0


STYLES = {
    "sface": InputStyle(),
    "arcface": InputStyle(mean=127.5, scale=127.5),
    "reid-0095": InputStyle(window=(8, 0, 96, 112), rgb=False),
}
