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
KINDS = (SFACE, STANDIN, "stand-in, cosine too low", "stand-in, centred", "stand-in, crowded")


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
    if kind == "cosine too low":
        return replace(embedder, impostor_cosine=0.9)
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
