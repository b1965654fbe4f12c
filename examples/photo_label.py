"""Says what a photo shows, by running ResNet-50 through fuse-graph's command line.

It needs numpy, onnx, onnxscript, pillow, timm and torch, and downloads 100 MB.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn

REPOSITORY = "timm/resnet50.a1_in1k"
GUESSES = 5


class BestGuesses(nn.Module):
    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        chances, labels = self.classifier(image).softmax(-1).topk(GUESSES)
        return chances, labels


def fuse_graph(*arguments: str | Path) -> None:
    subprocess.run(["fuse-graph", *arguments], check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, help="a JPEG or PNG file")
    try:
        # Cameras store a photo as the sensor saw it, with a tag that says which way is up.
        photo = ImageOps.exif_transpose(Image.open(parser.parse_args().photo)).convert("RGB")
    except OSError as error:
        parser.error(str(error))

    classifier = timm.create_model(f"hf_hub:{REPOSITORY}", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(classifier))
    image = prepare(photo).unsqueeze(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        torch.onnx.export(BestGuesses(classifier).eval(), (image,), folder / "resnet.onnx", verbose=False)
        np.save(folder / "image.npy", image.numpy())
        fuse_graph(folder / "resnet.onnx", "-o", folder / "resnet.fb")
        fuse_graph("run", folder / "resnet.fb", "--input", folder / "image.npy", "--output-dir", folder)
        chances, labels = (np.load(folder / f"output_{index}.npy")[0] for index in range(2))

    names = timm.data.ImageNetInfo()
    for chance, label in zip(chances, labels, strict=True):
        print(f"{chance:6.1%}  {names.index_to_description(label)}")


if __name__ == "__main__":
    main()
