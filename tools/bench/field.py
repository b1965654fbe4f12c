"""Chooses the peers that a model is timed beside, and checks their outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bench import cpu
from bench.accuracy import Check
from bench.catalog import Model
from bench.outputs import RunError
from bench.peers import ExactOnnxRuntime, HeldOpenVino, Mnn, OnnxRuntime, OpenVino, Peer

# LIBXSMM has no AMX, so this is the most that fuse-graph can use.
ISA_WITHOUT_AMX = "AVX512_CORE_BF16"


@dataclass
class Field:
    rivals: list[Peer]  # The ratio is taken against the fastest of these.
    others: list[Peer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What a reader of the times must know.

    def admit(self, name: str, load: Callable[[], Peer], place: list[Peer]) -> None:
        try:
            place.append(load())
        except RunError as fault:
            self.notes.append(f"{name} is left out: {fault}")

    def note_errors(self, check: Check) -> None:
        """A peer that is fast by being less accurate still counts, since that is how its users run it."""
        for peer in self.rivals + self.others:
            try:
                check(peer.outputs())
            except RunError as fault:
                self.notes.append(f"{peer.name} is timed, but fails the comparison: {fault}")


def in_float32(model: Model, threads: int, check: Check) -> Field:
    peers = Field([OnnxRuntime(model, threads), OpenVino(model, threads)])
    for peer in peers.rivals:
        try:
            check(peer.outputs())
        except RunError as fault:
            raise RunError(f"in {peer.name}, {fault}") from fault

    def load_mnn() -> Peer:
        mnn = Mnn(model, threads)
        check(mnn.outputs())
        return mnn

    def load_inductor() -> Peer:
        from bench.inductor import Inductor  # PyTorch's threads stay out of all other timings.

        inductor = Inductor(model, threads)
        check(inductor.outputs())
        return inductor

    if model.group == "chains":
        peers.admit("Inductor", load_inductor, peers.others)
    else:
        peers.admit(Mnn.name, load_mnn, peers.others)
    return peers


def in_8_bits(model: Model, threads: int, check: Check) -> Field:
    peers = Field([OnnxRuntime(model, threads)])
    peers.admit(OpenVino.name, lambda: OpenVino(model, threads), peers.rivals)
    if not cpu.HAS_VNNI:
        peers.others.append(ExactOnnxRuntime(model, threads))
        peers.notes.append("The CPU has no VNNI, so the peers' products may saturate unless marked exact")
    peers.note_errors(check)
    return peers


def in_bf16(model: Model, threads: int, check: Check) -> Field:
    free = OpenVino(model, threads, "bf16")
    peers = Field([free])
    if cpu.HAS_AMX:
        peers = Field([HeldOpenVino(model, threads, "bf16", ISA_WITHOUT_AMX)], [free])
    if not cpu.HAS_BF16:
        peers.notes.append(
            "The CPU has no AVX-512 bf16 instructions, so these are not the times of bf16 arithmetic"
        )
    if (types := free.product_types()) != {"bf16"}:
        peers.notes.append(
            f"{free.name} was asked for bf16, and multiplies in {' and '.join(sorted(types)) or 'no kernel'}"
        )
    peers.note_errors(check)
    return peers


def field_for(model: Model, threads: int, precision: str, check: Check) -> Field:
    if model.original:
        return in_8_bits(model, threads, check)
    return (in_bf16 if precision == "bf16" else in_float32)(model, threads, check)
