"""The one definition behind the Chiarella analyses, and a guard for their shortcuts.

Closed forms choose the steps and name the phases, and the paper's estimator has filters of its own.
They hold for the published equations alone, so they refuse to run once the definition differs.
"""

import functools

import numpy as np

from sweeplab.analyses.models.chiarella import chiarella, chiarella_monthly
from sweeplab.errors import SweeplabError
from sweeplab.numerics.chiarella.published import changes_as_published
from sweeplab.numerics.chiarella.scales import Cells
from sweeplab.numerics.compile.calculus import evaluate
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import symbol
from sweeplab.numerics.compile.program import Formula

_NOISE_RATIO = {"noise_ratio": symbol("sigma_n") / symbol("sigma_v")}


def equations_at(lag: object) -> Equations:
    """The model in continuous time (None), or the monthly map, with `sigma_v` as a parameter."""
    return _equations_at(None if lag is None else int(lag))  # type: ignore[call-overload]


@functools.cache
def _equations_at(lag: int | None) -> Equations:
    general = chiarella.equations if lag is None else chiarella_monthly.equations.given(lag=lag)
    equations = general.given(**_NOISE_RATIO)
    equations = equations.needed_for("mispricing", "trend")
    require_published(equations, lag)
    return equations


@functools.cache
def monthly_step(lag: int) -> Formula:
    """The next mispricing, trend and return, for the kernels that resample a two-step fit.

    It takes the three states, the two shocks, and then the parameters in the order of `Cells`.
    """
    equations = chiarella_monthly.equations.given(lag=lag, **_NOISE_RATIO)
    equations_at(lag)  # for its guard
    return Formula(
        [*equations.states, *equations.shocks, *Cells._fields], equations.changes.values()
    )


def require_published(equations: Equations, lag: int | None) -> None:
    names = "mispricing", "trend", "last_return", "dt", *equations.shocks, *equations.parameters
    trial = dict(zip(names, np.random.default_rng(0).normal(0, 2, (len(names), 32)), strict=True))
    published = changes_as_published(
        trial, trial[equations.shocks[0]], trial[equations.shocks[1]], lag
    )
    defined = evaluate(equations.changes.values(), trial)
    if len(defined) != len(published) or not np.allclose(defined, published, 1e-9, 1e-9):
        raise SweeplabError(
            "The Chiarella model's definition differs from the published equations, on whose "
            "closed forms this analysis relies. Use the model's own analyses, such as "
            "sweeplab.models.chiarella.simulate, which follow any definition."
        )
