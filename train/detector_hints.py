"""YuNet's inner maps as hints for the proposer (Romero et al., 2015): they say more of each cell than its label."""

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor, nn
from torch.nn import functional

from pyraface.edge.models.runtimes.onnx import CPU, import_onnxruntime
from pyraface.edge.vision.cascade import BLOCK, STRIDE

MAPS = 64  # that each of YuNet's heads reads
HEAD = 5  # operators from those maps to its scores


class YuNetMaps:
    """(N, H, W, 3) BGR pictures, with sides in multiples of 32 -> its maps on the proposer's cells and blocks."""

    def __init__(self, yunet: bytes) -> None:
        model = onnx.load_from_string(yunet)
        graph, taps = model.graph, [f"cls_{STRIDE}", f"cls_{BLOCK}"]
        sources = {node.output[0]: node.input[0] for node in graph.node if node.input}
        for _ in range(HEAD):
            taps = [sources[tap] for tap in taps]
        del graph.output[:], graph.value_info[:]
        graph.output.extend(map(helper.make_empty_tensor_value_info, taps))
        graph.input[0].type.tensor_type.ClearField("shape")
        ort = import_onnxruntime()
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3  # a forked loader has no other threads
        self.session = ort.InferenceSession(model.SerializeToString(), options, providers=[CPU])
        self.source = graph.input[0].name

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """For each block, the maps of its four cells and then its own."""
        planes = pictures.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        cells, blocks = map(np.concatenate, zip(*(self.session.run(None, {self.source: x[None]}) for x in planes)))
        return torch.cat([functional.pixel_unshuffle(torch.from_numpy(cells), 2), torch.from_numpy(blocks)], 1).numpy()


class Hints(nn.Module):
    """How far the teacher's maps are from a linear function of the student's, as a share of their variance."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.adapter = nn.Conv2d(width, 5 * MAPS, 1)
        nn.init.zeros_(self.adapter.weight)

    def forward(self, features: Tensor, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        centred = maps - maps.mean((0, 2, 3), keepdim=True)
        return functional.mse_loss(self.adapter(features).float(), centred / centred.std())
