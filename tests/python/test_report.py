"""The report, as headless Chromium shows it."""

import subprocess
from html.parser import HTMLParser
from urllib.parse import quote

import numpy as np
import onnx
import pytest
from test_fuse_graph import WEIGHTS, rows, save

import fuse_graph

HOSTILE = """</script><!-- <img id="planted" src="x" onerror="document.title = 'run'"> &amp; $data 字"""


class Page(HTMLParser):
    """The tags and the text inside each element that has an id, after the page's script has run."""

    def __init__(self, path, search=""):
        super().__init__()
        self.open, self.tags, self.text, self.links = [], {}, {}, []
        browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={path.parent / 'profile'}"]
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        address = f"{path.as_uri()}#search={quote(search)}"
        shown = subprocess.run(
            [*browser, *offline, "--enable-logging=stderr", "--dump-dom", address],
            capture_output=True,
            text=True,
            check=True,
            timeout=120,
        )
        assert "CONSOLE" not in shown.stderr
        self.feed(shown.stdout)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        for outer in self.open:
            self.tags.setdefault(outer, []).append(tag)
        if tag not in ("meta", "input", "img"):
            self.open.append(attributes.get("id"))

    def handle_endtag(self, tag):
        self.open.pop()

    def handle_data(self, data):
        for outer in self.open:
            self.text[outer] = self.text.get(outer, "") + data


@pytest.fixture
def model(tmp_path):
    graph = """(float[rows, 64] x) => (float[rows, 96] y, float[rows, 96] p) {
      p = MatMul(x, w) t = Transpose(p) s = CumSum(t, axis) y = Transpose(s) }"""
    proto = onnx.load(save(tmp_path / "model.onnx", graph, w=WEIGHTS, axis=np.array(0)))
    for node, name in zip(proto.graph.node, [HOSTILE, "turn", "Running/Total", "back"], strict=True):
        node.name = name
    onnx.save(proto, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_the_page_shows_times_a_roofline_and_reasons_and_names_stay_text(model, tmp_path):
    fuse_graph.report(model, tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert HOSTILE in page.text["nodes"]
    assert HOSTILE in page.text["sets"]
    assert "matmul_" in page.text["kernels"]
    assert "circle" in page.tags["roofline"]
    assert fuse_graph.explain(model).boundaries[0].code in page.text["reasons"]
    assert page.links == []


def test_a_search_keeps_to_the_steps_of_its_nodes(model, tmp_path):
    fuse_graph.report(model, tmp_path / "report.html", dims={"rows": 8})
    page = Page(tmp_path / "report.html", "running/tot")
    assert page.text["found"].startswith("1 node in 1 step")
    assert page.tags["sets"].count("details") == 1
    assert "runs-in-order" in page.text["sets"]
    assert "matmul_" not in page.text["kernels"]


def test_sizes_that_stay_open_give_no_false_rates(model, tmp_path):
    fuse_graph.optimize(model, tmp_path / "model.fb", ranges={"rows": (2, 16)})
    fuse_graph.report(tmp_path / "model.fb", tmp_path / "report.html", inputs={"x": rows(3)})
    page = Page(tmp_path / "report.html")
    assert "only at fixed sizes" in page.text["roofline"]
    assert '"x" [3,64]' in page.text["conditions"]


def test_a_thousand_kernels_build_few_rows_until_they_are_searched(tmp_path):
    nodes = " ".join(f"v{index + 1} = CumSum(v{index}, axis)" for index in range(1000))
    path = save(tmp_path / "long.onnx", f"(int32[4] v0) => (int32[4] v1000) {{ {nodes} }}", axis=np.array(0))
    fuse_graph.report(path, tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert page.tags["timeline"].count("rect") == 1000
    assert page.tags["sets"].count("details") < 100
    assert "Show all 1,000" in page.text["sets"]
    assert "CumSum_999" in Page(tmp_path / "report.html", "cumsum_999").text["sets"]


def test_a_report_replaces_no_model(model, tmp_path):
    (tmp_path / "link.html").symlink_to(model)
    for output in (model, tmp_path / "link.html"):
        with pytest.raises(fuse_graph.Error):
            fuse_graph.report(model, output)
    assert fuse_graph.load(model).inputs[0].name == "x"


def test_a_profile_is_the_same_figures_as_data(model):
    profile = fuse_graph.load(model, dims={"rows": 8}).profile({"x": rows(8)}, runs=3)
    assert profile.runs == 3
    assert sum(kernel.share for kernel in profile.kernels) == pytest.approx(1)
    (product,) = (kernel for kernel in profile.kernels if HOSTILE in kernel.nodes)
    assert product.flops == 2 * 8 * 64 * 96
    assert product.gflop_per_s == pytest.approx(product.flops / product.median_ms / 1e6)
