"""The equations of a model's Gaussian filter and smoother, derived from its graph.

A step conditions the hidden states and the shocks on the datum, and then moves them on.
"""

import itertools
import math
from typing import NamedTuple

from sweeplab.numerics.compile.calculus import ZERO
from sweeplab.numerics.compile.expression import Expr, apply, as_expr, symbol
from sweeplab.numerics.inference.moments import Gaussian, Polynomial, total
from sweeplab.numerics.inference.state_space import DATUM, StateSpace

Stage = dict[str, Expr]

LOG_DENSITY, LOG_LIKELIHOOD = "log density", "log likelihood"
_SQUARES, PRODUCT = "sum of squares", "product of variances"


class Stages(NamedTuple):
    step: Stage  # the means and covariances, and two running terms of the likelihood
    settle: Stage  # adds those terms to the likelihood, so that one logarithm serves many steps
    report: Stage  # the datum's log density, then each reported series' mean and variance
    back: Stage  # the same means and variances given all the data, from the last step backwards


def covariance_row(*names: str) -> str:
    return " with ".join(sorted(names))


def score_row(name: str) -> str:
    return f"score of {name}"


def information_row(first: str, second: str) -> str:
    return f"information of {covariance_row(first, second)}"


def stages_of(space: StateSpace) -> Stages:
    hidden, datum = space.hidden, symbol(DATUM)
    pairs = list(itertools.combinations_with_replacement(sorted(hidden), 2))
    before = Gaussian(
        {name: symbol(name) for name in hidden} | dict.fromkeys(space.shocks, ZERO),
        {pair: symbol(covariance_row(*pair)) for pair in pairs}
        | {(shock, shock): as_expr(1) for shock in space.shocks},
    )
    (forecast,) = before.expand([space.observation])
    shared = {name: before.covariance({(name,): as_expr(1)}, forecast) for name in before.means}
    variance = before.covariance(forecast, forecast)
    error, precision, spread = datum - forecast[()], 1 / variance, 2 * math.pi * variance
    if space.has_gaps:
        error, precision, spread = (
            apply("where", datum == datum, value, neutral)
            for value, neutral in ((error, 0), (precision, 0), (spread, 1))
        )
    gain = {name: covariance * precision for name, covariance in shared.items()}
    after = Gaussian(
        {name: mean + gain[name] * error for name, mean in before.means.items()},
        {
            (a, b): before.between(a, b) - gain[a] * shared[b]
            for a, b in itertools.combinations_with_replacement(sorted(before.means), 2)
        },
    )
    moved = dict(zip(space.changes, after.expand(space.changes.values()), strict=True))
    square = error * precision * error
    step = {name: value[()] for name, value in moved.items()}
    step |= {covariance_row(a, b): after.covariance(moved[a], moved[b]) for a, b in pairs}
    step |= {_SQUARES: symbol(_SQUARES) + square, PRODUCT: symbol(PRODUCT) * spread}
    settled = symbol(LOG_LIKELIHOOD) - (symbol(_SQUARES) + symbol(PRODUCT).log()) / 2
    settle = {LOG_LIKELIHOOD: settled, _SQUARES: ZERO, PRODUCT: as_expr(1)}

    report, back = {LOG_DENSITY: -(square + spread.log()) / 2}, {}
    score = {name: symbol(score_row(name)) for name in hidden}
    for name, value in zip(space.reported, after.expand(space.reports), strict=True):
        mean, own = f"mean of {name}", f"variance of {name}"
        report |= {mean: value[()], own: after.covariance(value, value)}
        link = {state: after.covariance(moved[state], value) for state in hidden}
        back[mean] = value[()] + _dot(link, score)
        back[own] = report[own] - _dot(link, _information_times(link))
    # De Jong's recursion for the later data's score and information, which inverts no matrix.
    slope = {name: forecast.get((name,), ZERO) for name in hidden}
    pulled = {state: _dot(_slopes(moved[state]), gain) for state in hidden}
    effect = {
        name: {s: moved[s].get((name,), ZERO) - pulled[s] * slope[name] for s in hidden}
        for name in hidden
    }
    for name in hidden:
        back[score_row(name)] = slope[name] * precision * error + _dot(effect[name], score)
    for a, b in pairs:
        later = _dot(effect[a], _information_times(effect[b]))
        back[information_row(a, b)] = slope[a] * precision * slope[b] + later
    return Stages(step, settle, report, back)


def _slopes(value: Polynomial) -> dict[str, Expr]:
    return {monomial[0]: c for monomial, c in value.items() if len(monomial) == 1}


def _dot(first: dict[str, Expr], second: dict[str, Expr]) -> Expr:
    return total(value * second[name] for name, value in first.items())


def _information_times(vector: dict[str, Expr]) -> dict[str, Expr]:
    return {a: total(symbol(information_row(a, b)) * x for b, x in vector.items()) for a in vector}
