"""Turns a network into an ONNX file, and checks that int8 has not damaged it."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch
from tqdm import tqdm

from seesay_models.errors import ModelError
from seesay_models.runtime.convolutions import quantize_convolutions
from seesay_models.runtime.int8 import Float16Embedding, quantize
from seesay_models.runtime.network import ExportSpec, OnnxNetwork
from seesay_models.runtime.onnx_session import save_packed

OPSET = 23
MIN_COSINE = 0.98


@torch.no_grad()
def export(spec: ExportSpec, path: Path, threads: int) -> None:
    usual_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with tqdm(total=4, desc=f"Preparing {spec.name}", unit="step") as progress:
        module = spec.build().eval().requires_grad_(False)
        examples = spec.examples()
        expected = module(*examples[-1])[0]
        progress.update()
        if spec.int8:
            quantize(module, spec.int8, examples[:-1])
        for name in spec.float16_tables:
            module.set_submodule(name, Float16Embedding(module.get_submodule(name)))
        progress.update()
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module, examples[0], dynamic_shapes=spec.dynamic_axes, opset_version=OPSET, verbose=False
            )
        assert program is not None
        program.model.metadata_props["precision"] = "int8" if spec.int8 else "float32"
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            plain = Path(folder) / path.name
            if spec.int8_convolutions:
                quantize_convolutions(program.model_proto, examples[:-1], plain)
            else:
                program.save(plain, external_data=True)
            save_packed(plain, path)
        progress.update()
        actual = OnnxNetwork(path, threads)(*examples[-1])[0]
        cosine = float(torch.cosine_similarity(actual, expected, dim=-1).mean())
        progress.set_postfix_str(f"cosine {cosine:.3f}", refresh=False)
        progress.update()
    torch.set_num_threads(usual_threads)
    if not cosine >= MIN_COSINE:
        raise ModelError(
            f"The export of {spec.model} ({spec.name}) has a cosine of {cosine:.3f} to the "
            f"original, under the {MIN_COSINE} that is required. Use this model on a GPU."
        )
