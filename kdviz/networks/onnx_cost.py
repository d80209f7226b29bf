"""The parameters and FLOPs of an ONNX file, read from its graph."""

import math
from importlib import import_module
from pathlib import Path
from typing import Any

# For each operation that multiplies and adds, which of its inputs is the second factor.
CONVOLUTIONS = {"Conv": 1, "FusedConv": 1, "ConvInteger": 1, "QLinearConv": 3}
PRODUCTS = {"Gemm": 1, "MatMul": 1, "MatMulInteger": 1, "QLinearMatMul": 3}
UNCOUNTED = {"ConvTranspose", "Einsum", "Attention", "LSTM", "GRU", "RNN", "If", "Loop", "Scan"}


def count(path: Path, height: int, width: int) -> tuple[int, int | None]:
    """Count the parameters, and the FLOPs for one picture where every shape can be worked out."""
    onnx = import_module("onnx")
    model = onnx.load_model(path, "protobuf", load_external_data=False)
    graph = model.graph
    ranges = {
        name for node in graph.node if "uantizeLinear" in node.op_type for name in node.input[1:]
    }
    weights = [
        tensor
        for tensor in graph.initializer
        if tensor.dims and tensor.data_type != onnx.TensorProto.INT64 and tensor.name not in ranges
    ]
    parameters = sum(math.prod(tensor.dims) for tensor in weights)

    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    image = next(one for one in graph.input if one.name not in shapes).type.tensor_type.shape.dim
    is_last = image[3].dim_value in (1, 3) and image[1].dim_value not in (1, 3)
    sizes = (1, height, width, 3) if is_last else (1, 3, height, width)
    for side, size in zip(image, sizes, strict=True):
        side.dim_value = side.dim_value if side.dim_value > 0 else size
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    try:
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except onnx.shape_inference.InferenceError:
        return parameters, None
    for value in (*inferred.input, *inferred.value_info, *inferred.output):
        shapes[value.name] = [side.dim_value for side in value.type.tensor_type.shape.dim]
    each = [_multiply_adds(node, shapes) for node in graph.node]
    total = 0 if None in each else 2 * sum(filter(None, each)) // image[0].dim_value
    return parameters, total or None


def _multiply_adds(node: Any, shapes: dict[str, list[int]]) -> int | None:
    """Count a node's multiply-adds. Unknown ones, as of a runtime's own operation, give None."""
    kind = node.op_type
    if kind in UNCOUNTED or node.domain not in ("", "ai.onnx"):
        return None
    if (place := (CONVOLUTIONS | PRODUCTS).get(kind)) is None:
        return 0
    factor, output = shapes.get(node.input[place]), shapes.get(node.output[0])
    if not (factor and output):
        return None
    if kind in CONVOLUTIONS:
        depth = math.prod(factor[1:])
    else:
        is_turned = any(one.name == "transB" and one.i for one in node.attribute)
        depth = factor[-1 if is_turned or len(factor) == 1 else -2]
    return math.prod(output) * depth or None
