"""Writes SmolLM2 as llama.cpp's files, which its own quantizer narrows with its default choices."""

import ctypes
import json
import sys
import tempfile
from pathlib import Path

import gguf
import llama_cpp
from safetensors.torch import load_file

from bench.job_models import smollm2_source
from bench.outputs import RunError


def write_in_float32(source: Path, path: Path) -> None:
    """The file has no vocabulary, since the benchmark gives tokens."""
    config = json.loads((source / "config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        weights = tensor.float().numpy()
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring features, where the model pairs the two halves of a head.
            weights = (
                weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            )
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    """Each file is named for its form, as in smollm2.Q4_0.gguf."""
    with tempfile.TemporaryDirectory() as folder:
        exact = Path(folder) / "exact.gguf"
        write_in_float32(Path(smollm2_source()), exact)
        for path in map(Path, sys.argv[1:]):
            options = llama_cpp.llama_model_quantize_default_params()
            options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{path.suffixes[-2][1:]}")
            if llama_cpp.llama_model_quantize(bytes(exact), bytes(path), ctypes.byref(options)) != 0:
                raise RunError(f"llama.cpp could not write {path}")


if __name__ == "__main__":
    main()
