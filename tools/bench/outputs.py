"""The comparison that outputs must pass before a time counts."""

import numpy as np
from numpy.typing import NDArray

Arrays = list[NDArray[np.generic]]


class RunError(Exception):
    """A runtime refused a model or got it wrong."""


def expect_same_types(got: Arrays, wanted: Arrays) -> None:
    got_types, wanted_types = ([f"{a.dtype}{list(a.shape)}" for a in arrays] for arrays in (got, wanted))
    if got_types != wanted_types:
        raise RunError(f"the outputs are {got_types}, not {wanted_types}")


def distance(got: Arrays, wanted: Arrays) -> float:
    """The Euclidean distance as a share of the wanted output's length, for the output where it is largest."""
    expect_same_types(got, wanted)
    pairs = [(a.astype(np.float64), b.astype(np.float64)) for a, b in zip(got, wanted, strict=True)]
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))


def compare(got: Arrays, wanted: Arrays, tolerance: float) -> float:
    """Returns the worst error as a share of its output's largest value, or raises if that is too much."""
    expect_same_types(got, wanted)
    errors = []
    for index, (output, reference) in enumerate(zip(got, wanted, strict=True)):
        exact = reference.astype(np.float64)
        errors.append(float(np.abs(output.astype(np.float64) - exact).max() / np.abs(exact).max()))
        if not errors[-1] <= tolerance:  # NaN must fail too.
            raise RunError(f"output {index} is off by {errors[-1]:.1e}, and {tolerance:.0e} is allowed")
    return max(errors)
