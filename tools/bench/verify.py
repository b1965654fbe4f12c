"""Checks that a saved graph matches ONNX Runtime in a new process, with the files that it came from gone."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from bench import catalog, program
from bench.catalog import Model
from bench.outputs import Arrays, RunError, compare
from bench.peers import OnnxRuntime

DEFAULT_NAMES = ["resnet50", "mobilenet_v2", "minilm_128", "spellings"]
THREADS = 2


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


def verify(model: Model) -> bool:
    wanted = OnnxRuntime(model, THREADS).outputs()
    passed = True
    for route in ROUTES:
        try:
            verdict = f"ok, error {compare(outputs_by_route(model, route), wanted, model.tolerance):.1e}"
        except RunError as fault:
            verdict, passed = f"FAILED: {fault}", False
        print(f"{model.name:20} {route:15} {verdict}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev verify", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=DEFAULT_NAMES,
        help=f"models or groups, as for ./dev bench (default: {' '.join(DEFAULT_NAMES)})",
    )
    models = catalog.select(parser.parse_args().names)
    catalog.export_missing(models)
    verdicts = [verify(model) for model in models]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
