"""`Model.stylised_facts`: the moments of a model's returns, to compare with a market's."""

from typing import Any

import numpy as np

from sweeplab.analyses.dynamics.building import RUN_RESULTS, Analysis, model_analysis
from sweeplab.analyses.requirements import require_bool, require_choice, require_count
from sweeplab.analyses.stylised_facts import FACTS, FEWEST_RETURNS
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.one_series import one_series
from sweeplab.numerics.dynamics.pilot import Job
from sweeplab.numerics.dynamics.schedule import TILE
from sweeplab.numerics.return_moments import NAMES, return_moments

MOST_RETURNS = 10**7


def stylised_facts_of(equations: Equations) -> Analysis:
    def check_series(of: str, differences: bool) -> None:
        if of == "returns" and of not in equations.series:
            raise InputError(
                f"{equations.name} has no output named returns. Name the series with of=, and add "
                f"differences=True if it is a log price. It has {', '.join(equations.series)}."
            )
        require_choice("of", of, equations.series)
        require_bool("differences", differences)

    def check_lengths(duration: int, burn_in: int) -> None:
        require_count("duration", duration, FEWEST_RETURNS, MOST_RETURNS)
        require_count("burn_in", burn_in, 0, MOST_RETURNS)

    results = FACTS | {name: RUN_RESULTS[name] for name in ("diverged", "flags")}
    checks = check_series, check_lengths
    return model_analysis(
        equations, "stylised_facts", _stylised_facts, results, checks=checks, smallest_batch=TILE
    )


def _stylised_facts(
    job: Job,
    *,
    of: str = "returns",
    differences: bool = False,
    duration: int = 5000,
    burn_in: int = 500,
    dt: float | None = None,
    scheme: str = "heun",
    seed: Any = 0,
) -> dict[str, Any]:
    """Run the model once, and measure the tails and the clustering of its returns.

    Parameters
    ----------
    **parameters : float or array_like
        The model's own. Arrays of equal length hold one value a cell.
    of : str
        The state or output that holds the returns. It is read once in each unit of time.
    differences : bool
        Take the returns as the changes of that series, which is then a log price.
    duration : int
        The number of returns. To compare with data, make it theirs.
    burn_in : int
        The time to discard first.
    dt, scheme, seed, start_NAME
        As in `simulate`.

    Returns
    -------
    xarray.Dataset
        The moments that `stylised_facts` gives for data, under the same names. A cell whose path
        escapes is ``diverged``, and has none.

    Examples
    --------
    >>> facts = sl.models.franke_westerhoff.stylised_facts(duration=6000)
    >>> int(facts.observations)
    6000
    """
    cells, points = len(job.seeds), int(burn_in + duration) + 1
    moments, (diverged, coarse) = np.empty((len(NAMES), cells)), np.zeros((2, cells), bool)
    for part in one_series(job, of, dt, points):
        series = part.series[:, int(burn_in) :]
        returns = np.diff(series) if differences else series[:, 1:]
        moments[:, part.cells] = [*return_moments(returns).values()]
        diverged[part.cells], coarse[part.cells] = part.diverged, part.coarse_step
    caveats = {
        "diverged": diverged,
        "the returns hardly vary": np.isnan(moments).any(axis=0) & ~diverged,
        "dt too long": coarse,
    }
    return dict(zip(NAMES, moments, strict=True)) | {
        "observations": np.full(cells, int(duration)),
        "diverged": diverged,
        "flags": join_flags(caveats),
    }
