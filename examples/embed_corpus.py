"""Embeds each line of a text file with MiniLM, on a Dask cluster.

The model is loaded once, and Dask sends it to the workers as a pickle, so they need none of its files.
It needs dask[distributed], numpy and tokenizers. The default model also needs huggingface_hub, and
downloads 90 MB.
"""

import argparse
from pathlib import Path

import numpy as np
from dask.distributed import Client
from numpy.typing import NDArray
from tokenizers import Tokenizer

import fuse_graph

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LINES_IN_A_BATCH = 16
MOST_TOKENS = 256


def download(name: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(REPOSITORY, name))


def embed(lines: list[str], model: fuse_graph.Model, tokenizer: Tokenizer) -> NDArray[np.float32]:
    """For each line, the mean of its tokens' vectors, scaled to length 1."""
    encoded = tokenizer.encode_batch(lines)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    inputs = {
        port.name: np.array([getattr(one, fields[port.name]) for one in encoded]) for port in model.inputs
    }
    sums = (model.run(inputs)[0] * inputs["attention_mask"][..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a text file with one passage on each line")
    parser.add_argument(
        "--output", type=Path, default="vectors.npy", help="gets a row for each line that is not blank"
    )
    parser.add_argument("--model", help="an ONNX or .fb encoder, in place of MiniLM")
    parser.add_argument("--tokenizer", help="its tokenizer.json")
    parser.add_argument(
        "--workers", type=int, help="the processes of the local cluster; by default, one for each CPU"
    )
    arguments = parser.parse_args()

    lines = [line for line in arguments.corpus.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if not lines:
        parser.error("the corpus has no text")
    tokenizer = Tokenizer.from_file(arguments.tokenizer or download("tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.enable_padding()
    # Each worker has one CPU.
    model = fuse_graph.load(arguments.model or download("onnx/model.onnx"), threads=1)

    # Lines of a like length go together, so that batches hold little padding.
    order = np.argsort([len(line) for line in lines])
    batches = [
        [lines[index] for index in order[first : first + LINES_IN_A_BATCH]]
        for first in range(0, len(lines), LINES_IN_A_BATCH)
    ]
    # To use a cluster that is already running, give Client its address instead.
    with Client(n_workers=arguments.workers, threads_per_worker=1, dashboard_address=None) as client:
        client.wait_for_workers(1)
        # Scattering makes each worker unpickle the model once, and not for each batch.
        shared_model, shared_tokenizer = client.scatter([model, tokenizer], broadcast=True, hash=False)
        results = client.gather(client.map(embed, batches, model=shared_model, tokenizer=shared_tokenizer))
    np.save(arguments.output, np.concatenate(results)[np.argsort(order)])
    print(f"embedded {len(lines)} lines in {arguments.output}")


if __name__ == "__main__":
    main()
