"""The jobs: what an application does with a model whose sizes change from call to call."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.catalog import MODEL_FOLDER
from bench.outputs import Arrays

Inputs = dict[str, NDArray[np.generic]]
# Yields the inputs of each call, and is sent its outputs.
Calls = Generator[Inputs, Arrays, None]


@dataclass(frozen=True)
class Job:
    name: str
    model: str
    calls: Callable[[np.random.Generator], Calls]
    exact_model: str | None = None  # If the model rounds its operands, a form of it that does not.
    encoder: str | None = None  # A second model, which takes the first call.
    compared_output: int = 0
    is_chaotic: bool = False  # Rounding changes its output beyond recognition, so only the shape is compared.

    @property
    def path(self) -> Path:
        return MODEL_FOLDER / f"{self.model}.onnx"

    @property
    def paths(self) -> list[Path]:
        """The models, in the order in which they are first called."""
        return [MODEL_FOLDER / f"{self.encoder}.onnx", self.path] if self.encoder else [self.path]


def tokens(random: np.random.Generator, lengths: NDArray[np.int64]) -> Inputs:
    mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
    ids = random.integers(1000, 20000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def texts(random: np.random.Generator) -> Calls:
    """Short queries, and batches of passages that are padded to their own longest."""
    for _ in range(300):
        count, median = (1, 12) if random.random() < 0.6 else (int(random.integers(2, 13)), 70)
        yield tokens(random, random.lognormal(np.log(median), 0.55, count).clip(3, 256).astype(np.int64))


def image(random: np.random.Generator, *shape: int) -> Inputs:
    return {"x": random.random(shape, dtype=np.float32) * 2 - 1}


def lines(random: np.random.Generator) -> Calls:
    for _ in range(60):
        yield image(random, int(random.integers(1, 7)), 3, 48, int(random.integers(120, 701)))


def pages(random: np.random.Generator) -> Calls:
    """White pages with rows of dark marks. The detector needs sides that are multiples of 32."""
    for _ in range(30):
        height, width = (32 * random.integers(12, 36, 2)).tolist()
        marks = random.random((height // 2, width // 2)) < 0.4
        ink = marks.repeat(2, 0).repeat(2, 1) & (np.arange(height)[:, None] % 40 < 16)
        yield {"x": np.where(ink, -1, 1).astype(np.float32)[None, None].repeat(3, 1)}


def frames(random: np.random.Generator) -> Calls:
    for _ in range(300):
        yield image(random, 1, int(random.integers(100, 601)), 40)


def piper_sentences(random: np.random.Generator) -> Calls:
    """The noise scales are 0, so that runtimes can be compared."""
    for length in random.integers(40, 301, 30):
        phonemes = random.integers(1, 100, (1, length))
        yield {"input": phonemes, "input_lengths": np.array([length]), "scales": np.array([0, 1, 0], "f4")}


def kokoro_sentences(random: np.random.Generator) -> Calls:
    style = random.normal(0, 0.15, (1, 256)).astype(np.float32)
    for length in random.integers(17, 65, 8):
        yield {"input_ids": random.integers(1, 150, (1, length)), "style": style, "speed": np.ones(1, "f4")}


def photos(random: np.random.Generator) -> Calls:
    for _ in range(200):
        yield {"x": random.random((3, 320, 320), dtype=np.float32)}


def sound_chunks(random: np.random.Generator) -> Calls:
    """Chunks of 32 ms with their context, at each of the two sample rates."""
    for rate, samples in 10_000 * [(16000, 576)] + 10_000 * [(8000, 288)]:
        sound, state = (random.normal(0, 0.1, shape).astype("f4") for shape in ((1, samples), (2, 1, 128)))
        yield {"input": sound, "state": state, "sr": np.array(rate)}


def reply(random: np.random.Generator, from_optimum: bool) -> Calls:
    """A prompt and then 100 tokens for SmolLM2, with each present handed back as the past.

    The tokens are drawn and not chosen, so that every runtime does the same work whatever its rounding.
    """
    names = [f"past_key_values.{layer}.{part}" for layer in range(30) for part in ("key", "value")]
    if not from_optimum:  # ONNX Runtime's builder gives all the keys, and then all the values.
        names = names[::2] + names[1::2]
    cache: Arrays = [np.zeros((1, 3, 0, 64), np.float32) for _ in names]
    for count in [int(random.integers(20, 60))] + 100 * [1]:
        positions = np.arange(cache[0].shape[2] + count)[None]
        inputs = {
            "input_ids": random.integers(200, 5000, (1, count)),
            "attention_mask": np.ones_like(positions),
        }
        if from_optimum:
            inputs["position_ids"] = positions[:, -count:]
        _, *cache = yield inputs | dict(zip(names, cache, strict=True))


def transcript(random: np.random.Generator) -> Calls:
    """Whisper-tiny's encoder on 30 seconds of sound, and then 60 steps of its decoder, on drawn tokens."""
    (states,) = yield {"input_features": random.normal(0, 0.3, (1, 80, 3000)).astype(np.float32)}
    parts = [f"{side}.{part}" for side in ("decoder", "encoder") for part in ("key", "value")]
    names = [f"past_key_values.{layer}.{part}" for layer in range(4) for part in parts]
    cache: Inputs = {name: np.zeros((1, 6, 0, 64), np.float32) for name in names}
    for step in range(60):
        _, *presents = yield cache | {
            "input_ids": random.integers(200, 5000, (1, 1 if step else 4)),
            "encoder_hidden_states": states,
            "use_cache_branch": np.array([step > 0]),
        }
        # Only the first step gives the encoder's keys and values.
        cache |= {
            name: new for name, new in zip(names, presents, strict=True) if step == 0 or "decoder" in name
        }


JOBS = [
    Job("embedding", "xenova_minilm", texts),
    Job("embedding_int8", "xenova_minilm.quantized", texts, "xenova_minilm"),
    Job("reading_lines", "ch_PP-OCRv4_rec_infer", lines),
    Job("finding_text", "ch_PP-OCRv4_det_infer", pages),
    Job("tagging", "tagger", frames),
    Job("speaking_piper", "piper", piper_sentences),
    Job("speaking_kokoro", "kokoro", kokoro_sentences, is_chaotic=True),
    # With random weights, scores are so close that rounding changes the order of the boxes.
    Job("detecting_objects", "ssdlite", photos, compared_output=1),
    Job("detecting_speech", "silero_vad", sound_chunks),
    Job("generating", "smollm2/model", partial(reply, from_optimum=True)),
    Job(
        "generating_4bit",
        "smollm2_q4/model",
        partial(reply, from_optimum=False),
        exact_model="smollm2_q4/exact",
    ),
    Job("transcribing", "whisper/decoder_model_merged", transcript, encoder="whisper/encoder_model"),
    # The forms that ONNX Runtime's tools give the embedding model.
    *(Job(f"embedding_{form}", f"xenova_minilm.{form}", texts) for form in ("O2", "ortopt")),
    *(
        Job(f"embedding_{form}", f"xenova_minilm.{form}", texts, "xenova_minilm")
        for form in ("ortopt_int8", "q4", "fp16")
    ),
]
