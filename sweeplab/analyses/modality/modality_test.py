"""Does a sample have more than one mode, or more than any given number?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.modality.checks import MOST_DRAWS, as_sample, check_resamples, is_sorted
from sweeplab.analyses.requirements import check_one_seed, require_choice, require_count
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.modality.bandwidth import critical_bandwidth, trim_of
from sweeplab.numerics.modality.copula import copula_test
from sweeplab.numerics.modality.persistence import effective_size
from sweeplab.numerics.modality.silverman import silverman_test
from sweeplab.numerics.modality.ties import without_stale

TESTS = {"copula": copula_test, "silverman": silverman_test}
FEW_SWINGS = 10  # an effective size below which the copula test has little power

RESULTS = {
    "critical_bandwidth": Result("critical bandwidth", "units of the sample"),
    "p_value": Result("p-value of at most so many modes"),
    "effective_size": Result("equivalent number of independent points"),
    "few_swings": Result("too persistent for the copula test to have much power"),
    "stale": Result("the copula test counted each run of repeated values once"),
    "dependent": Result("too persistent for Silverman's test to hold its level"),
    "tail_mode": Result("Silverman's test rests on a mode in the outer 5%"),
    "rounded": Result("Silverman's test rests on the sample's rounding"),
    "flags": FLAGS,
}
_PHRASES = {
    "few_swings": "few independent swings",
    "stale": "repeats counted once",
    "dependent": "serially dependent",
    "tail_mode": "rests on a tail",
    "rounded": "rests on rounding",
}


def check_method(method: str) -> None:
    require_choice("method", method, TESTS)


def check_modes(modes: int) -> None:
    require_count("modes", modes, 1, 1000)


def check_sample(sample: ArrayLike, method: str, modes: int, resamples: int) -> None:
    values = as_sample(sample)
    if method == "copula" and is_sorted(values):
        raise InputError(
            "The sample is sorted, but the default test reads it as a time series. Pass it in "
            "its original order, or use method='silverman' for independent observations."
        )
    if method == "copula" and values.size * resamples > MOST_DRAWS:
        raise InputError(
            f"{resamples:,} resamples of {values.size:,} points exceed the limit of "
            f"{MOST_DRAWS:,} draws. Thin the series, or lower resamples."
        )
    if modes > 1 and (distinct := np.unique(values).size) <= modes:
        raise InputError(
            f"The sample has only {distinct} distinct values, so it cannot have more than "
            f"{modes} modes. Lower modes."
        )


@analysis(
    RESULTS, checks=[check_method, check_modes, check_resamples, check_one_seed, check_sample]
)
def modality_test(
    sample: ArrayLike,
    *,
    method: str = "copula",
    modes: int = 1,
    resamples: int = 999,
    seed: int = 0,
) -> dict[str, Any]:
    """Test the hypothesis that a sample's density has at most `modes` modes.

    Parameters
    ----------
    sample : array_like
        From 10 to 10⁸ finite numbers in order of time, in any units. A dated Series is put in order
        first. In a sweep, pass a Series or wrap an array in `fixed`.
    method : {"copula", "silverman"}
        "copula" reads the sample as a stationary time series, keeps its persistence in the
        resamples, and ignores modes in the outer 5% at each end. "silverman" is the classical test.
        It has more power, but needs independent observations.
    modes : int
        The largest number of modes under the null hypothesis. With 1, this tests unimodality.
    resamples : int
        The number of bootstrap resamples. With 999 the smallest p-value is 0.001.

    Returns
    -------
    xarray.Dataset
        A small ``p_value`` says that there are more modes. ``flags`` says when to distrust it.

    References
    ----------
    Silverman (1981) for the classical test, and Dümbgen and Walther (2008) for the argument on
    which the copula test's level rests.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> sample = rng.normal(rng.choice([-3, 3], size=300))
    >>> float(sl.modality_test(sample).p_value)
    0.001
    """
    values, modes = as_sample(sample), int(modes)
    outcome = TESTS[method](values, modes, int(resamples), int(seed))
    ordered = np.sort(values)
    size = _effective_size(values, ordered)
    caveats = dict.fromkeys(_PHRASES, False)
    if method == "copula":
        caveats["few_swings"] = size < min(FEW_SWINGS, values.size / 2)
        caveats["stale"] = without_stale(values).size < values.size
    else:
        caveats["dependent"] = size < values.size / 2
        caveats |= _artefacts(ordered, modes, outcome.critical_bandwidth)
    flags = join_flags({phrase: caveats[name] for name, phrase in _PHRASES.items()})
    return outcome._asdict() | {"effective_size": size, **caveats, "flags": flags}


def _effective_size(values: Floats, ordered: Floats) -> float:
    if is_sorted(values):
        return np.nan
    # One far outlier would hide the persistence of all the rest.
    trim = trim_of(values.size)
    low, high = ordered[trim], ordered[-1 - trim]
    return effective_size(values.clip(low, high) if low < high else values)


def _artefacts(ordered: Floats, modes: int, bandwidth: float) -> dict[str, bool]:
    """Say whether the last mode to merge is one that few users would call a mode."""
    gaps = np.diff(ordered)
    gaps = gaps[gaps > 0]
    central = critical_bandwidth(ordered, modes, trim_of(ordered.size))
    return {
        "tail_mode": central < 0.9 * bandwidth,
        "rounded": bool(gaps.size < ordered.size / 2 and bandwidth < np.median(gaps)),
    }
