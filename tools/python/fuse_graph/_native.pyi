from typing import Any, TypeAlias

from numpy.typing import NDArray

_Arrays: TypeAlias = dict[str, NDArray[Any]]
_Shapes: TypeAlias = dict[str, list[int]]
_Dims: TypeAlias = dict[str, int]
_DimLists: TypeAlias = dict[str, list[int]]
_Port: TypeAlias = tuple[str, str | None, tuple[int | str | None, ...] | None]

version: str

class Error(Exception): ...
class InternalError(RuntimeError): ...

class Session:
    def __init__(
        self,
        path: bytes,
        shapes: _Shapes,
        dims: _Dims,
        threads: int | None,
        max_shapes: int,
        lazy: bool,
        precision: str | None,
        maps_files: bool,
        weights: str | None,
        /,
    ) -> None: ...
    def inputs(self) -> list[_Port]: ...
    def outputs(self) -> list[_Port]: ...
    def run(self, inputs: _Arrays, seed: int | None, /) -> list[NDArray[Any]]: ...

class Stream:
    def __init__(self, session: Session, carry: dict[str, str] | None, /) -> None: ...
    def returned(self) -> list[int]: ...
    def run(self, inputs: _Arrays, seed: int | None, /) -> list[NDArray[Any]]: ...
    def state(self) -> list[tuple[str, NDArray[Any]]]: ...

def optimize(
    path: bytes,
    output: bytes,
    shapes: _Shapes,
    dims: _DimLists,
    ranges: dict[str, tuple[int, int]],
    data_sizes: _Dims,
    outputs: list[str],
    cpu: str,
    precision: str | None,
    weights: str | None,
    /,
) -> list[tuple[int, int, int, int, int]]: ...
def check(
    path: bytes,
    against: bytes,
    shapes: _Shapes,
    dims: _DimLists,
    inputs: _Arrays,
    precision: str | None,
    weights: str | None,
    /,
) -> tuple[bool, bool, str]: ...
def explain(path: bytes, nodes: list[str], shapes: _Shapes, dims: _DimLists, /) -> list[str]: ...
def set_log_level(level: str, /) -> None: ...
