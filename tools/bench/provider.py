"""Times MiniLM through the plugin for ONNX Runtime, beside ONNX Runtime alone and our own Python API.

The model is timed whole, and also cut into parts by a node after each layer that only ONNX Runtime runs. Its
sizes stay open. The runtimes take turns, and each figure is the lowest of its turns' medians.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import onnxruntime

import fuse_graph
from bench import catalog, report
from bench.outputs import Arrays, compare
from bench.peers import wait_until_idle
from bench.speed import describe_cpu, positive
from bench.workloads import Inputs

NAME = "FuseGraphExecutionProvider"
SHAPES = [(1, 12), (1, 128), (6, 100)]
SECONDS_IN_A_TURN = 0.1

Run = Callable[[Inputs], Arrays]


def cut_after_layers(model: onnx.ModelProto) -> onnx.ModelProto:
    """A Scaler with these attributes changes nothing."""
    cut = onnx.ModelProto()
    cut.CopyFrom(model)
    del cut.graph.node[:]
    cut.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    for node in model.graph.node:
        cut.graph.node.append(node)
        if node.name.endswith("/output/LayerNorm/Add_1") and "attention" not in node.name:
            inner = cut.graph.node[-1].output[0] = node.output[0] + "/uncut"
            cut.graph.node.append(
                onnx.helper.make_node(
                    "Scaler", [inner], node.output, domain="ai.onnx.ml", offset=[0.0], scale=[1.0]
                )
            )
    return cut


def open_session(model: onnx.ModelProto, threads: int, has_plugin: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if has_plugin:
        options.add_provider_for_devices(
            [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME], {}
        )
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def turn_ms(run: Run, inputs: Inputs) -> float:
    run(inputs)
    times: list[float] = []
    while sum(times) < SECONDS_IN_A_TURN:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    wait_until_idle()
    return 1000 * statistics.median(times)


def measure(whole: onnx.ModelProto, threads: int, rounds: int) -> list[list[str]]:
    sessions = [
        open_session(model, threads, has_plugin)
        for model in (whole, cut_after_layers(whole))
        for has_plugin in (False, True)
    ]
    parts = sum(part.ep_name == NAME for part in sessions[-1].get_provider_graph_assignment_info())
    runs: list[Run] = [fuse_graph.load(whole.SerializeToString(), threads=threads).run]
    runs += [partial(session.run, None) for session in sessions]
    rows = []
    for shape in SHAPES:
        tokens = np.random.default_rng(0).integers(1000, 20000, shape)
        inputs: Inputs = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        for run in runs:
            compare(run(inputs), runs[1](inputs), catalog.NETWORK_TOLERANCE)
        turns = [[turn_ms(run, inputs) for run in runs] for _ in range(rounds)]
        own, alone, plugin, cut_alone, cut_plugin = np.min(turns, axis=0)
        rows.append(
            [
                str(threads),
                "x".join(map(str, shape)),
                f"{alone:.2f}",
                f"{own:.2f}",
                f"{plugin:.2f}",
                f"{plugin / own - 1:+.0%}",
                str(parts),
                f"{cut_alone:.2f}",
                f"{cut_plugin:.2f}",
                f"{cut_alone / cut_plugin:.2f}x",
            ]
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench provider", description=__doc__)
    parser.add_argument("--threads", type=positive, nargs="+", default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=positive, default=10, help="default: 10")
    arguments = parser.parse_args()
    onnxruntime.register_execution_provider_library(NAME, fuse_graph.provider_library())
    (model,) = catalog.select(["xenova_minilm"])
    catalog.export_missing([model])
    rows = [
        row
        for threads in arguments.threads
        for row in measure(onnx.load(model.path), threads, arguments.rounds)
    ]
    heading = [
        "Threads",
        "Tokens",
        "ONNX Runtime",
        "Own API",
        "Plugin",
        "Against own",
        "Parts",
        "Cut: ONNX Runtime",
        "Plugin",
        "Ratio",
    ]
    print(f"{describe_cpu()}. Times are milliseconds.\n\n{report.table([heading, *rows])}")


if __name__ == "__main__":
    main()
