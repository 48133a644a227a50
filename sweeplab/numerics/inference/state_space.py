"""A discrete model seen through one of its series: what the data tell, and what stays hidden."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import fold, jacobian, names_in, nodes, substitute
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr, apply, symbol
from sweeplab.numerics.compile.operations import JUMPS

DATUM = "the datum"  # no model can use this name

StartLaw = tuple[str, list[float], dict[str, float]]


@dataclass(frozen=True)
class StateSpace:
    """`reported` names the series to estimate. With `has_gaps`, a datum may be NaN."""

    equations: Equations
    observed: str
    reported: tuple[str, ...]
    has_gaps: bool = False

    @property
    def shocks(self) -> tuple[str, ...]:
        return self.equations.shocks

    @functools.cached_property
    def looks_ahead(self) -> bool:
        """A series without a shock of its own is observed after the step that moves it."""
        draws = {*self.shocks, *self.equations.uniforms}
        return not names_in([self.equations.series[self.observed]]) & draws

    def _series(self, names: Iterable[str]) -> list[Expr]:
        series = [self.equations.series[name] for name in names]
        return substitute(series, self.equations.changes) if self.looks_ahead else series

    @functools.cached_property
    def observation(self) -> Expr:
        return self._series([self.observed])[0]

    @functools.cached_property
    def changes(self) -> dict[str, Expr]:
        changes = self.equations.changes
        return dict(zip(changes, self._with_data(changes.values()), strict=True))

    @functools.cached_property
    def reports(self) -> list[Expr]:
        return self._with_data(self._series(self.reported))

    def _with_data(self, roots: Iterable[Expr]) -> list[Expr]:
        """Put the datum in place of the observation, so that what follows from it is certain."""

        def visit(node: Expr, args: list[Expr]) -> Expr:
            if node.key == self.observation.key and not self.has_gaps:
                return symbol(DATUM)
            return apply(node.op, *args) if args else node

        return fold(roots, visit)

    @functools.cached_property
    def scales(self) -> set[str]:
        """The states that reach the observation only by scaling shocks, as a variance does."""
        calm = dict.fromkeys(self.shocks, 0)
        changes = dict(zip(self.changes, substitute(self.changes.values(), calm), strict=True))
        levels = _ancestors(substitute([self.observation], calm), changes)
        return (_ancestors([self.observation], self.changes) - levels) & {*self.changes}

    @functools.cached_property
    def hidden(self) -> list[str]:
        """The states that get a variance. A scale gets none: an update could make it negative."""
        uncertain = {*self.shocks, *self.equations.start_laws} - self.scales
        levels = {name: e for name, e in self.changes.items() if name not in self.scales}
        while more := {n for n, e in levels.items() if names_in([e]) & uncertain} - uncertain:
            uncertain |= more
        return [name for name in self.changes if name in uncertain]

    @functools.cached_property
    def estimated(self) -> list[str]:
        """The states that the data leave uncertain: the hidden ones, and scales that they move."""
        uncertain = {*self.hidden, *self.shocks}
        return [n for n, e in self.changes.items() if _ancestors([e], self.changes) & uncertain]

    @functools.cached_property
    def _nonlinear_in(self) -> set[str]:
        uncertain = [*self.hidden, *self.shocks]
        roots = [self.observation, *(self.changes[name] for name in self.hidden)]
        must_be_certain = [
            *(slope for row in jacobian(roots, uncertain) for slope in row),
            *(node for node in nodes(roots) if node.op in JUMPS),
            *(self.changes[name] for name in self.scales),
        ]
        return names_in(must_be_certain) & {*uncertain}

    @property
    def curved(self) -> list[str]:
        """The hidden states in which the model is not linear."""
        return [name for name in self.hidden if name in self._nonlinear_in]

    @functools.cached_property
    def is_linear(self) -> bool:
        """Whether the Gaussian filter is Kalman's, and so exact."""
        laws = self.equations.start_laws
        is_normal = all(law[0] == "norm" and name in self.hidden for name, law in laws.items())
        return is_normal and not self._nonlinear_in

    @functools.cached_property
    def defeats_gaussian_filter(self) -> bool:
        """Such a filter follows no uniform draw, and learns nothing of a stochastic volatility."""
        moved_by = names_in(self.changes[name] for name in self.scales) & {*self.shocks}
        return bool(self.equations.uniforms or moved_by - names_in([self.observation]))

    def require_likelihood(self) -> None:
        """Both filters need an observation that is normal given the states."""
        name, seen = self.observed, names_in([self.observation])
        if not seen & {*self.shocks}:
            raise InputError(
                f"No normal shock reaches {name} within one step, so the data have no likelihood. "
                "Observe an output with measurement noise: the series plus noise * shock."
            )
        if names_in(jacobian([self.observation], self.shocks)[0]) & {*self.shocks}:
            raise InputError(
                f"{name} is not linear in its shocks, so it is not normal given the states. "
                "Observe a transform that is, such as its logarithm."
            )


class Sample(NamedTuple):
    """A series of a model. The data may have settled some starts, which are `known`."""

    space: StateSpace
    data: Floats
    known: Mapping[str, float] = MappingProxyType({})

    @property
    def starts(self) -> dict[str, float]:
        return {**self.space.equations.starts, **self.known}

    @property
    def start_laws(self) -> dict[str, StartLaw]:
        laws = self.space.equations.start_laws
        return {name: law for name, law in laws.items() if name not in self.known}


def _ancestors(roots: Iterable[Expr], changes: Mapping[str, Expr]) -> set[str]:
    """Every name that reaches the roots, after any number of steps."""
    found = names_in(roots)
    while more := names_in(changes[name] for name in found & {*changes}) - found:
        found |= more
    return found


def start_moments(law: StartLaw) -> tuple[float, float]:
    """The mean and the variance. A normal start need not wait for `scipy.stats` to load."""
    family, args, keywords = law
    if family != "norm":
        return float(_frozen(law).mean()), float(_frozen(law).var())
    given = dict(zip(("loc", "scale"), args, strict=False)) | keywords
    return given.get("loc", 0.0), given.get("scale", 1.0) ** 2


def start_draws(law: StartLaw, count: int, rng: np.random.Generator) -> Floats:
    if law[0] != "norm":
        return np.asarray(_frozen(law).rvs(count, random_state=rng), dtype=float)
    mean, variance = start_moments(law)
    return rng.normal(mean, variance**0.5, count)


def _frozen(law: StartLaw) -> Any:
    import scipy.stats

    family, args, keywords = law
    return getattr(scipy.stats, family)(*args, **keywords)
