"""An analysis is a plain function. These decorators tell the engine a little more about one."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

import numpy as np
import threadpoolctl
import xarray as xr

from sweeplab.contract.docstrings import completed
from sweeplab.contract.results import Result
from sweeplab.errors import InputError, unknown_name

P = ParamSpec("P")
R = TypeVar("R")

Check = Callable[..., object]
"""Takes some of an analysis's arguments by name, and raises `InputError` if they are impossible."""


@dataclass(frozen=True)
class Spec:
    """How the engine calls an analysis."""

    public: Callable[..., Any]
    bare: Callable[..., Any]  # without checks or labels
    results: Mapping[str, Result] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    is_batched: bool = False
    over: tuple[str, ...] = ()
    smallest_batch: int = 1
    describes: Mapping[str, str] = field(default_factory=dict)
    attrs: Mapping[str, str] = field(default_factory=dict)
    never_inherited: tuple[str, ...] = ()
    variant: Callable[..., str] | None = None

    @property
    def is_built_in(self) -> bool:
        return bool(self.results) and self.bare.__module__.startswith("sweeplab.")

    def as_arrays(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Give the arguments in `over` one value a cell, and leave the others as they are."""
        arrays = {name: np.atleast_1d(arguments[name]) for name in self.over if name in arguments}
        for name, array in arrays.items():
            if array.dtype.kind not in "iuf" or array.ndim > 1 or not array.size:
                raise InputError(
                    f"{name} must be a number or a flat array of numbers, not {arguments[name]!r}."
                )
        lengths = {name: array.size for name, array in arrays.items() if array.size > 1}
        if len(set(lengths.values())) > 1:
            raise InputError(
                f"Arrays hold one value a cell, so their lengths must agree: {lengths}. "
                "Use sweep() for every combination."
            )
        cells = max(lengths.values(), default=1)
        return {
            **arguments,
            **{name: np.broadcast_to(a, cells).copy() for name, a in arrays.items()},
        }


def spec_of(function: Callable[..., Any]) -> Spec:
    """Return what a decorator recorded about `function`, or the spec of a plain function."""
    spec: Spec | None = getattr(function, "__sweeplab__", None)
    # functools.wraps copies the attribute, but a user's wrapper must not be bypassed.
    return spec if spec is not None and spec.public is function else Spec(function, function)


@functools.cache
def check_arguments(check: Check) -> tuple[str, ...]:
    """The names of the arguments that a check reads."""
    return tuple(inspect.signature(check).parameters)


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded for the controller to find it

    return threadpoolctl.ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, since the thread count changes the last bits of a sum."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


def batched(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function whose swept numeric arguments arrive as arrays, one value a cell.

    A sweep then makes one call for a whole block of cells, which is much quicker for a function
    that NumPy vectorises. Its other arguments arrive as single values.

    Parameters
    ----------
    function : callable
        Returns a dict of arrays, each with one row a cell.

    Returns
    -------
    callable
        The same function, with the mark that `sweep` looks for.

    Examples
    --------
    >>> @sl.batched
    ... def half_life(kappa):
    ...     return {"months": np.log(2) / kappa}
    >>> sl.sweep(half_life, {"kappa": [0.01, 0.1]}, workers=1).months.values.round(1)
    array([69.3,  6.9])
    """

    @functools.wraps(function)
    def public(*args: P.args, **kwargs: P.kwargs) -> R:
        return function(*args, **kwargs)

    public.__sweeplab__ = Spec(public, function, is_batched=True)  # type: ignore[attr-defined]
    return public


def analysis(
    results: Mapping[str, Result],
    *,
    checks: Iterable[Check] = (),
    over: Collection[str] = (),
    smallest_batch: int = 1,
    describes: Mapping[str, str] | None = None,
    attrs: Mapping[str, str] | None = None,
    never_inherited: Collection[str] = (),
    variant: Callable[..., str] | None = None,
) -> Callable[[Callable[P, Mapping[str, Any]]], Callable[P, xr.Dataset]]:
    """Label and check a function that returns a dict, so that a call returns a Dataset.

    A plain function can be swept as it is. With this decorator its results carry their meanings and
    units, which its docstring then lists, and a sweep refuses impossible arguments before any work.

    Parameters
    ----------
    results : dict of Result
        The meaning, units and dimensions of each name that the function may return.
    checks : list of callable
        Each takes some of the function's arguments by name, and raises `InputError` if they are
        impossible.
    over : list of str
        Numeric arguments that the function and its checks always receive as arrays of equal length,
        one value a cell. Its results then lead with that dimension, except those that label a
        dimension.
    smallest_batch : int
        With `over`, the number of cells below which a call gets no cheaper, such as 64.
    describes : dict, optional
        Maps an argument to another that it qualifies. Where a grid sets that other one, `sweep`'s
        ``inputs=`` passes neither.
    attrs : dict, optional
        Text that every result and cube carries, such as a model's equations.
    never_inherited : list of str
        Arguments that ``inputs=`` never sets, even if the earlier cube has a result of that name.
    variant : callable, optional
        Takes some arguments, like a check, and names the kind of result that they select. A sweep
        refuses to mix two kinds.

    Returns
    -------
    callable
        A decorator. The function that it makes returns an `xarray.Dataset`.

    Examples
    --------
    >>> @sl.analysis({"half_life": sl.Result("Time for a mispricing to halve", "months")})
    ... def half_life(*, kappa):
    ...     return {"half_life": np.log(2) / kappa}
    >>> half_life(kappa=0.03).half_life.attrs["units"]
    'months'
    """

    def decorate(function: Callable[P, Mapping[str, Any]]) -> Callable[P, xr.Dataset]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def public(*args: P.args, **kwargs: P.kwargs) -> xr.Dataset:
            for name in kwargs.keys() - signature.parameters.keys():
                raise unknown_name("argument", name, signature.parameters)
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            arguments = spec.as_arrays(bound.arguments)
            for check in spec.checks:
                check(*(arguments[name] for name in check_arguments(check)))
            with one_blas_thread():
                dataset = _label(spec, spec.bare(**arguments))
            single = over and not any(np.ndim(bound.arguments[name]) for name in over)
            return dataset.isel(cell=0) if single else dataset

        spec = Spec(
            public,
            function,
            results,
            checks=(*checks,),
            is_batched=bool(over),
            over=(*over,),
            smallest_batch=smallest_batch,
            describes=describes or {},
            attrs=attrs or {},
            never_inherited=(*never_inherited,),
            variant=variant,
        )
        public.__sweeplab__ = spec  # type: ignore[attr-defined]
        public.__doc__ = completed(function, results, spec.over)
        return public

    return decorate


def _label(spec: Spec, values: Mapping[str, Any]) -> xr.Dataset:
    variables: dict[str, xr.Variable] = {}
    coords: dict[str, xr.Variable] = {}
    for name, value in values.items():
        result = spec.results[name]
        is_index = result.dims == (name,)
        dims = ("cell", *result.dims) if spec.is_batched and not is_index else result.dims
        target = coords if is_index or result.coordinate else variables
        target[name] = xr.Variable(dims, value, result.attrs)
    return xr.Dataset(variables, coords, spec.attrs)
