"""Embedders with other score scales, made from the test embedder, to show that nothing depends on its own."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from facequorum.experts import Background, Embedder
from facequorum.vision.runtime import open_session

KINDS = ("as it is", "cosine too low", "centred", "crowded")


def reshaped(embedder: Embedder, kind: str) -> Embedder:
    """Centred, strangers' cosines lie around 0, as with SFace. Crowded, they lie around 0.99."""
    if kind in KINDS[:2]:
        return embedder if kind == "as it is" else replace(embedder, impostor_cosine=0.9)
    crops = np.stack([face.crop[8:120, 8:120].transpose(2, 0, 1) for face in Background.load().synthetic_faces()])
    (outputs,) = open_session(embedder.network).run(None, {"data": crops.astype(np.float32)})
    shift, cosine = {"centred": (-outputs.mean(0), 0.55), "crowded": (np.full(128, 0.4), 0.993)}[kind]
    model = onnx.load_from_string(embedder.network)
    for operation, constant in (("Add", shift), ("Mul", np.array(7))):
        model.graph.initializer.append(numpy_helper.from_array(constant.astype(np.float32), f"{operation}_by"))
        model.graph.node.append(
            helper.make_node(operation, [model.graph.output[0].name, f"{operation}_by"], [operation])
        )
        model.graph.output[0].name = operation
    return replace(embedder, network=model.SerializeToString(), impostor_cosine=cosine)
