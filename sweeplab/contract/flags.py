"""The `flags` result, which puts an analysis's caveats into words."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeplab.contract.results import Result

FLAGS = Result("Caveats", "")


def join_flags(raised: Mapping[str, Any]) -> Any:
    """The phrases that apply, joined by "; ".

    Each phrase maps to whether it applies. Arrays, one value a cell, give an array of strings.
    """
    if not any(isinstance(applies, np.ndarray) and applies.ndim for applies in raised.values()):
        return "; ".join(itertools.compress(raised, raised.values()))
    cells = np.stack(np.broadcast_arrays(*raised.values()), axis=1).astype(bool)
    # Many cells raise few combinations, and each is spelt out once.
    _, first, kind = np.unique(cells.view(f"V{len(raised)}")[:, 0], True, True)
    return np.array(["; ".join(itertools.compress(raised, cell)) for cell in cells[first]])[kind]


def flag_phrases(flags: object) -> list[str]:
    return [phrase for phrase in str(flags or "").split("; ") if phrase]
