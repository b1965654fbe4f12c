"""The models that are measured, and where their files are kept."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fuse-graph-bench"
MODEL_FOLDER = CACHE / "models"
MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"

NETWORK_TOLERANCE = 5e-4
CHAIN_TOLERANCE = 2e-5


@dataclass(frozen=True)
class Model:
    name: str
    group: str
    dimensions: Mapping[str, int] = field(default_factory=dict)  # Sizes of its symbolic dimensions.
    original: "Model | None" = None  # The float model that it is a quantized form of.

    @property
    def path(self) -> Path:
        return MODEL_FOLDER / f"{self.name}.onnx"

    @property
    def input_paths(self) -> list[Path]:
        """The seeded inputs, in the model's order."""
        return sorted(MODEL_FOLDER.glob(f"{self.name}.input_?.npy"))

    @property
    def tolerance(self) -> float:
        """The error allowed in an output, as a share of its largest value."""
        return CHAIN_TOLERANCE if self.group == "chains" else NETWORK_TOLERANCE


def quantized(original: Model, scheme: str) -> Model:
    return Model(f"{original.name}.{scheme}", "quantized", original.dimensions, original)


RESNET50 = Model("resnet50", "networks")
MOBILENET = Model("mobilenet_v2", "networks")
MINILM = Model("minilm_128", "networks")
TRAINED_MINILM = Model("xenova_minilm", "spellings", {"batch_size": 1, "sequence_length": 128})

MODELS = [
    Model("resnet18", "networks"),
    RESNET50,
    MOBILENET,
    Model("efficientnet_b0", "networks"),
    Model("convnext_tiny", "networks"),
    MINILM,
    Model("minilm_512", "networks"),
    Model("bert_base_128", "networks"),
    Model("bias_gelu", "chains"),
    Model("add_layer_norm", "chains"),
    Model("masked_softmax", "chains"),
    Model("swiglu", "chains"),
    Model("rotary_embedding", "chains"),
    Model("channel_shuffle", "chains"),
    Model("image_input", "chains"),
    Model("broadcast_select", "chains"),
    # The same networks, as other exporters spell them.
    Model("resnet50.dynamo", "spellings"),
    Model("mobilenet_v2.dynamo", "spellings"),
    Model("minilm_128.dynamo", "spellings"),
    TRAINED_MINILM,
    # Other structures and sizes, which show whether a gain holds beyond the models above.
    Model("densenet121", "extra"),
    Model("shufflenet_v2", "extra"),
    Model("deeplabv3", "extra"),
    Model("swin_block", "extra"),
    Model("llama_block", "extra"),
    Model("resnet18_batch3", "extra"),
    Model("minilm_77", "extra"),
    Model("encoder_4096", "extra"),
    # Published models, with their trained weights.
    Model("resnet50_a1", "pretrained"),
    Model("vit_base", "pretrained"),
    Model("bert_base_uncased", "pretrained"),
    Model("gpt2", "pretrained"),
    Model("whisper_tiny_encoder", "pretrained"),
    Model("detr_resnet50", "pretrained"),
    Model("wav2vec2_base", "pretrained"),
    # In 8 bits, from ONNX Runtime's quantizer. The last is its publisher's own file.
    quantized(RESNET50, "qdq"),
    quantized(RESNET50, "qoperator"),
    quantized(MOBILENET, "qdq"),
    quantized(MINILM, "dynamic"),
    quantized(TRAINED_MINILM, "quantized"),
]

GROUPS = list(dict.fromkeys(model.group for model in MODELS))


def select(names: Iterable[str], precision: str = "f32") -> list[Model]:
    """The models that have one of these names, or belong to a group that has."""
    selected: dict[str, Model] = {}
    for name in names:
        matches = {model.name: model for model in MODELS if name in (model.name, model.group)}
        if not matches:
            sys.exit(f"No model or group is called '{name}'. There are:\n{listing()}")
        selected |= matches
    if precision != "f32" and any(model.original for model in selected.values()):
        sys.exit(f"Quantized models multiply in 8 bits, so they are not measured in {precision}.")
    return list(selected.values())


def listing() -> str:
    return "\n".join(
        f"  {group}: {' '.join(model.name for model in MODELS if model.group == group)}" for group in GROUPS
    )


def export_missing(models: Iterable[Model]) -> None:
    """Exports in another process, so that PyTorch's threads and memory stay out of the timings."""
    needed = [each for model in models for each in (model.original, model) if each]
    missing = [model.name for model in needed if not model.path.exists()]
    if missing and subprocess.run(["nice", sys.executable, "-m", "bench.export", *missing]).returncode:
        sys.exit("Could not export the models.")
