"""A network in 8-bit integers."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

from facequorum.vision import Array


def quantised(network: Array | bytes, examples: Sequence[Mapping[str, Array]]) -> bytes:
    """`examples` are inputs that show the range of each layer. Weights get 7 bits, lest older processors overflow."""
    import onnx
    from onnxruntime import quantization

    remaining = iter(examples)
    with tempfile.TemporaryDirectory(prefix="facequorum-") as scratch:
        logging.root.addFilter(quiet := lambda record: False)  # the quantiser gives advice to the root logger
        try:
            quantization.quantize_static(
                onnx.load_from_string(bytes(network)),
                output := Path(scratch, "quantised.onnx"),
                SimpleNamespace(get_next=lambda: next(remaining, None)),
                quant_format=quantization.QuantFormat.QOperator,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.root.removeFilter(quiet)
        return output.read_bytes()
