"""Draws a 7, and has the network in digits.onnx read it."""

from pathlib import Path

import numpy as np

import fuse_graph

model = fuse_graph.load(Path(__file__).with_name("digits.onnx"))
print(model.inputs[0])

images = np.full((8, 3, 32, 32), 0.2, np.float32)
images[0, :, 7:9, 10:22] = 0.9
for row in range(9, 25):
    column = 23 - row // 2
    images[0, :, row, column : column + 2] = 0.9

(scores,) = model.run({"images": images})
print("The first image shows a", scores[0].argmax())
