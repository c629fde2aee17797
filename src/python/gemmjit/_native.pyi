from collections.abc import Sequence

class Error(RuntimeError): ...

version: str
activations: list[str]

def counters() -> dict[str, int]: ...
def wait() -> None: ...
def parse(
    epilogue: str, inputs: Sequence[str], outputs: Sequence[str], gated: bool, /
) -> tuple[list[tuple[str, list[int]]], list[tuple[int, str]]]:
    """Returns an epilogue's nodes, and for `d` and each output its node and reduction: "", "sum" or "amax".

    A node is a number or a name; or an operator or function, with its arguments, which are earlier nodes. Beside the
    language's own there are "negate", "?", and "=" for a value that was given a name.
    """

class Product:
    """The checked arrays of one call. Each is given as a DLPack capsule, and must outlive this."""

    def __init__(
        self,
        a: object,
        b: object,
        bias: object | None,
        up: object | None,
        linear: bool,
        gate: str | None,
        auxiliary: Sequence[object | None] | None,  # these two as in a Call
        quantisation: tuple[str | None, int, int, int, int],
        /,
    ) -> None: ...
    def add_input(self, name: str, array: object, /) -> None: ...
    def add_output(self, name: str, array: object, is_reduced: bool, /) -> None:
        """Once all inputs are added, and fit."""

    def set_complex(self, conj_a: bool, conj_b: bool, alpha: complex, beta: complex, /) -> None:
        """Whether a and b stand for their conjugates, and the factors of the product and of what `out` holds."""

    def check_out(self, out: object, /) -> None: ...
    @property
    def is_complex(self) -> bool: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> int: ...
    @property
    def unfit(self) -> int:
        """The inputs that must be made contiguous first: a bit for each of a Call's operands."""

    def run(
        self,
        out: object,
        stream: int,
        activation: str | None,
        epilogue: str | None,
        precision: str,
        batch_invariant: bool,
        /,
    ) -> None:
        """`out` may also be the address of a packed array of this shape and dtype."""
