"""Prints how alike sentences are in meaning, by running MiniLM through fuse-graph's command line.

One file holds the model for three lengths of input, and each sentence runs at the shortest that holds it.
It needs huggingface_hub, numpy and tokenizers, and downloads 90 MB.
"""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LENGTHS = (32, 128, 512)
SENTENCES = (
    "The cat is asleep on the sofa.",
    "A kitten naps on the couch.",
    "Interest rates rose again this quarter.",
    "The central bank has made borrowing more expensive.",
)


def fuse_graph(*arguments: str | Path) -> None:
    subprocess.run(["fuse-graph", *arguments], check=True, stdout=subprocess.DEVNULL)


def embed(tokens: list[int], graph: Path, folder: Path) -> NDArray[np.float64]:
    """The mean of the tokens' vectors, scaled to length 1."""
    length = min(length for length in LENGTHS if length >= len(tokens))
    inputs = {"input_ids": tokens, "attention_mask": [1] * len(tokens), "token_type_ids": [0] * len(tokens)}
    for name, values in inputs.items():
        np.save(folder / f"{name}.npy", [values + [0] * (length - len(values))])
    fuse_graph("run", graph, "--output-dir", folder, "--input", *(f"{n}={folder / n}.npy" for n in inputs))
    mean = np.load(folder / "output_0.npy")[0, : len(tokens)].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean), np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES, help="two or more")
    sentences = parser.parse_args().sentences
    if len(sentences) < 2:
        parser.error("give two sentences or more")

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max(LENGTHS))
    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        graph = folder / "minilm.fb"
        lengths = ",".join(map(str, LENGTHS))
        fuse_graph(model, "--dim", "batch_size=1", "--dim", f"sequence_length={lengths}", "-o", graph)
        vectors = {text: embed(tokenizer.encode(text).ids, graph, folder) for text in sentences}

    pairs = [(float(vectors[a] @ vectors[b]), a, b) for a, b in itertools.combinations(sentences, 2)]
    for similarity, first, second in sorted(pairs, reverse=True):
        print(f"{similarity:6.3f}  {first}  |  {second}")


if __name__ == "__main__":
    main()
