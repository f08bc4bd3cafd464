"""Rewrites a network's PReLU layers as layers that ONNX Runtime runs faster on a CPU, with the same output.

PReLU(x) = slope * x + (1 - slope) * ReLU(x). Each product is written as a depthwise 1 x 1 convolution. ONNX Runtime
keeps its own memory layout between convolutions, whereas it converts to the plain layout and back around every PReLU.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def has_prelu(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "PRelu" for node in model.graph.node)


def replace_prelu(model: onnx.ModelProto) -> None:
    """Rewrite, in place, each PReLU that takes a float feature map and has one constant slope for each channel."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in inferred}
    nodes = []
    for node in graph.node:
        if node.op_type == "PRelu" and node.input[1] in constants:
            shape, slope = shapes.get(node.input[0], []), numpy_helper.to_array(constants[node.input[1]])
            if len(shape) == 4 and slope.shape[-3:] == (shape[1], 1, 1) and slope.size == shape[1]:
                nodes += _as_convolutions(graph, node.input[0], node.output[0], slope.reshape(-1, 1, 1, 1))
                continue
        nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)


def _as_convolutions(graph: onnx.GraphProto, source: str, result: str, slope: np.ndarray) -> list[onnx.NodeProto]:
    def scaled(value: str, factors: np.ndarray, name: str) -> onnx.NodeProto:
        graph.initializer.append(numpy_helper.from_array(factors, f"{name}/factors"))
        return helper.make_node("Conv", [value, f"{name}/factors"], [name], group=len(factors), kernel_shape=[1, 1])

    relu, linear, rectified = (f"{result}/{part}" for part in ("relu", "linear", "rectified"))
    return [
        helper.make_node("Relu", [source], [relu]),
        scaled(source, slope, linear),
        scaled(relu, 1 - slope, rectified),
        helper.make_node("Add", [linear, rectified], [result]),
    ]
