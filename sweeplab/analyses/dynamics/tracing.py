"""Call a model's function once on symbols, and check the equations that this records."""

import inspect
import itertools
import keyword
import linecache
import numbers
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy

import sweeplab.numerics.compile
from sweeplab.errors import InputError, some, unknown_name
from sweeplab.numerics.compile.calculus import evaluate, substitute
from sweeplab.numerics.compile.equations import Equations, check_sizes
from sweeplab.numerics.compile.expression import (
    Expr,
    UntraceableError,
    as_expr,
    increment,
    symbol,
)

# Arguments, results and dimensions of the analyses, and a cube's own variables.
_IN_RESULTS = (
    *("status", "failure", "input_date", "cell", "time", "bin", "flags", "diverged", "unsettled"),
    *("time_step", "coarse_step", "duration", "burn_in", "symmetric", "start_matters"),
    *("modes_uncertain", "converged", "resolution_error"),
)
_SETTINGS = (
    *(
        "dt",
        "scheme",
        "seed",
        "every",
        "of",
        "method",
        "nudge",
        "keep_unsettled",
        "starts",
        "steps",
    ),
    *("phase", "lyapunov", "period", "attractors", "point", "parameter", "other", "mode"),
    *("hessian", "eigenvalue", "eigenvector", "decades", "data", "observed", "draws", "draw"),
    *("filter", "filter_offset", "filter_error", "effective_draws", "log_evidence"),
)
_SUFFIXES = (
    *("mean", "std", "skewness", "kurtosis", "modes", "density", "mean_se", "std_se"),
    *("min", "max", "orbit", "filtered", "smoothed"),
)
_PLUMBING = tuple(
    str(Path(m.__file__ or "").parent) for m in (sweeplab.numerics.compile, np, scipy)
)
_NO_SCIPY = (
    "Of SciPy, a model can use only expit, logit, erf, erfc and ndtr (the normal distribution "
    "function), from scipy.special. Write anything else with NumPy's functions."
)


def trace(
    function: Callable[..., Any],
    states: Mapping[str, Any],
    shocks: Iterable[str],
    uniforms: Iterable[str],
    *,
    is_continuous: bool,
) -> Equations:
    """The equations of a model's function, or an `InputError` that points at its line."""
    if not inspect.isfunction(inspect.unwrap(function)):
        raise InputError(f"A model must be a function written with def, not {function!r}.")
    code = inspect.unwrap(function).__code__
    try:
        equations = _equations(function, states, shocks, uniforms, is_continuous)
        if equations != _equations(function, states, shocks, uniforms, is_continuous):
            raise InputError(
                "Two calls gave different equations, as when a function draws random numbers. "
                "Name each draw in shocks=[...], and take it as an argument."
            )
        check_sizes(equations)
    except UntraceableError as error:
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        own = [f for f in frames if f.filename != __file__ and not f.filename.startswith(_PLUMBING)]
        place = (own[-1].filename, own[-1].lineno or 0) if own else _line_of(code, "return")
        in_scipy = any(frame.filename.startswith(_PLUMBING[-1]) for frame in frames)
        raise InputError(_pointing_at(*place, _NO_SCIPY if in_scipy else error)) from None
    except _ReturnError as error:
        raise InputError(_pointing_at(*_line_of(code, "return"), error)) from None
    except InputError as error:
        raise InputError(_pointing_at(*_line_of(code, "def "), error)) from None
    return equations


class _ReturnError(InputError):
    """The mistake is in what the function returns."""


def _line_of(code: Any, word: str) -> tuple[str, int]:
    last = max((line for *_, line in code.co_lines() if line), default=code.co_firstlineno)
    lines = range(code.co_firstlineno, last + 1)
    found = [n for n in lines if linecache.getline(code.co_filename, n).lstrip().startswith(word)]
    return code.co_filename, (found or [code.co_firstlineno])[-1 if word == "return" else 0]


def _pointing_at(file: str, line: int, error: object) -> str:
    source = linecache.getline(file, line).strip()
    return f"{file}, line {line}:\n" + (f"    {source}\n" if source else "") + str(error)


def _equations(
    function: Callable[..., Any],
    states: Mapping[str, Any],
    shocks: Iterable[str],
    uniforms: Iterable[str],
    is_continuous: bool,
) -> Equations:
    if not isinstance(states, Mapping) or not states:
        raise InputError('states must give each state its start, as in states={"price": 0.0}.')
    shocks, uniforms = ((n,) if isinstance(n, str) else tuple(n) for n in (shocks, uniforms))
    increments = ("dt", *shocks) if is_continuous else ()
    given = [*states, *shocks, *uniforms, *increments[:1]]
    taken, parameters = _arguments(function, given)
    _check_names([*given, *parameters], states, parameters)
    leaves = {n: (increment if n in increments else symbol)(n) for n in (*taken, *parameters)}
    try:
        returned = function(**leaves)
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        # NumPy rewords the refusal to enter an array of floats.
        cause = error.__cause__ if isinstance(error.__cause__, UntraceableError) else None
        advice = (
            f"{type(error).__name__}: {str(error).splitlines()[0]}. A model's values are symbols: "
            "gather them with np.stack([a, b]), and choose between them with np.where."
        )
        raise UntraceableError(cause or advice) from error
    changes, outputs = _returned(returned, states, [*given, *parameters])
    _check_suffixes([*states, *outputs], parameters)
    starts = {name: _start(name, start) for name, start in states.items()}
    name = function.__name__ if function.__name__.isidentifier() else "model"
    laws = {name: _law(start) for name, start in states.items() if hasattr(start, "dist")}
    equations = Equations(
        name, is_continuous, starts, shocks, uniforms, parameters, changes, outputs, laws
    )
    if is_continuous:
        _check_increments(equations)
    return equations


def _arguments(
    function: Callable[..., Any], given: list[str]
) -> tuple[list[str], dict[str, float | None]]:
    """Those of the `given` names that the function takes, and its parameters with defaults."""
    taken, parameters = [], dict[str, float | None]()
    for name, argument in inspect.signature(function).parameters.items():
        if argument.kind is argument.VAR_KEYWORD:
            taken += [name for name in given if name not in taken]
        elif argument.kind in (argument.VAR_POSITIONAL, argument.POSITIONAL_ONLY):
            raise InputError(f"A model's arguments are passed by name, and {name} cannot be.")
        elif argument.kind is argument.KEYWORD_ONLY:
            default = None if argument.default is argument.empty else argument.default
            if not isinstance(default, numbers.Real | None):
                raise InputError(f"The default of {name} must be one number, not {default!r}.")
            parameters[name] = None if default is None else float(default)
        elif name in given:
            taken.append(name)
        elif name == "dt":
            raise InputError("A discrete model has no dt. Drop it, or use continuous_model.")
        else:
            raise InputError(
                f"{unknown_name('state or shock', name, given)} If {name} is a parameter, put it "
                f"after a *, as in def model({some(taken)}, *, {name})."
            )
    return taken, parameters


def _check_names(names: list[str], states: Iterable[str], parameters: Iterable[str]) -> None:
    for name in names:
        _check_name(name)
        if names.count(name) > 1:
            raise InputError(
                f"{name} has two roles. States, shocks and dt stand before the *, and parameters "
                "after it, each under a name of its own."
            )
    for name in parameters:
        is_derived = any(name == f"start_{state}" for state in states)
        if is_derived or name in _SETTINGS:
            raise InputError(
                f"A parameter cannot be called {name}, which is a setting or a result of the "
                f"model's analyses. Rename it, say to {name}_."
            )


def _check_suffixes(series: list[str], parameters: Iterable[str]) -> None:
    for owner, suffix in itertools.product(series, _SUFFIXES):
        if (name := f"{owner}_{suffix}") in (*series, *parameters):
            raise InputError(
                f"{name} will name a result about {owner}. Rename it, say to {suffix}_{owner}."
            )


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(f"{name!r} cannot name part of a model. Use a Python name.")
    if name in _IN_RESULTS:
        raise InputError(f"The analyses' results use the name {name}. Rename it, say to {name}_.")


def _returned(
    returned: object, states: Iterable[str], inputs: list[str]
) -> tuple[dict[str, Expr], dict[str, Expr]]:
    if not isinstance(returned, Mapping):
        example = ", ".join(f'"{name}": ...' for name in states)
        raise _ReturnError(f"A model must return a dict, as in return {{{example}}}.")
    if missing := [name for name in states if name not in returned]:
        raise _ReturnError(
            f"It returns nothing for the state {missing[0]}, only for {some(returned) or 'none'}. "
            f'Add "{missing[0]}": ... to the dict, or take it out of states.'
        )
    outputs = {name: as_expr(value) for name, value in returned.items() if name not in states}
    for name in outputs:
        _check_name(name)
        if name in inputs:
            raise _ReturnError(f"The output {name} has the name of a shock or a parameter.")
    return {name: as_expr(returned[name]) for name in states}, outputs


def _start(name: str, start: Any) -> float:
    value = start.median() if hasattr(start, "dist") else start
    if not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
        raise InputError(
            f"The start of {name} must be a finite number or a frozen scipy.stats distribution, "
            f"not {start!r}."
        )
    return float(value)


def _law(start: Any) -> tuple[str, list[float], dict[str, float]]:
    return start.dist.name, [*map(float, start.args)], {k: float(v) for k, v in start.kwds.items()}


def _check_increments(equations: Equations) -> None:
    for name, output in equations.outputs.items():
        if output.is_infinitesimal:
            raise _ReturnError(
                f"The output {name} holds dt or a shock, so it would depend on the step. Return a "
                f"function of the states, or make {name} a state, which sums its increments."
            )
    # Terms may cancel in ways that the graph does not show, so the rest is tried on numbers.
    rest = substitute(equations.changes.values(), dict.fromkeys(("dt", *equations.shocks), 0))
    random = np.random.default_rng(0)
    names = *equations.starts, *equations.parameters
    trial = {n: np.r_[random.random(64), random.standard_normal(64) * 10] for n in names}
    for name, values in zip(equations.starts, evaluate(rest, trial), strict=True):
        if np.any(abs(values) > 1e-9):
            raise _ReturnError(
                f"The increment of {name} has a term without dt or a shock. Return the change, "
                "drift * dt + volatility * shock, and neither the rate nor the next value."
            )
