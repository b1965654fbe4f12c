"""The parts of the command line that need NumPy's own files or a terminal."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_fuse_graph import EXAMPLES, save

import fuse_graph

PROGRAM = Path(fuse_graph.__file__).parents[2] / "bin/fuse-graph"
A, B = np.array([5, 7], "f4"), np.array([1, 2], "f8")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "model.ONNX", "(float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }")


def command(*arguments):
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True)


def run(*inputs):
    return command("run", "model.ONNX", "--output-dir", "out", "--input", *inputs)


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_an_archive_gives_inputs_by_name_or_in_order(savez):
    savez("named.npz", b=B, a=A)
    savez("numbered.npz", A, B)
    savez("one.npz", other=A)
    savez("b.npz", b=B)
    np.save("a.npy", A)
    Path("b.npz").rename("b.NPZ")
    for inputs in (["named.npz"], ["numbered.npz"], ["a=one.npz", "b=named.npz"], ["b.NPZ", "a.npy"]):
        assert run(*inputs).stderr == ""
        assert np.load("out/output_0.npy").tolist() == [4, 5]


def test_a_bad_archive_is_named_with_its_fault():
    np.savez("extra.npz", a=A, b=B, c=B)
    np.savez("objects.npz", a=np.array([{}]), b=B)
    np.savez("good.npz", a=A, b=B)
    whole = Path("good.npz").read_bytes()
    Path("short.npz").write_bytes(whole[:-30])
    Path("flipped.npz").write_bytes(whole.replace(A.tobytes(), (-A).tobytes()))
    causes = {
        "extra": 'no input is named "c"',
        "objects": "pickled",
        "short": "cut short",
        "flipped": "damaged",
    }
    for name, cause in causes.items():
        result = run(f"{name}.npz")
        assert result.returncode == 1
        assert f"{name}.npz" in result.stderr
        assert cause in result.stderr


def test_an_ort_file_is_refused_as_what_it_is():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "model.ort"
    onnxruntime.InferenceSession("model.ONNX", options)
    Path("renamed.onnx").write_bytes(Path("model.ort").read_bytes())
    for name in ("model.ort", "renamed.onnx"):
        assert "this is an .ort file" in command("dump", name).stderr


def test_the_extension_of_an_output_may_be_in_any_case():
    for verb, output, start in [
        ("import", "a.TXT", b"input"),
        ("import", "a.Json", b"{"),
        ("export", "libm.SO", b"\x7fELF"),
    ]:
        assert command(verb, "model.ONNX", "-o", output).stderr == ""
        assert Path(output).read_bytes().startswith(start)


def test_an_exported_library_needs_only_glibc():
    fuse_graph.export(EXAMPLES / "digits.onnx", "libdigits.so")
    headers = subprocess.run(
        ["objdump", "-p", "libdigits.so"], capture_output=True, text=True, check=True
    ).stdout
    needed = {line.split()[1] for line in headers.splitlines() if "NEEDED" in line}
    assert "libc.so.6" in needed
    assert needed <= {"libc.so.6", "libm.so.6", "libmvec.so.1", "ld-linux-x86-64.so.2"}


def on_terminal(*arguments):
    """What the command writes to a terminal that is its standard error."""
    screen, terminal = pty.openpty()
    with subprocess.Popen([PROGRAM, *arguments], stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):
            while True:
                shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 0
    return shown.decode()


@pytest.mark.parametrize(
    ("arguments", "activity"),
    [(["-o", "out.fb"], "simplifying"), (["-o", "out.fb", "--tune"], "tuning"), (["check"], "checking")],
)
def test_long_work_shows_a_bar_on_a_terminal_and_erases_it(arguments, activity):
    shown = on_terminal(*arguments, EXAMPLES / "digits.onnx")
    assert f"] {activity} 0/" in shown
    assert shown.endswith("\r\x1b[K")


def test_quantizing_shows_a_bar_unless_asked_to_be_quiet():
    weights = np.ones((512, 512), "f4")
    graph = "(float[2, 512] x) => (float[2, 512] y) { p = MatMul(x, v) y = MatMul(p, w) }"
    arguments = [save("wide.onnx", graph, v=weights, w=-weights), "-o", "out.fb", "--weights", "int4"]
    assert "] quantizing weights 0/2" in on_terminal(*arguments)
    assert on_terminal(*arguments, "-q") == ""


def test_cached_searches_give_the_same_file(monkeypatch):
    monkeypatch.setenv("FUSE_GRAPH_CACHE", "cache")
    first, second = (
        command(EXAMPLES / "digits.onnx", "-o", name, "-v").stderr for name in ("first.fb", "second.fb")
    )
    (asked,) = {line.split()[5] for line in (first + second).splitlines() if "schedules in the cache" in line}
    assert f"found 0 of {asked} schedules" in first
    assert f"found {asked} of {asked} schedules" in second
    assert Path("first.fb").read_bytes() == Path("second.fb").read_bytes()
