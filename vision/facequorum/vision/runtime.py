"""ONNX Runtime sessions that use one thread and send no telemetry.

Importing `facequorum.vision` imports this module, so telemetry is off before any other module loads ONNX Runtime.
"""

from collections.abc import Sequence

from facequorum.common.telemetry import disable_telemetry

disable_telemetry()

import onnxruntime  # noqa: E402


def open_session(model: bytes, providers: Sequence[str] = ("CPUExecutionProvider",)) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # in case the program had loaded ONNX Runtime before importing this
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a buffer for each size of input, and is no faster
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=providers)
