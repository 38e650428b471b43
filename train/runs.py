"""A run: a folder that describes itself, and holds all that export needs. See docs/formats.md."""

import hashlib
import io
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from torch import nn

from pyraface.edge.errors import PyrafaceError
from pyraface.edge.files import settle, write_together
from pyraface.edge.models.preprocess import Preprocess
from pyraface.train.data import Dataset
from pyraface.train.detector import DetectorNets
from pyraface.train.gated import GatedConfig, GatedPyramid
from pyraface.train.lenet import LeNet, LeNetConfig
from pyraface.train.liveness.network import LivenessNet
from pyraface.train.pcnn import PCNN, PCNNConfig

FORMAT = 2
DESCRIPTION, WEIGHTS, ARRAYS, METRICS = "run.json", "weights.safetensors", "arrays.npz", "metrics.json"
PRETRAINED = Path(__file__).with_name("pretrained")


@dataclass
class Run:
    network: str  # lenet, pcnn, gated, detector or liveness
    model: nn.Module
    preprocess: Preprocess = field(default_factory=Preprocess)
    people: list[str] = field(default_factory=list)  # whom the bundle will carry
    calibration: dict[str, Any] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # crops, labels and split; a cohort

    @property
    def dataset(self) -> Dataset:
        return Dataset(self.people, self.arrays["crops"], self.arrays["labels"], self.arrays["split"])

    def save(self, folder: Path, half: bool = False) -> None:
        state = {name: tensor.detach().cpu().contiguous() for name, tensor in self.model.state_dict().items()}
        state = {name: tensor.half() if half and tensor.ndim > 1 else tensor for name, tensor in state.items()}
        arrays = io.BytesIO()
        np.savez(arrays, **self.arrays)  # type: ignore[arg-type]
        files = {WEIGHTS: safetensors.torch.save(state), ARRAYS: arrays.getvalue()}
        config = getattr(self.model, "config", None)
        description = {
            "format": FORMAT,
            "network": self.network,
            "config": config and asdict(config),
            "preprocess": asdict(self.preprocess),
            "people": self.people,
            "calibration": self.calibration,
            "settings": self.settings,
            "checksums": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        }
        for name, fields in ((METRICS, self.metrics), (DESCRIPTION, description)):
            files[name] = json.dumps(fields, indent=1).encode() + b"\n"
        write_together(folder, files)

    @classmethod
    def load(cls, folder: Path) -> "Run":
        settle(folder)
        if not (folder / DESCRIPTION).is_file():
            raise PyrafaceError(
                f"{folder}: not a finished run; run `pyraface train` with this --out, to start or resume"
            )
        try:
            fields = json.loads((folder / DESCRIPTION).read_bytes())
            if fields["format"] > FORMAT:
                raise PyrafaceError(f"{folder}: has format {fields['format']}, newer than {FORMAT}; upgrade Pyraface")
            files = {name: (folder / name).read_bytes() for name in (WEIGHTS, ARRAYS)}
            for name, content in files.items():
                if hashlib.sha256(content).hexdigest() != fields["checksums"][name]:
                    raise ValueError(f"{name} does not match its checksum")
            model = _build(fields["network"], fields["config"] or {})
            model.load_state_dict(safetensors.torch.load(files[WEIGHTS]))
            if fields["format"] == 1:
                fields["calibration"] = fields["thresholds"]
            rest = {key: fields[key] for key in ("people", "calibration", "settings")}
            metrics, arrays = json.loads((folder / METRICS).read_bytes()), dict(np.load(io.BytesIO(files[ARRAYS])))
            preprocess = Preprocess.from_json(fields["preprocess"])
            return cls(fields["network"], model.eval(), preprocess, metrics=metrics, arrays=arrays, **rest)
        except PyrafaceError:
            raise
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise PyrafaceError(f"{folder}: the run is incomplete or altered ({error}); train it again") from None


def _build(network: str, config: dict[str, Any]) -> nn.Module:
    if network == "detector":
        return DetectorNets()
    if network == "liveness":
        return LivenessNet()
    if network == "gated":
        return GatedPyramid(GatedConfig(**config))
    return LeNet(LeNetConfig(**config)) if network == "lenet" else PCNN(PCNNConfig(**config))
