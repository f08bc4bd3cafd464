"""ONNX Runtime sessions that keep to one thread."""

from collections.abc import Sequence

import onnxruntime


def open_session(model: bytes, providers: Sequence[str] = ("CPUExecutionProvider",)) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a buffer for each size of input, and is no faster
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=providers)
