"""Runs a language model on one runtime, in a process of its own, and prints its figures as JSON."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Takes further tokens of a text, and gives the logits of the token after them.
Feed = Callable[[Sequence[int]], NDArray[np.float32]]
# Starts a text.
Start = Callable[[], Feed]

CONTEXTS = (128, 2000)
STEPS = 32
MOST_TOKENS = 2048
# Perplexity is measured on pieces of the text of this many tokens.
WINDOW = 1024


def open_fuse_graph(path: str, threads: int) -> Start:
    import fuse_graph

    model = fuse_graph.load(path, threads=threads)
    ones = np.ones((1, MOST_TOKENS), np.int64)

    def start() -> Feed:
        stream, length = model.stream(), 0

        def feed(tokens: Sequence[int]) -> NDArray[np.float32]:
            nonlocal length
            length += len(tokens)
            (logits,) = stream.run({"input_ids": np.array([tokens]), "attention_mask": ones[:, :length]})
            return logits.ravel()

        return feed

    return start


def open_genai(path: str, threads: int) -> Start:
    import onnxruntime_genai as genai

    config = genai.Config(str(Path(path).parent))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    model = genai.Model(config)

    def start() -> Feed:
        options = genai.GeneratorParams(model)
        options.set_search_options(max_length=MOST_TOKENS)
        generator = genai.Generator(model, options)

        def feed(tokens: Sequence[int]) -> NDArray[np.float32]:
            generator.append_tokens(np.array(tokens, np.int32))
            return np.ravel(generator.get_logits())

        return feed

    return start


def open_llama(path: str, threads: int, flash_attention: bool) -> Start:
    import llama_cpp as llama

    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(path.encode(), llama.llama_model_default_params())
    options = llama.llama_context_default_params()
    options.n_ctx = options.n_batch = MOST_TOKENS
    options.n_threads = options.n_threads_batch = threads
    options.flash_attn_type = int(flash_attention)
    context = llama.llama_init_from_model(model, options)
    words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    def feed(tokens: Sequence[int]) -> NDArray[np.float32]:
        array = (llama.llama_token * len(tokens))(*tokens)
        if llama.llama_decode(context, llama.llama_batch_get_one(array, len(tokens))) != 0:
            sys.exit("llama.cpp could not decode")
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), (words,))

    def start() -> Feed:
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        return feed

    return start


OPENERS: dict[str, Callable[[str, int], Start]] = {
    "fuse-graph": open_fuse_graph,
    "llama.cpp": lambda path, threads: open_llama(path, threads, flash_attention=False),
    "llama.cpp, flash attention": lambda path, threads: open_llama(path, threads, flash_attention=True),
    "onnxruntime-genai": open_genai,
}


def seconds(feed: Feed, tokens: Sequence[int]) -> float:
    start = time.perf_counter()
    feed(tokens)
    return time.perf_counter() - start


def rates(start: Start, text: Sequence[int], context: int) -> list[float]:
    """Tokens per second for a prompt of that length, and for the median step after it."""
    feed = start()
    prompt = seconds(feed, text[:context])
    steps = [seconds(feed, [token]) for token in text[context : context + STEPS]]
    return [context / prompt, 1 / statistics.median(steps)]


def perplexity(start: Start, text: Sequence[int]) -> float:
    losses = []
    for first in range(0, len(text) - WINDOW + 1, WINDOW):
        feed = start()
        for place in range(first, first + WINDOW - 1):
            logits = feed([text[place]])
            top = logits.max()
            losses.append(float(math.log(np.exp(logits - top).sum()) + top - logits[text[place + 1]]))
    return math.exp(statistics.fmean(losses))


def main() -> None:
    """Each line of standard input asks for "perplexity", or for the rates at a length of context."""
    runtime, path, threads, tokens = sys.argv[1:]
    text = np.load(tokens).tolist()
    start = OPENERS[runtime](path, int(threads))
    for line in sys.stdin:
        answer = perplexity(start, text) if line.strip() == "perplexity" else rates(start, text, int(line))
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
