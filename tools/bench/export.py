"""Writes the named models and their inputs to the cache, unless they are there."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from bench import catalog, chains, networks, pretrained, quantize
from bench.catalog import Model

DOWNLOADS = {
    "xenova_minilm": (catalog.MINILM_REPOSITORY, "onnx/model.onnx"),
    "xenova_minilm.quantized": (catalog.MINILM_REPOSITORY, "onnx/model_quantized.onnx"),
}


def write_model(model: Model, path: Path) -> list[NDArray[np.generic]]:
    """Returns inputs for the model, in its order."""
    torch.manual_seed(0)
    if model.name in chains.CHAINS:
        chain, inputs = chains.build(model.name)
        onnx.save(chain, path)
        return inputs
    if model.name in DOWNLOADS:
        shutil.copyfile(huggingface_hub.hf_hub_download(*DOWNLOADS[model.name]), path)
        tokens = networks.tokens(model.dimensions["sequence_length"])
        return [tokens[value.name].numpy() for value in onnx.load(path).graph.input]
    if model.original:
        torch.manual_seed(1)  # The input that is measured must not be among those that calibrate.
        quantize.SCHEMES[model.name.rpartition(".")[2]](model.original.path, path)
        return [np.load(file) for file in model.original.input_paths]
    network = (networks.NETWORKS | pretrained.NETWORKS)[model.name.removesuffix(".dynamo")]()
    torch.onnx.export(
        network.module,
        tuple(network.inputs.values()),
        path,
        input_names=list(network.inputs),
        output_names=["output"],
        dynamo=model.name.endswith(".dynamo"),
        verbose=False,
    )
    return [tensor.numpy() for tensor in network.inputs.values()]


def export(model: Model) -> None:
    with tempfile.TemporaryDirectory(dir=catalog.CACHE) as folder:
        path = Path(folder) / model.path.name
        for index, array in enumerate(write_model(model, path)):
            np.save(path.with_name(f"{model.name}.input_{index}.npy"), array)
        # The model goes last, so that where it is, its inputs and external data are too.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file == path):
            file.replace(catalog.MODEL_FOLDER / file.name)


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    # The tracer warns of each size that it freezes, and static shapes are what is wanted.
    warnings.simplefilter("ignore", torch.jit.TracerWarning)
    warnings.simplefilter("ignore", DeprecationWarning)
    warnings.filterwarnings("ignore", "Exporting aten::index")  # It is about negative indices.
    catalog.MODEL_FOLDER.mkdir(parents=True, exist_ok=True)
    for model in catalog.select(sys.argv[1:]):
        if not model.path.exists():
            print(f"Exporting {model.path}", file=sys.stderr)
            export(model)


if __name__ == "__main__":
    main()
