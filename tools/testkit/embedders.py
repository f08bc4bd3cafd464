"""SFace, and embedders with other score scales, to show that nothing depends on one embedder's scale."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from facequorum.experts import Background, Embedder
from facequorum.server.models.manifest import Models, read_folder
from facequorum.vision.runtime import open_session
from tools.testkit.datasets import STANDIN_FOLDER, sface_folder

SFACE, STANDIN = "SFace", "stand-in"
KINDS = (SFACE, STANDIN, "stand-in, centred", "stand-in, crowded")


def models_of(kind: str | None) -> Models:
    """YuNet with the embedder of one of `KINDS`, or no pretrained networks for None."""
    if kind is None:
        return Models()
    if kind == SFACE:
        return read_folder(sface_folder())
    models = read_folder(STANDIN_FOLDER)
    if kind == STANDIN:
        return models
    return replace(models, embedder=_reshaped(models.embedder, kind.removeprefix(f"{STANDIN}, ")))


def _reshaped(embedder: Embedder, kind: str) -> Embedder:
    """Different people's cosines lie around 0.84 with the stand-in, around 0 when centred, and 0.99 when crowded."""
    crops = np.stack([face.crop[8:120, 8:120].transpose(2, 0, 1) for face in Background.load().population.clear_faces])
    (outputs,) = open_session(embedder.network).run(None, {"data": crops.astype(np.float32)})
    shift = {"centred": -outputs.mean(0), "crowded": np.full(128, 0.4)}[kind]
    model = onnx.load_from_string(embedder.network)
    for operation, constant in (("Add", shift), ("Mul", np.array(7))):
        model.graph.initializer.append(numpy_helper.from_array(constant.astype(np.float32), f"{operation}_by"))
        model.graph.node.append(
            helper.make_node(operation, [model.graph.output[0].name, f"{operation}_by"], [operation])
        )
        model.graph.output[0].name = operation
    return replace(embedder, network=model.SerializeToString())


def useless_embedder() -> Embedder:
    """A random projection of the pixels: a network that runs, and knows nothing about faces."""
    weights = np.random.default_rng(0).normal(size=(3 * 112 * 112, 32)).astype(np.float32)
    data = helper.make_tensor_value_info("data", onnx.TensorProto.FLOAT, (1, 3, 112, 112))
    out = helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, (1, 32))
    nodes = [helper.make_node("Flatten", ["data"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["out"])]
    graph = helper.make_graph(nodes, "useless", [data], [out], [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    return Embedder(model.SerializeToString(), 127.5, 1 / 128)
