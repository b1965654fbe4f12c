"""ONNX Runtime's Python interface, so that `import fuse_graph as ort` is the whole port."""

import os
import pathlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuse_graph._arguments import Contents, Inputs, Path
from fuse_graph._log import set_log_level
from fuse_graph._model import Model, Port, load
from fuse_graph._native import Error
from fuse_graph._session_options import RunOptions, SessionOptions

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions: TypeAlias = Sequence[Mapping[str, Any]] | None

OURS = "FuseGraphExecutionProvider"
CPU = "CPUExecutionProvider"
# Our provider's options are those of `load`. The CPU provider's concern only its allocator.
KNOWN_OPTIONS = {OURS: ("precision", "weights", "device"), CPU: ("arena_extend_strategy", "use_arena")}
OUR_EXTENSIONS = (".onnx", ".mnn", ".fb", ".json", ".txt")


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    # ONNX Runtime gives this for a model that has no version.
    version: int = 2**63 - 1


def node_arg(port: Port) -> NodeArg:
    kind = "undefined" if port.dtype is None else port.dtype.name
    kind = {"float32": "float", "float64": "double"}.get(kind, kind)
    return NodeArg(port.name, f"tensor({kind})", list(port.shape or ()))


def choose_providers(providers: Providers, provider_options: ProviderOptions) -> dict[str, dict[str, str]]:
    """Gives the options of each provider. As in ONNX Runtime, a missing one warns, and the CPU's is last."""
    given = list(providers or [OURS])
    if provider_options is not None and len(provider_options) != len(given):
        raise ValueError("providers and provider_options must have the same length")
    chosen = {}
    for index, provider in enumerate(given):
        name, options = (provider, {}) if isinstance(provider, str) else provider
        if name not in KNOWN_OPTIONS:
            warnings.warn(f"provider {name!r} is not available, so the model runs on the CPU", stacklevel=4)
            continue
        chosen[name] = {
            key: str(value)
            for key, value in (provider_options[index] if provider_options else options).items()
        }
        for key in chosen[name].keys() - KNOWN_OPTIONS[name]:
            raise Error(
                f"{name} has no option {key!r} in fuse-graph; its options are {[*KNOWN_OPTIONS[name]]}"
            )
    return chosen | {CPU: chosen.get(CPU, {})}


def load_at_once_if_possible(model: Path | Contents, options: dict[str, Any]) -> Model:
    """ONNX Runtime takes a file of any name, and needs no input's value before the first run."""
    if not isinstance(model, Contents) and not os.fspath(model).lower().endswith(OUR_EXTENSIONS):
        model = pathlib.Path(model).read_bytes()
    try:
        return load(model, **options)
    except Error as error:
        if "lazy=True" not in str(error):
            raise
    return load(model, lazy=True, **options)


class InferenceSession:
    """Runs a model behind ONNX Runtime's calls. `model` is the `Model` inside it."""

    def __init__(
        self,
        path_or_bytes: Path | Contents,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
    ) -> None:
        self._options = sess_options or SessionOptions()
        self._providers = choose_providers(providers, provider_options)
        self.model = load_at_once_if_possible(
            path_or_bytes, self._options._for_load() | self._providers.get(OURS, {})
        )
        self._dtypes = {port.name: port.dtype for port in self.model.inputs}

    def run(
        self, output_names: Sequence[str] | None, input_feed: Inputs, run_options: RunOptions | None = None
    ) -> list[NDArray[Any]]:
        """Returns the named outputs, or all of them. An input that is a list takes the model's dtype."""
        inputs = {
            name: np.asarray(value, self._dtypes.get(name)) if isinstance(value, list | tuple) else value
            for name, value in input_feed.items()
        }
        return self.model.run(inputs, output_names or None)

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self.model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none, since fuse-graph compiles every initializer in as a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        fields: dict[str, Any] = dict(self.model._about)
        if "version" in fields:
            fields["version"] = int(fields["version"])
        return ModelMetadata(dict(self.model.metadata), **fields)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._providers

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        chosen = choose_providers(providers, provider_options)
        if chosen.get(OURS, {}) != self._providers.get(OURS, {}):
            raise Error(f"the options of {OURS} cannot change; make a new session")
        self._providers = chosen

    def disable_fallback(self) -> None:
        """A session never falls back to another provider in any case."""


def get_available_providers() -> list[str]:
    """Both names stand for fuse-graph."""
    return [OURS, CPU]


def get_all_providers() -> list[str]:
    return get_available_providers()


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Takes ONNX Runtime's levels, from 0 for verbose to 4 for fatal errors only."""
    set_log_level(
        "debug" if severity <= 0 else "info" if severity == 1 else "warning" if severity == 2 else "quiet"
    )


def disable_telemetry_events() -> None:
    """fuse-graph has no telemetry to turn off."""
