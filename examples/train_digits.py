"""Trains the network in digits.onnx, which reads the digit in each of eight 32x32 colour images.

The script draws its own data: Pillow's built-in typeface at random sizes, angles and colours, with noise.
It needs torch, onnx and pillow, and takes under a minute on one core.
"""

import random
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor, nn

SIDE = 32
EXPORTED_BATCH = 8
TRAINING_BATCH = 32
TRAINING_STEPS = 400


def draw_digit(digit: int) -> Tensor:
    stencil = Image.new("L", (SIDE, SIDE))
    centre = (SIDE / 2 + random.uniform(-3, 3), SIDE / 2 + random.uniform(-3, 3))
    font = ImageFont.load_default(size=random.randint(20, 30))
    ImageDraw.Draw(stencil).text(centre, str(digit), fill=255, font=font, anchor="mm")
    stencil = stencil.rotate(random.uniform(-20, 20), Image.Resampling.BILINEAR)
    paper, ink = 0.4 * torch.rand(3, 1, 1), 0.6 + 0.4 * torch.rand(3, 1, 1)
    image = torch.lerp(paper, ink, torch.tensor(np.array(stencil)) / 255)
    return (image + 0.1 * torch.randn(3, SIDE, SIDE)).clamp(0, 1)


def draw_batch(size: int) -> tuple[Tensor, Tensor]:
    digits = [random.randrange(10) for _ in range(size)]
    return torch.stack([draw_digit(digit) for digit in digits]), torch.tensor(digits)


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


class InvertedResidual(nn.Module):
    """Expands the channels, filters each by itself, projects them back, and adds the input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 3 * channels
        self.expand = convolution(channels, wide, 1)
        self.depthwise = convolution(wide, wide, 3, groups=wide)
        self.project = convolution(wide, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        wide = nn.functional.silu(self.expand(features))
        wide = nn.functional.silu(self.depthwise(wide))
        return features + self.project(wide)


class DigitReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(3, 16, 3, stride=2)
        self.fine = InvertedResidual(16)
        self.shrink = convolution(16, 32, 3, stride=2)
        self.coarse = InvertedResidual(32)
        self.widen = convolution(32, 64, 1)
        self.classify = nn.Linear(64, 10)

    def forward(self, images: Tensor) -> Tensor:
        features = self.fine(self.stem(images).relu())
        features = self.coarse(self.shrink(features).relu())
        return self.classify(self.widen(features).relu().mean((2, 3)))


def train(reader: DigitReader) -> None:
    optimizer = torch.optim.AdamW(reader.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=TRAINING_STEPS)
    for _ in range(TRAINING_STEPS):
        images, digits = draw_batch(TRAINING_BATCH)
        optimizer.zero_grad()
        nn.functional.cross_entropy(reader(images), digits).backward()
        optimizer.step()
        schedule.step()
    reader.eval()


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    reader = DigitReader()
    train(reader)
    with torch.no_grad():
        images, digits = draw_batch(1000)
        print(f"Reads {(reader(images).argmax(1) == digits).sum()} of {len(digits)} new images correctly")
    torch.onnx.export(
        reader,
        (images[:EXPORTED_BATCH],),
        Path(__file__).with_name("digits.onnx"),
        input_names=["images"],
        output_names=["scores"],
        dynamo=False,  # The newer exporter stores stack traces, with this machine's paths, in the file.
    )


if __name__ == "__main__":
    main()
