"""How far bf16 turns the sentence embeddings of MiniLM, with its trained weights."""

import tempfile
from pathlib import Path

import huggingface_hub
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from bench import catalog, program
from bench.outputs import RunError

MODEL = catalog.TRAINED_MINILM
LEAST_COSINE = 0.999
SENTENCES = (
    "Yes.",
    "The cat is asleep on the sofa.",
    "How do I reset my password if I no longer have the phone?",
    "Interest rates rose by 0.25 points in March, to their highest level since 2008.",
    "Segmentation fault (core dumped) after upgrading libc",
    "Mitochondria make most of a cell's ATP by oxidative phosphorylation.",
    "Der Zug nach München fällt heute leider aus.",
    "The ferry left the harbour at dawn, and by noon the island had sunk below the horizon. Nobody on board "
    "knew that the cook had forgotten the coffee, or that the storm which the forecast had promised for "
    "Thursday was already gathering in the west, a day early and twice as strong.",
)


def embed(sentence: str, tokenizer: Tokenizer, graph: Path) -> NDArray[np.float64]:
    """The mean of the tokens' vectors, scaled to length 1."""
    tokens = tokenizer.encode(sentence)
    inputs = {
        "input_ids": tokens.ids,
        "attention_mask": tokens.attention_mask,
        "token_type_ids": tokens.type_ids,
    }
    for name, values in inputs.items():
        np.save(graph.with_name(f"{name}.npy"), [values])
    (vectors,) = program.run(
        graph, program.repeat("--input", [f"{n}={graph.with_name(n)}.npy" for n in inputs])
    )
    mean = vectors.astype(np.float64)[0, : sum(tokens.attention_mask)].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean), np.float64)


def embed_all(precision: str) -> NDArray[np.float64]:
    tokenizer = Tokenizer.from_file(
        huggingface_hub.hf_hub_download(catalog.MINILM_REPOSITORY, "tokenizer.json")
    )
    tokenizer.enable_padding(length=MODEL.dimensions["sequence_length"])
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "out.fb"
        program.call(MODEL.path, *program.optimize_options(MODEL, precision), "-o", graph)
        return np.stack([embed(sentence, tokenizer, graph) for sentence in SENTENCES])


def lowest_cosine() -> float:
    """Between a sentence's embeddings in bf16 and in float32. Raises if that is too low."""
    narrow, wide = embed_all("bf16"), embed_all("f32")
    if np.array_equal(narrow, wide):
        raise RunError("the embeddings are the same to the bit, so nothing ran in bf16")
    cosine = float((narrow * wide).sum(axis=1).min())
    if not cosine >= LEAST_COSINE:  # NaN must fail too.
        raise RunError(f"the lowest cosine is {cosine:.6f}, and {LEAST_COSINE} is needed")
    return cosine
