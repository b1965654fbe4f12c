"""ONNX Runtime's options. One that changes results or threads is honoured or refused, and never ignored."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from fuse_graph._native import Error


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# A low level asks for the model's own arithmetic, so it turns off passes that rearrange sums and products.
PASSES_LEFT_OUT = {
    GraphOptimizationLevel.ORT_DISABLE_ALL: ("winograd", "pair-products", "fold-scales", "use-reciprocals"),
    GraphOptimizationLevel.ORT_ENABLE_BASIC: ("winograd", "pair-products"),
}
SPINNING = "session.intra_op.allow_spinning"
# These entries steer only machinery that fuse-graph lacks, or ask for what it always does.
IDLE_ENTRIES = {
    "session.disable_prepacking",
    "session.inter_op.allow_spinning",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",
}


@dataclass(slots=True)
class SessionOptions:
    """Setting an attribute that is not here raises AttributeError."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    # These two are refused when they are set.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    # Kernels run one at a time, which is within any limit that these three set.
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    # Results are always deterministic, and the rest concern ONNX Runtime's own allocator and log.
    use_deterministic_compute: bool = False
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    _dims: dict[str, int] = field(default_factory=dict, init=False)
    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key != SPINNING and key not in IDLE_ENTRIES:
            raise Error(f"fuse-graph cannot honour the session's config entry {key!r}; leave it out")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"the options have no config entry {key!r}")
        return self._entries[key]

    def _for_load(self) -> dict[str, Any]:
        if self.enable_profiling:
            raise Error("fuse-graph cannot honour enable_profiling; use fuse_graph.report or Model.profile")
        if self.optimized_model_filepath:
            raise Error("fuse-graph cannot honour optimized_model_filepath; use fuse_graph.optimize")
        return {
            "threads": self.intra_op_num_threads or None,
            "dims": self._dims,
            "disable_passes": PASSES_LEFT_OUT.get(self.graph_optimization_level, ()),
            "spin": self._entries.get(SPINNING) != "0",
        }


@dataclass(slots=True)
class RunOptions:
    """It has only the options for ONNX Runtime's own log. Setting another, such as `terminate`, raises."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
