"""An ONNX file on the CPU. It takes no torch, so a process that runs only these stays small."""

from pathlib import Path

import numpy as np
import onnxruntime


class OnnxSession:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Spinning would take the core that the per-frame lane and the other processes need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._input_names = [argument.name for argument in self._session.get_inputs()]
        self.placement = f"cpu, ONNX Runtime {self._session.get_modelmeta().custom_metadata_map['precision']}"

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))
