"""Round a quantised network's weights again, so that each layer's output stays as near to float's as it can."""

import copy
from collections.abc import Iterable

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import NodeProto, helper, numpy_helper

from pyraface.edge.models.runtimes.onnx import CPU, import_onnxruntime

PATCHES = 48  # of each picture, at each layer
DAMPING = 1e-4  # of the inputs' mean variance


def refine_rounding(model: onnx.ModelProto, quantised: onnx.ModelProto, feeds: Iterable[dict[str, np.ndarray]]) -> None:
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm") and len(node.input) == 3]
    tensors = {tensor.name: tensor for graph in (model.graph, quantised.graph) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in quantised.graph.node}
    twins = {node.name: node for node in quantised.graph.node}
    kernels = [tuple(tensors[layer.input[1]].dims[2:]) for layer in layers]
    for layer, patches in zip(layers, _patches(model, layers, kernels, feeds)):
        (stored, step, *_), (bias, bias_step, *_) = (
            [tensors[name] for name in makers[source].input] for source in twins[layer.name].input[1:]
        )
        count, steps = stored.dims[0], numpy_helper.to_array(step).reshape(-1, 1)
        exact = numpy_helper.to_array(tensors[layer.input[1]]).reshape(count, -1) / steps
        rounded, mean = numpy_helper.to_array(stored).reshape(count, -1), patches.mean(0)
        if dense := exact.shape[1] == len(mean):
            rounded = _compensated(exact, patches - mean, int(np.abs(rounded).max()))
            stored.CopyFrom(numpy_helper.from_array(rounded.reshape(stored.dims), stored.name))
        # What is left of the error shifts the output by its product with the mean input. Take that out of the bias.
        shift = ((rounded - exact) * steps * (mean if dense else mean.reshape(count, -1))).sum(1)
        corrected = numpy_helper.to_array(bias) - np.round(shift / numpy_helper.to_array(bias_step))
        bias.CopyFrom(numpy_helper.from_array(corrected.astype(np.int32), bias.name))


def _compensated(weights: np.ndarray, inputs: np.ndarray, limit: int) -> np.ndarray:
    """Round one input's weights at a time, and let those of the rest make up for it (GPTQ: Frantar et al., 2022)."""
    covariance = inputs.T.astype(np.float64) @ inputs
    # With few inputs for their width, they seem to agree more than they do.
    damping = (DAMPING * np.diag(covariance).mean() + 1e-9) + np.diag(covariance) * (len(covariance) / len(inputs)) ** 2
    order = np.argsort(-np.diag(covariance))
    passes = np.linalg.cholesky(np.linalg.inv((covariance + np.diag(damping))[np.ix_(order, order)]))
    left = weights.T[order].astype(np.float64)
    rounded, errors = np.empty(left.shape, np.int8), np.empty_like(left)
    for index, column in enumerate(order):
        wanted = left[index] - passes[index, :index] @ errors[:index]
        rounded[column] = wanted.round().clip(-limit, limit)
        errors[index] = (wanted - rounded[column]) / passes[index, index]
    return rounded.T


def _patches(
    model: onnx.ModelProto,
    layers: list[NodeProto],
    kernels: list[tuple[int, ...]],
    feeds: Iterable[dict[str, np.ndarray]],
) -> list[np.ndarray]:
    """For each layer, a sample of what its kernel covers, a row each."""
    probed, names = copy.deepcopy(model), sorted({node.input[0] for node in layers})
    del probed.graph.output[:]
    probed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = import_onnxruntime().InferenceSession(probed.SerializeToString(), providers=[CPU])
    samples: list[list[np.ndarray]] = [[] for _ in layers]
    rng = np.random.default_rng(0)
    for feed in feeds:
        values = dict(zip(names, session.run(names, feed)))
        for sample, layer, kernel in zip(samples, layers, kernels):
            maps = values[layer.input[0]][0]
            if not kernel:
                sample.append(maps[None])
                continue
            windows = sliding_window_view(maps, (len(maps), *kernel))[0]
            places = windows.shape[0] * windows.shape[1]
            rows, columns = np.divmod(rng.choice(places, min(PATCHES, places), replace=False), windows.shape[1])
            sample.append(windows[rows, columns].reshape(len(rows), -1))
    return [np.concatenate(sample) for sample in samples]
