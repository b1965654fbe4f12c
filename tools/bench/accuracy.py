"""What a model's outputs are held to, which depends on its arithmetic."""

from collections.abc import Callable
from functools import partial

from bench.catalog import Model
from bench.outputs import Arrays, RunError, compare, distance
from bench.peers import ExactOnnxRuntime, OnnxRuntime

# Returns the error, or raises a RunError if that is too much.
Check = Callable[[Arrays], float]

# Rounding to bf16 moves an operand by up to 2^-8 of itself. The errors of a network's 50 to 100 products in a
# row add as a random walk does, to some ten times that.
BF16_TOLERANCE = 10 * 2**-8

# Two right runs of a quantized network part ways at the first value that they round to different sides, and
# end far further apart than any float tolerance. But each is as good an estimate of the float model, and a
# fault adds its own error to that of quantizing. So a run is judged by its distance from the float model,
# beside that of a run with exact products. Right runs agree on it to 3%, and products that saturate add 24%
# to ResNet-50's.
MOST_EXCESS_DISTANCE = 1.15
# Past this, outputs that had little to do with the model's would pass.
MOST_QUANTIZATION_DISTANCE = 0.3


def compare_quantized(got: Arrays, exact: Arrays, original: Arrays) -> float:
    """Returns the distance from the float model's outputs."""
    own, expected = distance(got, original), distance(exact, original)
    if not expected <= MOST_QUANTIZATION_DISTANCE:
        raise RunError(f"quantizing moves the outputs by {expected:.0%}, which is too much to judge a run by")
    if not own <= MOST_EXCESS_DISTANCE * expected:  # NaN must fail too.
        raise RunError(
            f"the outputs are {own:.1%} from the float model's, and exact products give {expected:.1%}"
        )
    return own


def check_for(model: Model, threads: int, precision: str = "f32") -> Check:
    if model.original:
        exact = ExactOnnxRuntime(model, threads).outputs()
        return partial(
            compare_quantized, exact=exact, original=OnnxRuntime(model.original, threads).outputs()
        )
    tolerance = BF16_TOLERANCE if precision == "bf16" else model.tolerance
    return partial(compare, wanted=OnnxRuntime(model, threads).outputs(), tolerance=tolerance)
