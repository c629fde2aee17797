"""The operator that the backend's graphs call. PyTorch takes longer over many arguments, or over autograd, than a
launch takes. So this has no gradient, and all of a call but its tensors is one text.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from . import _eager, _schema
from ._call import Call


def arguments_of(call: Call) -> tuple[list[Any], str]:
    """Its outputs' shapes are constants."""
    operands = [x for x in call.operands() if x is not None]
    places = iter(range(len(operands)))
    pattern = call.with_operands([None if x is None else next(places) for x in call.operands()])
    return operands, json.dumps(_schema.arguments_of(pattern), default=lambda x: str(x).removeprefix("torch."))


@lru_cache(maxsize=4096)
def _pattern_of(text: str) -> tuple[Call, list[int | None]]:
    pattern = _schema.call_of(*json.loads(text))
    pattern.out_dtype = _schema.DTYPES.get(pattern.out_dtype)
    return pattern, pattern.operands()


def _call_of(operands: Sequence[Tensor], text: str) -> Call:
    pattern, places = _pattern_of(text)
    return pattern.with_operands([None if place is None else operands[place] for place in places])


_library = torch.library.Library("gemmjit", "FRAGMENT")
_library.define("compiled(Tensor[] operands, str call) -> Tensor[]")
_library.impl("compiled", lambda operands, text: _eager.launch(_call_of(operands, text)), "CompositeExplicitAutograd")
torch.library.register_fake("gemmjit::compiled", lambda *given: _schema.fake_results(_call_of(*given)), lib=_library)
