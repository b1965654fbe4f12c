"""Windows that are rewritten as other operators keep their meaning, at fixed sizes and at open ones."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import fuse_graph


def draw(*shape):
    return np.random.default_rng(sum(shape)).random(shape, np.float32) - 0.5


def models(folder, operator, channels, weights, sizes, **attributes):
    """Yields an image of each size, with a model made for it, and then with one whose sizes are open."""
    constants = [numpy_helper.from_array(array, "w") for array in weights]
    node = helper.make_node(operator, ["x", *(constant.name for constant in constants)], ["y"], **attributes)
    x, y = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("x", [1, channels, "height", "width"]), ("y", None))
    )
    graph = helper.make_graph([node], "window", [x], [y], constants)
    path = folder / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    any_size = fuse_graph.load(path)
    for height, width in sizes:
        image = draw(1, channels, height, width)
        yield image, fuse_graph.load(path, shapes={"x": image.shape})
        yield image, any_size


def expect_close(model, image, wanted):
    np.testing.assert_allclose(model.run({"x": image})[0][0], wanted, rtol=1e-4, atol=1e-4)


def transposed_convolution(image, weights, groups, stride, pad, extra):
    inputs, outputs, *window = weights.shape
    _, height, width = image.shape
    sides = [(size - 1) * stride + taps + extra for size, taps in zip((height, width), window, strict=True)]
    result = np.zeros((groups, outputs, *sides))
    image = image.reshape(groups, -1, height, width)
    weights = weights.reshape(groups, inputs // groups, outputs, *window)
    for row, column in np.ndindex(*window):
        products = np.einsum("gihw,gio->gohw", image, weights[..., row, column])
        result[..., row::stride, column::stride][..., :height, :width] += products
    return result.reshape(-1, *sides)[:, pad : sides[0] - pad, pad : sides[1] - pad]


@pytest.mark.parametrize(
    ("weights", "groups", "stride", "pad", "extra"),
    [
        ((6, 1, 9, 7), 1, 4, 3, 0),
        ((6, 9, 5, 5), 1, 3, 0, 2),
        ((6, 2, 6, 6), 3, 3, 1, 1),
        ((5, 1, 8, 8), 5, 4, 2, 0),
        ((4, 3, 2, 2), 1, 3, 0, 0),
    ],
)
def test_a_transposed_convolution_adds_up_its_taps(tmp_path, weights, groups, stride, pad, extra):
    weights = draw(*weights)
    attributes = {"group": groups, "strides": [stride] * 2, "pads": [pad] * 4, "output_padding": [extra] * 2}
    for image, model in models(
        tmp_path, "ConvTranspose", len(weights), [weights], [(5, 7), (6, 3)], **attributes
    ):
        image[0, 0, 2, 1] = np.nan  # It must reach only the outputs that its taps do.
        expect_close(model, image, transposed_convolution(image[0], weights, groups, stride, pad, extra))


def taps_of(image, size, dilation, fill):
    margin = size // 2 * dilation
    padded = np.pad(image[0], [(0, 0), (margin, margin), (margin, margin)], constant_values=fill)
    for row, column in itertools.product(range(size), repeat=2):
        yield (
            (row, column),
            padded[:, row * dilation :, column * dilation :][:, : image.shape[2], : image.shape[3]],
        )


def test_a_widely_dilated_convolution_sums_the_taps_inside_the_image(tmp_path):
    weights = draw(8, 128, 3, 3)
    sizes = [(13, 15), (9, 16), (5, 11)]
    for image, model in models(tmp_path, "Conv", 128, [weights], sizes, dilations=[7, 7], pads=[7] * 4):
        products = (np.tensordot(weights[:, :, *tap], part, 1) for tap, part in taps_of(image, 3, 7, 0))
        expect_close(model, image, sum(products))


def test_a_large_pool_takes_the_maximum_of_its_whole_window(tmp_path):
    for image, model in models(
        tmp_path, "MaxPool", 3, [], [(20, 17), (18, 30)], kernel_shape=[9, 9], pads=[4] * 4
    ):
        expect_close(model, image, np.max([part for _, part in taps_of(image, 9, 1, -np.inf)], 0))
