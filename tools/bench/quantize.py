"""Quantizes a model with ONNX Runtime's quantizer, as its users would."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from bench import networks

CALIBRATION_IMAGES = 8


class Images(quantization.CalibrationDataReader):
    """Images of the kind that the model is run on."""

    def __init__(self, source: Path) -> None:
        (port,) = onnx.load(source, load_external_data=False).graph.input
        self.feeds = ({port.name: networks.images(1).numpy()} for _ in range(CALIBRATION_IMAGES))

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self.feeds, None)


def statically(source: Path, target: Path, **options: object) -> None:
    quantization.quantize_static(source, target, Images(source), per_channel=True, **options)


# By the last part of a model's name. All that is not stated is the quantizer's default.
SCHEMES: dict[str, Callable[[Path, Path], None]] = {
    "qdq": statically,
    "qoperator": partial(statically, quant_format=QuantFormat.QOperator, activation_type=QuantType.QUInt8),
    "dynamic": quantization.quantize_dynamic,
}
