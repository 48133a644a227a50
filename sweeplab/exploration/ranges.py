"""The range of each parameter, as users write it or as a fit gives it."""

import math
import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweeplab.analyses.requirements import require_count
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.store.selection import stored_name

_FORMS = '(low, high), (low, high, "log") or {"from": low, "to": high, "log": True}'
_STANDARD_ERRORS = 1.96


class Range(NamedTuple):
    low: float
    high: float
    log: bool = False

    def at(self, shares: Any) -> Floats:
        """The values that lie these shares of the way from `low` to `high`."""
        if self.log:
            start, stop = math.log(abs(self.low)), math.log(abs(self.high))
            values = np.copysign(np.exp(start + shares * (stop - start)), self.low)
        else:
            values = self.low * (1 - shares) + self.high * shares
        inside = np.clip(values, self.low, self.high)
        return np.select([shares == 0, shares == 1], [self.low, self.high], inside)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + ", logarithmic" * self.log


def read_range(name: str, entry: Any) -> Range:
    if isinstance(entry, xr.Dataset) and (entry := fitted_interval(entry, name)) is None:
        raise InputError(f"The fit has no finite interval for {name}. Give its range yourself.")
    parts = entry if isinstance(entry, tuple) else ()
    scale = parts[2] if len(parts) == 3 else False
    is_scale = isinstance(scale, bool | str) and scale in (True, False, "log", "linear")
    if len(parts) not in (2, 3) or not is_scale or not all(map(is_finite_number, parts[:2])):
        raise InputError(
            f"The range of {name} must be {_FORMS}, with finite ends, not {entry!r}. "
            "Choices go in a list, and a single value in fixed."
        )
    low, high, log = float(parts[0]), float(parts[1]), scale in (True, "log")
    if low > high:
        raise InputError(f"The range of {name} is reversed. Write it as {high:g} to {low:g}.")
    if low == high:
        raise InputError(f"The range of {name} is empty. To hold it at {low:g}, put it in fixed.")
    if log and low <= 0 <= high:
        raise InputError(
            f"The logarithmic range of {name}, {low:g} to {high:g}, reaches zero. "
            "Keep it to one side of zero, or make it linear."
        )
    return Range(low, high, log)


def fitted_value(fit: xr.Dataset, name: str) -> Any:
    """One fit's single value of `name`, or None if it has none."""
    if "status" in fit and fit["status"].size > 1:
        axes = ", ".join(map(str, fit["status"].dims))
        raise InputError(f"The cube holds many fits, along {axes}. Choose one with .sel().")
    variable = fit.variables.get(stored_name(fit, name))
    if variable is None or variable.size != 1:
        return None
    value = variable.to_numpy().item()
    if value != value:
        return None
    return int(value) if variable.attrs.get("kind") == "integer" else value


def fitted_interval(fit: xr.Dataset, name: str) -> Range | None:
    """From NAME_low to NAME_high, or else the 95% interval that NAME_se gives."""
    if fitted_value(fit, f"{name}_unidentified"):  # the other intervals assume its fitted value
        return None
    suffixes = "", "_se", "_low", "_high"
    estimate, error, low, high = (fitted_value(fit, f"{name}{suffix}") for suffix in suffixes)
    if low is None and estimate is not None and error is not None:
        low, high = estimate - _STANDARD_ERRORS * error, estimate + _STANDARD_ERRORS * error
    is_usable = is_finite_number(low) and is_finite_number(high) and low < high
    return Range(low, high) if is_usable else None


def is_finite_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def power_of_two(name: str, value: int, most: int) -> int:
    """Round a size up, and tell the caller of the public function."""
    require_count(name, value, 2, most)
    asked = int(value)
    size = 1 << (asked - 1).bit_length()
    if size != asked:
        warnings.warn(f"{name}={asked} is rounded up to {size}, a power of two.", stacklevel=3)
    return size


def labelled(dims: Any, values: Any, long_name: str, units: str = "1") -> xr.Variable:
    return xr.Variable(dims, np.asarray(values), {"long_name": long_name, "units": units})
