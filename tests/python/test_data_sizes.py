"""Branches, loops and sizes from the data, each through one file, against NumPy."""

import numpy as np
import pytest
from test_fuse_graph import save
from test_open_sizes import draw, optimized
from test_process import assert_interrupted

import fuse_graph


def loaded(folder, graph, **options):
    return fuse_graph.load(optimized(folder, graph, **options))


def test_a_count_may_be_zero_or_far_beyond_the_guess(tmp_path):
    model = loaded(tmp_path, "(float[h, w] x) => (int64[2, n] y) { y = NonZero(x) }")
    for shape, share in (((5, 7), 0.5), ((5, 7), 0), ((1, 1), 1), ((200, 300), 0.9), ((9, 4), 0.3)):
        x = (draw(*shape) + 0.5 < share).astype("f4")
        np.testing.assert_array_equal(model.run({"x": x})[0], np.stack(np.nonzero(x)))


def test_what_follows_a_selection_sees_only_its_rows(tmp_path):
    graph = """(float[n, 3] x, bool[n] keep) => (float[m, 3] kept, float[1, 3] mean, float[m, m] products) {
        kept = Compress<axis = 0>(x, keep)
        mean = ReduceMean<axes = [0]>(kept)
        turned = Transpose(kept)
        products = MatMul(kept, turned) }"""
    model = loaded(tmp_path, graph)
    for count in (40, 3, 17):
        x = draw(count, 3)
        keep = np.arange(count) % 3 != 1
        x[~keep] = np.nan
        kept, mean, products = model.run({"x": x, "keep": keep})
        np.testing.assert_array_equal(kept, x[keep])
        np.testing.assert_allclose(mean, x[keep].mean(0, keepdims=True), atol=1e-6)
        np.testing.assert_allclose(products, x[keep] @ x[keep].T, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 2), (30, 2), (200, 2)])
def test_unique_rows(tmp_path, shape):
    graph = """(int64[n, 2] x) => (int64[m, 2] y, int64[m] first, int64[n] inverse, int64[m] counts) {
        y, first, inverse, counts = Unique<axis = 0>(x) }"""
    x = (draw(*shape) * 6).astype("i8")
    want = np.unique(x, axis=0, return_index=True, return_inverse=True, return_counts=True)
    for got, wanted in zip(loaded(tmp_path, graph).run({"x": x}), want, strict=True):
        np.testing.assert_array_equal(got.ravel(), wanted.ravel())


def suppress(boxes, scores, limit, threshold, least):
    area = lambda low, high: np.prod(np.maximum(high - low, 0))  # noqa: E731
    rows = []
    for label, row in enumerate(scores):
        chosen = []
        for index in np.argsort(-row, kind="stable"):
            a = boxes[index]
            common = [area(np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])) for b in boxes[chosen]]
            union = [area(a[:2], a[2:]) + area(b[:2], b[2:]) for b in boxes[chosen]] - np.array(common)
            if row[index] > least and len(chosen) < limit and not np.any(common / union > threshold):
                chosen.append(index)
        rows += [[0, label, index] for index in chosen]
    return np.array(rows, "i8").reshape(-1, 3)


def test_non_max_suppression_with_settings_from_the_data(tmp_path):
    graph = """(float[1, n, 4] boxes, float[1, 3, n] scores, int64[1] limit, float[1] least)
        => (int64[m, 3] y) <float[1] overlap = {0.25}> {
        y = NonMaxSuppression(boxes, scores, limit, overlap, least) }"""
    model = loaded(tmp_path, graph)
    for count, limit, least in ((60, 100, -1), (60, 4, 0.1), (60, 100, 2), (1, 5, -1), (60, 0, -1)):
        corners = draw(count, 2)
        boxes, scores = np.hstack([corners, corners + 0.6 + draw(count, 3)[:, :2]]), draw(3, count)
        settings = {"limit": np.array([limit]), "least": np.array([least], "f4")}
        (got,) = model.run({"boxes": boxes[None], "scores": scores[None], **settings})
        np.testing.assert_array_equal(got, suppress(boxes, scores, limit, 0.25, least))


def test_an_unbounded_length_takes_any_value(tmp_path):
    graph = """(float[n] x) => (float[m] y) <float zero = {0}, float one = {1}> {
        total = ReduceSum<keepdims = 0>(x)
        steps = Range(zero, total, one)
        y = Mul(steps, total) }"""
    model = loaded(tmp_path, graph)
    for total in (6, 0, 100_000, 1, -3, 700):
        (y,) = model.run({"x": np.array([total, 0, 0], "f4")})
        np.testing.assert_array_equal(y, np.arange(total, dtype="f4") * np.float32(total))


def test_only_the_branch_taken_can_fail(tmp_path):
    graph = """(float[n] x, int64[1] i, bool look) => (float[m] y) {
        y = If<then_branch = a () => (float[1] r) { r = Gather(x, i) },
               else_branch = b () => (float[n] r) { r = Neg(x) }>(look) }"""
    model = loaded(tmp_path, graph)
    x = draw(5)

    def run(index, look):
        return model.run({"x": x, "i": np.array([index]), "look": np.array(look)})[0]

    np.testing.assert_array_equal(run(99, False), -x)
    with pytest.raises(fuse_graph.Error, match="Gather"):
        run(99, True)
    np.testing.assert_array_equal(run(3, True), x[3:4])


def test_a_carried_value_may_grow_past_any_guess(tmp_path):
    graph = """(float[n] x, int64 count) => (float[m] y) <bool yes = {1}> {
        y = Loop<body = b (int64 i, bool going, float[k] all) => (bool on, float[l] longer) {
            step = Cast<to = 1>(i)
            piece = Add(x, step)
            longer = Concat<axis = 0>(all, piece)
            on = Identity(going) }>(count, yes, x) }"""
    model = loaded(tmp_path, graph)
    x = draw(7)
    for count in (3, 0, 2000):
        (y,) = model.run({"x": x, "count": np.array(count)})
        np.testing.assert_array_equal(y, np.concatenate([x, *(x + np.float32(i) for i in range(count))]))


def test_a_list_that_starts_empty_takes_entries_whose_sizes_come_from_the_data(tmp_path):
    graph = """(float[300] x, int64[n] cuts, int64 count) => (float[m, 300] y)
        <bool yes = {1}, int64[1] zero = {0}, int64[1] end = {300}> {
        y = Loop<body = b (int64 i, bool going, float[k, 300] all) => (bool on, float[l, 300] longer) {
            index = Unsqueeze(i, zero)
            cut = Gather(cuts, index)
            head = Slice(x, zero, cut)
            tail = Slice(x, cut, end)
            turned = Concat<axis = 0>(tail, head)
            whole = Slice(turned, zero, end)
            row = Unsqueeze(whole, zero)
            longer = Concat<axis = 0>(all, row)
            on = Identity(going) }>(count, yes, empty) }"""
    source = save(tmp_path / "model.onnx", graph, empty=np.zeros((0, 300), "f4"))
    x, cuts = draw(300), np.arange(0, 300, 3)
    (y,) = fuse_graph.load(source).run({"x": x, "cuts": cuts, "count": np.array(len(cuts))})
    np.testing.assert_array_equal(y, [np.roll(x, -cut) for cut in cuts])


def test_a_recurrent_layer_has_as_many_kernels_at_any_length(tmp_path):
    graph = "(float[t, 1, 4] x) => (float[t, 1, 1, 8] y) { y = RNN<hidden_size = 8>(x, w, r) }"
    w, r = draw(1, 8, 4), draw(1, 8, 8)
    source = save(tmp_path / "rnn.onnx", graph, w=w, r=r)
    short, long = (fuse_graph.optimize(source, tmp_path / "rnn.fb", dims={"t": t})[0] for t in (50, 30_000))
    assert long.commands_after == short.commands_after
    x, state, want = draw(30_000, 1, 4), np.zeros(8), []
    for row in x[:, 0]:
        want.append(state := np.tanh(w[0] @ row + r[0] @ state))
    np.testing.assert_allclose(fuse_graph.load(source).run({"x": x})[0][:, 0, 0], want, atol=1e-5)


def test_ctrl_c_stops_a_loop_and_leaves_the_model_whole(tmp_path):
    graph = """(float[2] x, int64 count) => (float[2] y) <bool yes = {1}> {
        y = Loop<body = b (int64 i, bool going, float[2] sum) => (bool on, float[2] next) {
            next = Add(sum, x)
            on = Identity(going) }>(count, yes, x) }"""
    model = loaded(tmp_path, graph)
    x = np.ones(2, "f4")
    assert_interrupted(lambda: model.run({"x": x, "count": np.array(2**62)}))
    assert model.run({"x": x, "count": np.array(4)})[0].tolist() == [5, 5]


NOISE = """(float[n] x) => (float[n] normal, float[n] other, float[n] uniform, float[n] coins) {
    normal = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
    other = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
    uniform = RandomUniformLike<low = -1.0, high = 3.0>(x)
    coins = Bernoulli(x) }"""


def test_random_numbers_follow_their_distributions(tmp_path):
    """Each bound is five standard errors or more."""
    normal, other, uniform, coins = loaded(tmp_path, NOISE).run({"x": np.full(250_000, 0.2, "f4")}, seed=1)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), abs=0.02)
    assert np.mean(np.abs(normal - 3) > 4) == pytest.approx(0.0455, abs=0.003)
    assert np.histogram(uniform, 4, (-1, 3))[0] / uniform.size == pytest.approx([0.25] * 4, abs=0.005)
    assert set(np.unique(coins)) == {0, 1}
    assert coins.mean() == pytest.approx(0.2, abs=0.005)
    for a, b in ((normal, other), (normal[1:], normal[:-1]), (normal, uniform)):
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.01


def test_a_seed_fixes_the_numbers_whatever_the_threads_and_the_size(tmp_path):
    file = optimized(tmp_path, NOISE)
    one, two = (fuse_graph.load(file, threads=threads) for threads in (1, 2))
    x = {"x": np.zeros(50_000, "f4")}
    first = one.run(x, seed=7)[0]
    np.testing.assert_array_equal(two.run(x, seed=7)[0], first)
    np.testing.assert_array_equal(two.run({"x": np.zeros(9, "f4")}, seed=7)[0], first[:9])
    assert np.mean(one.run(x, seed=8)[0] == first) < 0.001
    assert np.mean(one.run(x)[0] == one.run(x)[0]) < 0.001


def test_each_step_of_a_loop_draws_other_classes(tmp_path):
    graph = """(float[1, 3] logits) => (int32[s, 1, 1] y) <int64 count = {40000}, bool yes = {1}> {
        y = Loop<body = b (int64 i, bool going) => (bool on, int32[1, 1] drawn) {
            drawn = Multinomial(logits)
            on = Identity(going) }>(count, yes) }"""
    (y,) = loaded(tmp_path, graph).run({"logits": np.log([[1, 3, 6]], dtype="f4")}, seed=2)
    assert np.bincount(y.ravel()) / y.size == pytest.approx([0.1, 0.3, 0.6], abs=0.015)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_fixed_axis_is_resized_to_an_open_size(tmp_path, mode):
    graph = f"""(float[1, 1, 2, 4] x, float[1, 1, h, w] like) => (float[1, 1, h, w] y) {{
      sizes = Shape(like) y = Resize<mode = "{mode}">(x, "", "", sizes) }}"""
    path = save(tmp_path / "resize.onnx", graph)
    model = fuse_graph.load(path)
    for shape in [(1, 1, 7, 9), (1, 1, 4, 16), (1, 1, 3, 3)]:
        inputs = {"x": np.arange(8, dtype="f4").reshape(1, 1, 2, 4), "like": np.zeros(shape, "f4")}
        (want,) = fuse_graph.load(path, shapes={"like": shape}).run(inputs)
        assert want.shape == shape
        np.testing.assert_allclose(model.run(inputs)[0], want, atol=1e-5, strict=True)
