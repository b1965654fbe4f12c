"""Streams a reply from SmolLM2, a small language model, with its weights in 4 bits.

It needs huggingface_hub, numpy, onnx-ir, onnxruntime-genai, torch and transformers. The first run downloads
270 MB, converts it with ONNX Runtime's builder, and keeps the optimized file.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import transformers
from huggingface_hub import cached_assets_path, snapshot_download

import fuse_graph

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def optimized_model(source: str) -> Path:
    path: Path = cached_assets_path("fuse-graph", *REPOSITORY.split("/")) / "model.fb"
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", source, "-o", folder]
            options = ["-c", folder, "-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false"]
            built = subprocess.run([*builder, *options], capture_output=True, text=True)
            if built.returncode != 0:
                sys.exit(built.stderr)
            fuse_graph.optimize(Path(folder) / "model.onnx", path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=200, help="the longest reply; default: 200")
    arguments = parser.parse_args()

    source = snapshot_download(REPOSITORY, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = fuse_graph.load(optimized_model(source))
    chat = [{"role": "user", "content": arguments.question}]
    fresh = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]

    stream, length = model.stream(), 0
    streamer = transformers.TextStreamer(tokenizer)
    for _ in range(arguments.tokens):
        length += len(fresh)
        (logits,) = stream.run(
            {"input_ids": np.array([fresh]), "attention_mask": np.ones((1, length), np.int64)}
        )
        fresh = [int(logits[0, -1].argmax())]
        if fresh == [tokenizer.eos_token_id]:
            break
        streamer.put(np.array(fresh))
    streamer.end()


if __name__ == "__main__":
    main()
