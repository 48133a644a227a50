"""A model is a plain function, and each of its analyses is derived from that one definition."""

import functools
import importlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import xarray as xr

from sweeplab.analyses.dynamics.tracing import trace
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.notation import describe, latex

Value = Any  # a state, a shock or a parameter: a number, an array, or a symbol while it is traced
Changes = dict[str, Value]
Analysis = Callable[..., xr.Dataset]
Definition = Callable[[Callable[..., Any]], "Model"]


class Model:
    """Equations with their analyses, as `continuous_model` and `discrete_model` return them.

    Each analysis takes the model's parameters by keyword. It can be called, or be given to `sweep`,
    `sensitivity` or `refine`.

    Parameters
    ----------
    equations : Equations
        The record of the function's arithmetic, which the two decorators make. It is all that
        travels to a cluster or is kept in a cube, and it stays as the attribute `equations`.

    Examples
    --------
    >>> model = sl.models.brock_hommes
    >>> isinstance(model, sl.Model), model.equations.states
    (True, ('x', 'x_lag1', 'x_lag2'))
    """

    def __init__(self, equations: Equations) -> None:
        self.equations = equations

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.equations,)

    def __repr__(self) -> str:
        return describe(self.equations)

    def _repr_latex_(self) -> str:
        return latex(self.equations)

    def _derived(self, name: str) -> Analysis:
        """Each analysis has a module of its name, which loads the compiler on first use."""
        module = importlib.import_module(f"sweeplab.analyses.dynamics.{name}")
        derived: Analysis = getattr(module, f"{name}_of")(self.equations)
        return derived

    @functools.cached_property
    def simulate(self) -> Analysis:
        """Long-run moments, densities and modes, by simulation."""
        return self._derived("simulate")

    @functools.cached_property
    def trajectory(self) -> Analysis:
        """One path from the start."""
        return self._derived("trajectory")

    @functools.cached_property
    def phase(self) -> Analysis:
        """The attractors without noise, with their Lyapunov exponent and period."""
        return self._derived("phase")

    @functools.cached_property
    def sloppiness(self) -> Analysis:
        """Which combinations of parameters move a series, and which hardly do."""
        return self._derived("sloppiness")

    @functools.cached_property
    def stationary_density(self) -> Analysis:
        """The long-run law without sampling noise, for one or two continuous states."""
        return self._derived("stationary_density")

    @functools.cached_property
    def stylised_facts(self) -> Analysis:
        """The tails and the clustering of the returns in one run."""
        return self._derived("stylised_facts")

    @functools.cached_property
    def posterior(self) -> Analysis:
        """Parameters and hidden states, inferred from one observed series."""
        return self._derived("posterior")


def continuous_model(*, states: Mapping[str, Any], shocks: Iterable[str] = ()) -> Definition:
    """Make a model in continuous time from a function that returns Itô increments.

    The function takes the states, `dt` and the shocks, and after a `*` its parameters. It returns a
    dict with each state's increment. Any other name in that dict is an output.

    Parameters
    ----------
    states : dict
        The name of each state, with its value at the start. There may be up to 16.
    shocks : list of str
        The names of independent Wiener increments, each with variance `dt`.

    Returns
    -------
    callable
        A decorator, which turns the function into a `Model`.

    Examples
    --------
    >>> @sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
    ... def reverting(x, dt, dw, *, kappa, sigma=1.0):
    ...     return {"x": -kappa * x * dt + sigma * dw}
    >>> round(float(reverting.stationary_density(kappa=2).x_std), 3)
    0.5
    """
    return lambda function: Model(trace(function, states, shocks, (), is_continuous=True))


def discrete_model(
    *, states: Mapping[str, Any], shocks: Iterable[str] = (), uniforms: Iterable[str] = ()
) -> Definition:
    """Make a model in discrete time from a function that returns the states' next values.

    The function takes the states and the random draws, and after a `*` its parameters. It returns a
    dict with each state's next value. Any other name in that dict is an output of this step.

    Parameters
    ----------
    states : dict
        The name of each state, with its value at the start. There may be up to 16. A start may be a
        frozen `scipy.stats` distribution, and a simulation then begins at its median.
    shocks : list of str
        The names of independent standard normal draws.
    uniforms : list of str
        The names of independent draws between 0 and 1, for jumps and other laws.

    Returns
    -------
    callable
        A decorator, which turns the function into a `Model`.

    Examples
    --------
    >>> @sl.discrete_model(states={"x": 0.2})
    ... def logistic(x, *, r):
    ...     return {"x": r * x * (1 - x)}
    >>> float(logistic.phase(r=3.5).period)
    4.0
    """
    return lambda function: Model(trace(function, states, shocks, uniforms, is_continuous=False))
