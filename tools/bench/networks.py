"""The networks as PyTorch modules, with seeded weights and inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torchvision
import transformers
from torch import Tensor, nn
from torchvision.models.convnext import CNBlock
from torchvision.models.swin_transformer import SwinTransformerBlock
from transformers.models.llama import modeling_llama

VOCABULARY = 30522


@dataclass(frozen=True)
class Network:
    module: nn.Module
    inputs: dict[str, Tensor]


def images(batch: int, size: int = 224) -> Tensor:
    """Noise at several scales. After pooling, all images of white noise would look alike."""
    sides = (1, 4, 14, 56, size)
    layers = [nn.functional.interpolate(torch.randn(batch, 3, side, side), size=size) for side in sides]
    return torch.stack(layers).sum(0) / len(sides) ** 0.5


def tokens(length: int) -> dict[str, Tensor]:
    """Two sentences, and then padding for the last eighth of the length."""
    position = torch.arange(length).unsqueeze(0)
    mask = (position < length - length // 8).long()
    return {
        "input_ids": torch.randint(1000, VOCABULARY, (1, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": (position >= length // 2) * mask,
    }


def draw_affine_terms(module: nn.Module) -> nn.Module:
    """Replaces the ones and zeros of an untrained network, which would hide a dropped scale or bias."""
    for name, parameter in module.named_parameters():
        if name.endswith("bias"):
            nn.init.normal_(parameter, std=0.1)
        elif parameter.dim() == 1:
            nn.init.uniform_(parameter, 0.5, 1.5)
    for block in module.modules():
        if isinstance(block, CNBlock):
            nn.init.uniform_(block.layer_scale, 0.2, 1.0)
    return module.eval()


def calibrate_batch_norms(module: nn.Module) -> None:
    norms = [norm for norm in module.modules() if isinstance(norm, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        # With its ReLUs cutting through the middle of the values, an untrained network amplifies rounding
        # errors: ResNet-50's come out nine times as large as with this shift.
        nn.init.normal_(norm.bias, mean=0.5, std=0.3)
        norm.train()
    if norms:
        module(images(8))
    module.eval()


def classifier(name: str, batch: int = 1) -> Network:
    module = draw_affine_terms(torchvision.models.get_model(name))
    calibrate_batch_norms(module)
    return Network(module, {"image": images(batch)})


class Segmenter(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = torchvision.models.get_model(name, weights_backbone=None)

    def forward(self, image: Tensor) -> Tensor:
        return self.network(image)["out"]


def segmenter(name: str, size: int) -> Network:
    module = draw_affine_terms(Segmenter(name))
    calibrate_batch_norms(module)
    return Network(module, {"image": images(1, size)})


class Encoder(nn.Module):
    def __init__(self, config: transformers.BertConfig) -> None:
        super().__init__()
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> Tensor:
        output = self.bert(input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids)
        return output.last_hidden_state


def sharpen_attention(module: nn.Module, projections: tuple[str, ...]) -> nn.Module:
    """Untrained queries and keys are so small that every softmax would be flat, whatever its scores."""
    for name, layer in module.named_modules():
        if name.endswith(projections):
            nn.init.normal_(layer.weight, std=1.2 * layer.in_features**-0.5)
    return module


def encoder(layers: int, width: int, length: int) -> Network:
    config = transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=width,
        num_hidden_layers=layers,
        num_attention_heads=12,
        intermediate_size=4 * width,
        max_position_embeddings=max(512, length),
    )
    return Network(sharpen_attention(draw_affine_terms(Encoder(config)), ("query", "key")), tokens(length))


def swin_block() -> Network:
    """A shifted-window block of Swin-T's second stage."""
    block = SwinTransformerBlock(dim=192, num_heads=6, window_size=[7, 7], shift_size=[3, 3])
    return Network(draw_affine_terms(block), {"features": torch.randn(1, 28, 28, 192)})


class LlamaBlock(nn.Module):
    def __init__(self, config: transformers.LlamaConfig, length: int) -> None:
        super().__init__()
        self.layer = modeling_llama.LlamaDecoderLayer(config, layer_idx=0)
        rotary = modeling_llama.LlamaRotaryEmbedding(config)
        self.rotation = rotary(torch.empty(0), torch.arange(length).unsqueeze(0))
        self.causal_mask = torch.full((1, 1, length, length), torch.finfo(torch.float32).min).triu(1)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.layer(hidden, attention_mask=self.causal_mask, position_embeddings=self.rotation)


def llama_block(length: int) -> Network:
    """A decoder layer of TinyLlama's sizes, with grouped heads."""
    config = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=5632,
        num_attention_heads=32,
        num_key_value_heads=4,
        attn_implementation="eager",
    )
    block = sharpen_attention(draw_affine_terms(LlamaBlock(config, length)), ("q_proj", "k_proj"))
    return Network(block, {"hidden": torch.randn(1, length, config.hidden_size)})


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": partial(classifier, "resnet18"),
    "resnet18_batch3": partial(classifier, "resnet18", batch=3),
    "resnet50": partial(classifier, "resnet50"),
    "mobilenet_v2": partial(classifier, "mobilenet_v2"),
    "efficientnet_b0": partial(classifier, "efficientnet_b0"),
    "convnext_tiny": partial(classifier, "convnext_tiny"),
    "densenet121": partial(classifier, "densenet121"),
    "shufflenet_v2": partial(classifier, "shufflenet_v2_x1_0"),
    "deeplabv3": partial(segmenter, "deeplabv3_mobilenet_v3_large", size=512),
    "minilm_77": partial(encoder, layers=6, width=384, length=77),
    "minilm_128": partial(encoder, layers=6, width=384, length=128),
    "minilm_512": partial(encoder, layers=6, width=384, length=512),
    "bert_base_128": partial(encoder, layers=12, width=768, length=128),
    "encoder_4096": partial(encoder, layers=2, width=384, length=4096),
    "swin_block": swin_block,
    "llama_block": partial(llama_block, length=128),
}
