"""Models that are bytes or pickles, and not files."""

import pickle
import shutil

import numpy as np
import onnx
import pytest
import tokenizers
from test_files import MNN_MODELS, copy_mnn, run, save_external, save_fused
from test_fuse_graph import EXAMPLES, WEIGHTS, python, rows, save

import fuse_graph

GRAPH = "(float[rows, 64] x, float[96] b) => (float[rows, 96] y) { p = MatMul(x, w) y = Add(p, b) }"
BIAS = np.arange(96, dtype="f4")


def save_text(folder):
    (folder / "model.txt").write_text("input x: f32[2,3]; y = add(x, 1); output y")
    return folder / "model.txt"


def save_open_graphs(folder):
    fuse_graph.optimize(save_external(folder, "rows"), folder / "open.fb", ranges={"rows": (1, 16)})
    return folder / "open.fb"


@pytest.mark.parametrize(
    "make",
    [
        save_fused,
        save_open_graphs,
        save_text,
        lambda _: EXAMPLES / "digits.onnx",
        lambda _: MNN_MODELS / "convolutional.mnn",
    ],
    ids=["fb", "open fb", "text", "onnx", "mnn"],
)
def test_bytes_load_as_their_file_does_and_are_not_kept(tmp_path, make):
    path = make(tmp_path)
    misaligned = memoryview(bytearray(b" " + path.read_bytes()))[1:]
    model = fuse_graph.load(misaligned, lazy=True)
    misaligned[:] = bytes(len(misaligned))
    np.testing.assert_array_equal(run(model), run(fuse_graph.load(path)))


@pytest.mark.parametrize("make", [copy_mnn, lambda folder: save_external(folder, 2)], ids=["mnn", "onnx"])
def test_bytes_cannot_refer_to_other_files(tmp_path, monkeypatch, make):
    monkeypatch.chdir(tmp_path)
    contents = (tmp_path / make(tmp_path)).read_bytes()
    with pytest.raises(fuse_graph.Error, match="load the model by its path"):
        fuse_graph.load(contents)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"\x14\0\0\0ORTM" + bytes(40), "an .ort file"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
    ],
)
def test_mistaken_bytes_are_named(contents, cause):
    with pytest.raises(fuse_graph.Error, match=cause):
        fuse_graph.load(contents)


@pytest.mark.parametrize("dims", [None, {"rows": 3}])
def test_a_model_is_cut_or_frozen_as_it_loads(tmp_path, dims):
    path = save(tmp_path / "model.onnx", GRAPH, w=WEIGHTS)
    cut = fuse_graph.load(path, dims=dims, outputs=["p"])
    np.testing.assert_allclose(cut.run({"x": rows(3)}, ["p"])[0], rows(3) @ WEIGHTS, atol=1e-4)
    bias = BIAS.copy()
    frozen = fuse_graph.load(path, dims=dims, const={"b": bias})
    fuse_graph.optimize(path, tmp_path / "frozen.fb", dims=dims, const={"b": bias})
    bias[:] = 0
    for model in (frozen, fuse_graph.load(tmp_path / "frozen.fb")):
        assert [port.name for port in model.inputs] == ["x"]
        np.testing.assert_allclose(model.run({"x": rows(3)})[0], rows(3) @ WEIGHTS + BIAS, atol=1e-4)
    with pytest.raises(fuse_graph.Error, match='no input is named "bias"'):
        fuse_graph.load(path, dims=dims, const={"bias": bias})


@pytest.mark.parametrize(
    "make",
    [
        save_fused,
        save_open_graphs,
        copy_mnn,
        lambda f: save_external(f, 2),
        lambda f: save_external(f, "rows"),
    ],
    ids=["fb", "open fb", "mnn", "onnx", "open onnx"],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_pickle_needs_no_file(tmp_path, make, lazy):
    model = fuse_graph.load(make(tmp_path), lazy=lazy)
    shutil.rmtree(tmp_path)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert (copy.inputs, copy.outputs) == (model.inputs, model.outputs)
    np.testing.assert_array_equal(run(copy), run(model))


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "bf16"},
        {"weights": "int4"},
        {"outputs": ["p"]},
        {"const": {"b": BIAS}},
        {"disable_passes": ["fuse"]},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.parametrize("dims", [None, {"rows": 2}])
def test_a_pickle_keeps_the_options(tmp_path, options, dims):
    graph = GRAPH.replace("64", "2048")
    path = save(tmp_path / "model.onnx", graph, w=np.tile(WEIGHTS, (32, 1)))
    model = fuse_graph.load(path, dims=dims, **options)
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.inputs, copy.outputs) == (model.inputs, model.outputs)
    np.testing.assert_array_equal(run(copy), run(model))


def test_errors_pickle_too():
    assert isinstance(pickle.loads(pickle.dumps(fuse_graph.Error("why"))), fuse_graph.Error)


@pytest.mark.parametrize("dims", [None, {"rows": 2}])
def test_metadata_lasts_through_files_and_pickles(tmp_path, dims):
    model = onnx.load(save(tmp_path / "model.onnx", GRAPH, w=WEIGHTS))
    entries = {"labels": 'cat\n"狗"\n'}
    onnx.helper.set_model_props(model, entries)
    onnx.save(model, tmp_path / "model.onnx")
    for source, output in (("model.onnx", "a.fb"), ("a.fb", "b.JSON"), ("b.JSON", "c.fb")):
        fuse_graph.optimize(
            tmp_path / source, tmp_path / output, dims=dims if source == "model.onnx" else None
        )
    for name in ("model.onnx", "c.fb"):
        assert pickle.loads(pickle.dumps(fuse_graph.load(tmp_path / name))).metadata == entries


def test_the_example_embeds_a_corpus_on_a_dask_cluster(tmp_path):
    words = {word: index for index, word in enumerate(["[PAD]", *"abcdefgh"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "[PAD]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    graph = """(int64[b, n] input_ids, int64[b, n] attention_mask) => (float[b, n, 96] y) {
      y = Gather(w, input_ids) }"""
    save(tmp_path / "model.onnx", graph, w=WEIGHTS)
    draw = np.random.default_rng(0)
    lines = [draw.choice(list("abcdefgh"), draw.integers(1, 30)).tolist() for _ in range(300)]
    (tmp_path / "corpus.txt").write_text("".join(" ".join(line) + "\n" for line in lines))

    files = {"--model": "model.onnx", "--tokenizer": "tokenizer.json", "--output": "vectors.npy"}
    flags = [f"{flag}={tmp_path / name}" for flag, name in files.items()]
    python(EXAMPLES / "embed_corpus.py", tmp_path / "corpus.txt", "--workers=2", *flags)
    means = np.array([WEIGHTS[[words[word] for word in line]].mean(axis=0) for line in lines])
    np.testing.assert_allclose(
        np.load(tmp_path / "vectors.npy"), means / np.linalg.norm(means, axis=1, keepdims=True), atol=1e-5
    )
