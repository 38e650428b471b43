"""Writes a TFLite file, tensor by tensor, on LiteRT's own schema classes."""

from dataclasses import dataclass
from typing import Any, cast

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


@dataclass(frozen=True)
class Quantisation:
    """real = (stored - zero) * scale, with one scale, or one for each index of `axis`."""

    scales: tuple[float, ...]
    zero: int = 0
    axis: int = 0


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]
    quantisation: Quantisation | None


def options(kind: str, **fields: Any) -> Any:
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        setattr(table, name, value)
    return table


class Writer:
    def __init__(self) -> None:
        self.model: Any = schema.ModelT()  # the schema calls every list optional
        self.graph: Any = schema.SubGraphT()
        self.model.version, self.model.description = 3, "Pyraface"
        self.model.subgraphs, self.model.buffers, self.model.operatorCodes = [self.graph], [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []

    def tensor(self, shape: tuple[int, ...], dtype: Any, quantisation: Quantisation | None = None) -> Tensor:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if quantisation:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = list(quantisation.scales)
            tensor.quantization.zeroPoint = [quantisation.zero] * len(quantisation.scales)
            tensor.quantization.quantizedDimension = quantisation.axis
        self.graph.tensors.append(tensor)
        return Tensor(len(self.graph.tensors) - 1, shape, quantisation)

    def constant(self, array: np.ndarray, quantisation: Quantisation | None = None) -> Tensor:
        tensor, buffer = self.tensor(array.shape, array.dtype, quantisation), schema.BufferT()
        buffer.data = cast(Any, np.frombuffer(array.tobytes(), np.uint8))
        self.graph.tensors[tensor.index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return tensor

    def integers(self, values: Any) -> Tensor:
        return self.constant(np.array(values, np.int32))

    def operator(
        self, name: str, inputs: list[Tensor], shape: tuple[int, ...], scale: Quantisation | None, table: Any = None
    ) -> Tensor:
        """Append an operator and return its output: int8 with a `scale`, and float without."""
        output = self.tensor(shape, np.int8 if scale else np.float32, scale)
        number, codes = getattr(schema.BuiltinOperator, name), self.model.operatorCodes
        if all(code.builtinCode != number for code in codes):
            code = schema.OperatorCodeT()
            code.builtinCode, code.deprecatedBuiltinCode = number, min(number, 127)
            codes.append(code)
        operator = schema.OperatorT()
        operator.opcodeIndex = [code.builtinCode for code in codes].index(number)
        operator.inputs, operator.outputs = [tensor.index for tensor in inputs], [output.index]
        if table is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__.removesuffix("T"))
            operator.builtinOptions = table
        self.graph.operators.append(operator)
        return output

    def finish(self, source: Tensor, result: Tensor) -> bytes:
        self.graph.inputs, self.graph.outputs = [source.index], [result.index]
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())
