"""The pieces from which every analysis builds its checks."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweeplab.errors import InputError, unknown_name

LARGEST_SEED = 2**53  # a seed may travel as a float, which holds whole numbers up to here


def require(
    name: str, value: object, holds: Callable[[NDArray[Any]], ArrayLike], requirement: str
) -> None:
    """Refuse anything but numbers for which `holds` is true, quoting the first offender."""
    numbers = np.atleast_1d(np.asarray(value))
    if numbers.dtype.kind not in "iuf":
        raise InputError(f"{name} must be {requirement}, not {value!r}.")
    wrong = numbers[~np.asarray(holds(numbers))]
    if wrong.size:
        raise InputError(f"{name} must be {requirement}, not {wrong[0].item()!r}.")


def require_number(
    name: str, value: object, holds: Callable[[NDArray[Any]], ArrayLike], requirement: str
) -> None:
    require(name, value, holds, requirement)
    if np.ndim(value):  # type: ignore[arg-type]
        raise InputError(f"{name} must be one number. Use sweep() for several values.")


def require_count(name: str, value: object, least: int, most: int) -> None:
    requirement = f"a whole number from {least:,} to {most:,}"
    require_number(
        name, value, lambda n: (n >= least) & (n <= most) & (n == n.round()), requirement
    )


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(name, value, choices)


def require_bool(name: str, value: Any) -> None:
    if np.ndim(value) or value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def require_level(level: object) -> None:
    require_number("level", level, lambda x: (x > 0) & (x < 1), "between 0 and 1")


def check_seed(seed: ArrayLike) -> None:
    """For a batched analysis, which gets one a cell."""
    requirement = "a whole number from 0 to 2**53"
    require("seed", seed, lambda s: (s >= 0) & (s <= LARGEST_SEED) & (s == s.round()), requirement)


def check_one_seed(seed: int) -> None:
    require_count("seed", seed, 0, LARGEST_SEED)
