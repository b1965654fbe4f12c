"""Checks that a saved graph matches ONNX Runtime in a new process, with the files that it came from gone."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from bench import catalog, mnn, program
from bench.catalog import Model
from bench.outputs import Arrays, RunError, compare
from bench.peers import Mnn, OnnxRuntime

DEFAULT_NAMES = ["resnet50", "mobilenet_v2", "minilm_128", "spellings"]
THREADS = 2

# MNN cannot convert the IsNaN that PyTorch exports in the other spellings of MiniLM.
DEFAULT_MNN_NAMES = ["resnet50", "mobilenet_v2", "xenova_minilm"]
MNN_WEIGHTS = {"float32": [], "float16": ["--fp16"], "8-bit": ["--weightQuantBits", "8"]}


def optimize_directly(model: Model, source: Path, graph: Path) -> None:
    program.call(source, *program.dimension_options(model), "-o", graph)


def optimize_through_import(model: Model, source: Path, graph: Path) -> None:
    imported = source.with_name("in.fb")
    program.call("import", source, *program.dimension_options(model), "-o", imported)
    program.call(imported, "-o", graph)


ROUTES = {"direct": optimize_directly, "through import": optimize_through_import}


def outputs_by_route(model: Model, route: str) -> Arrays:
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "out.fb"
        with tempfile.TemporaryDirectory() as sources:
            for file in model.path.parent.glob(f"{model.path.name}*"):  # With its external data.
                shutil.copy(file, sources)
            ROUTES[route](model, Path(sources) / model.path.name, graph)
        return program.outputs(graph, model, THREADS)


def error_against_onnx_runtime(model: Model, route: str) -> float:
    return compare(outputs_by_route(model, route), OnnxRuntime(model, THREADS).outputs(), model.tolerance)


def error_against_mnn(model: Model, weights: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder) / "model.mnn"
        mnn.convert(model.path, converted, MNN_WEIGHTS[weights])
        peer = Mnn(model, THREADS, converted)
        return compare(
            program.outputs(converted, model, THREADS, peer.input_names), peer.outputs(), model.tolerance
        )


def verify(model: Model, against_mnn: bool) -> bool:
    measure = error_against_mnn if against_mnn else error_against_onnx_runtime
    passed = True
    for variant in MNN_WEIGHTS if against_mnn else ROUTES:
        try:
            verdict = f"ok, error {measure(model, variant):.1e}"
        except RunError as fault:
            verdict, passed = f"FAILED: {fault}", False
        print(f"{model.name:20} {variant:15} {verdict}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev verify", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"models or groups, as for ./dev bench (default: {' '.join(DEFAULT_NAMES)})",
    )
    parser.add_argument(
        "--mnn",
        action="store_true",
        help=f"convert with MNN, and compare with its runtime (default: {' '.join(DEFAULT_MNN_NAMES)})",
    )
    arguments = parser.parse_args()
    models = catalog.select(arguments.names or (DEFAULT_MNN_NAMES if arguments.mnn else DEFAULT_NAMES))
    catalog.export_missing(models)
    verdicts = [verify(model, arguments.mnn) for model in models]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
