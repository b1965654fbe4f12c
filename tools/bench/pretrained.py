"""Published models with their trained weights, which come from huggingface.co."""

from collections.abc import Callable, Sequence

import timm
import torch
import transformers
from torch import Tensor, nn

from bench.networks import Network, images

SAMPLE_RATE = 16000
PASSAGE = (
    "The ferry left the harbour at dawn, and by noon the island had sunk below the horizon. "
    "Nobody on board knew that the cook had forgotten the coffee. "
)


class Outputs(nn.Module):
    """Gives a model of `transformers` plain tensors for its arguments and results."""

    def __init__(self, model: nn.Module, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(result[name] for name in self.outputs)


def network(model: nn.Module, inputs: dict[str, Tensor], *outputs: str) -> Network:
    return Network(Outputs(model, list(inputs), outputs).eval(), inputs)


def sound(seconds: int) -> Tensor:
    """A voice-like tone whose pitch and loudness waver, over faint noise."""
    time = torch.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    phase = 2 * torch.pi * (140 * time + 6 * torch.sin(5 * time))
    tone = torch.stack([torch.sin(harmonic * phase) / harmonic for harmonic in range(1, 12)]).sum(0)
    return 0.2 * tone * torch.sin(7 * time).abs() + 0.01 * torch.randn_like(time)


def resnet50() -> Network:
    model = timm.create_model("hf_hub:timm/resnet50.a1_in1k", pretrained=True)
    return Network(model.eval(), {"image": images(1)})


def vit() -> Network:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return network(model, {"pixel_values": images(1)}, "logits")


def bert() -> Network:
    name = "google-bert/bert-base-uncased"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(PASSAGE, 2 * PASSAGE, padding="max_length", max_length=128, return_tensors="pt")
    model = transformers.BertModel.from_pretrained(name)
    return network(model, dict(tokens), "last_hidden_state", "pooler_output")


def gpt2() -> Network:
    name = "openai-community/gpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(5 * PASSAGE, truncation=True, max_length=128, return_tensors="pt")
    model = transformers.GPT2LMHeadModel.from_pretrained(name, use_cache=False)
    return network(model, dict(tokens), "logits")


def whisper_encoder() -> Network:
    name = "openai/whisper-tiny"
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    features = extractor(sound(20).numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
    model = transformers.WhisperModel.from_pretrained(name).encoder
    return network(model, {"input_features": features}, "last_hidden_state")


def detr() -> Network:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    image = nn.functional.interpolate(images(1), size=(480, 640))
    mask = torch.ones(1, 480, 640, dtype=torch.int64)
    mask[..., 560:] = 0  # As where a narrower image is padded to fit a batch.
    return network(model, {"pixel_values": image, "pixel_mask": mask}, "logits", "pred_boxes")


def wav2vec2() -> Network:
    model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    samples = sound(5).unsqueeze(0)
    return network(model, {"input_values": samples / samples.std()}, "logits")


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet50_a1": resnet50,
    "vit_base": vit,
    "bert_base_uncased": bert,
    "gpt2": gpt2,
    "whisper_tiny_encoder": whisper_encoder,
    "detr_resnet50": detr,
    "wav2vec2_base": wav2vec2,
}
