"""An export's convolutions in int8, with ranges calibrated on examples."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from torch import Tensor

# What a ResNet is made of. Leaving any of them in float would convert back and forth at every block.
OPERATORS = ["Conv", "Relu", "Add", "MaxPool"]


class _Examples(CalibrationDataReader):
    def __init__(self, names: list[str], examples: Sequence[tuple[Tensor, ...]]) -> None:
        self._feeds = ({name: x.numpy() for name, x in zip(names, one, strict=True)} for one in examples)

    def get_next(self) -> dict | None:
        return next(self._feeds, None)


def quantize_convolutions(model: onnx.ModelProto, examples: Sequence[tuple[Tensor, ...]], target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # This level folds each batch norm into its convolution, and adds nothing that is particular to this machine.
        options, folded = onnxruntime.SessionOptions(), f"{folder}/folded.onnx"
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath, options.log_severity_level = folded, 3
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        nodes = onnx.load(folded).graph.node
        last = max(place for place, node in enumerate(nodes) if node.op_type == "Conv")
        logging.disable(logging.WARNING)  # it advises on each tensor that it leaves alone
        try:
            quantize_static(
                folded,
                target,
                _Examples([argument.name for argument in session.get_inputs()], examples),
                op_types_to_quantize=OPERATORS,
                nodes_to_quantize=[node.name for node in nodes[: last + 1] if node.op_type in OPERATORS],
                per_channel=True,
                reduce_range=True,
                activation_type=QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
