"""Makes a copy of an ONNX network that computes in 8-bit integers."""

import logging
from collections.abc import Mapping, Sequence
from types import SimpleNamespace

from facequorum.common.scratch import scratch_folder
from facequorum.vision import Array


def quantised(network: Array | bytes, examples: Sequence[Mapping[str, Array]]) -> bytes:
    """`examples` are typical inputs, from which the range of each layer's values is measured.

    Weights use only 7 bits, because 8-bit products can overflow on processors without VNNI instructions.
    """
    import onnx
    from onnxruntime import quantization

    remaining = iter(examples)
    with scratch_folder() as scratch:
        logging.root.addFilter(quiet := lambda record: False)  # the quantiser gives advice to the root logger
        try:
            quantization.quantize_static(
                onnx.load_from_string(bytes(network)),
                output := scratch / "quantised.onnx",
                SimpleNamespace(get_next=lambda: next(remaining, None)),
                quant_format=quantization.QuantFormat.QOperator,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.root.removeFilter(quiet)
        return output.read_bytes()
