"""Checks that a saved graph matches ONNX Runtime in a new process, with the files that it came from gone."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import accuracy, catalog, embeddings, mnn, program
from bench.catalog import Model
from bench.outputs import Arrays, RunError, compare
from bench.peers import Mnn

DEFAULT_NAMES = ["resnet50", "mobilenet_v2", "minilm_128", "spellings"]
THREADS = 2

# MNN cannot convert the IsNaN that PyTorch exports in the other spellings of MiniLM.
DEFAULT_MNN_NAMES = ["resnet50", "mobilenet_v2", "xenova_minilm"]
MNN_WEIGHTS = {"float32": [], "float16": ["--fp16"], "8-bit": ["--weightQuantBits", "8"]}


def optimize_directly(model: Model, source: Path, graph: Path, precision: str) -> None:
    program.call(source, *program.optimize_options(model, precision), "-o", graph)


def optimize_through_import(model: Model, source: Path, graph: Path, precision: str) -> None:
    imported = source.with_name("in.fb")
    program.call("import", source, *program.dimension_options(model), "-o", imported)
    program.call(imported, *program.precision_options(precision), "-o", graph)


ROUTES = {"direct": optimize_directly, "through import": optimize_through_import}


def outputs_by_route(model: Model, route: str, precision: str) -> Arrays:
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "out.fb"
        with tempfile.TemporaryDirectory() as sources:
            for file in model.path.parent.glob(f"{model.path.name}*"):  # With its external data.
                shutil.copy(file, sources)
            ROUTES[route](model, Path(sources) / model.path.name, graph, precision)
        return program.outputs(graph, model, THREADS)


def error_against_onnx_runtime(model: Model, route: str, precision: str) -> float:
    return accuracy.check_for(model, THREADS, precision)(outputs_by_route(model, route, precision))


def error_against_mnn(model: Model, weights: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder) / "model.mnn"
        mnn.convert(model.path, converted, MNN_WEIGHTS[weights])
        peer = Mnn(model, THREADS, converted)
        return compare(
            program.outputs(converted, model, THREADS, peer.input_names), peer.outputs(), model.tolerance
        )


def passes(name: str, variant: str, figure: str, measure: Callable[[], float]) -> bool:
    """Prints a verdict. `figure` is the format of what is measured."""
    try:
        verdict, passed = f"ok, {figure.format(measure())}", True
    except RunError as fault:
        verdict, passed = f"FAILED: {fault}", False
    print(f"{name:24} {variant:15} {verdict}", flush=True)
    return passed


def verify(model: Model, against_mnn: bool, precision: str) -> bool:
    measure = error_against_mnn if against_mnn else partial(error_against_onnx_runtime, precision=precision)
    figure = "{:.1%} from the float model" if model.original and not against_mnn else "error {:.1e}"
    variants = MNN_WEIGHTS if against_mnn else ROUTES
    verdicts = [passes(model.name, variant, figure, partial(measure, model, variant)) for variant in variants]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev verify", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"models or groups, as for ./dev bench (default: {' '.join(DEFAULT_NAMES)})",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--precision", choices=program.PRECISIONS, default="f32", help="default: f32")
    modes.add_argument(
        "--embeddings",
        action="store_true",
        help=f"hold MiniLM's bf16 embeddings to a cosine of {embeddings.LEAST_COSINE} with its float32 ones",
    )
    modes.add_argument(
        "--mnn",
        action="store_true",
        help=f"convert with MNN, and compare with its runtime (default: {' '.join(DEFAULT_MNN_NAMES)})",
    )
    arguments = parser.parse_args()
    if arguments.embeddings:
        if arguments.names:
            parser.error("--embeddings takes no models")
        catalog.export_missing([embeddings.MODEL])
        passed = passes(embeddings.MODEL.name, "bf16", "lowest cosine {:.6f}", embeddings.lowest_cosine)
        return 0 if passed else 1
    names = arguments.names or (DEFAULT_MNN_NAMES if arguments.mnn else DEFAULT_NAMES)
    models = catalog.select(names, arguments.precision)
    catalog.export_missing(models)
    verdicts = [verify(model, arguments.mnn, arguments.precision) for model in models]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
