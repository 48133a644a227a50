"""`match_moments`: calibrate any simulator by the method of simulated moments."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.requirements import check_one_seed
from sweeplab.contract import documented, one_blas_thread
from sweeplab.contract.flags import flag_phrases, join_flags
from sweeplab.errors import InputError, SweepError, some
from sweeplab.exploration.factors import factor_coords, factor_table, read_ranges
from sweeplab.exploration.moment_inference import ON_BOUND, Inference, infer
from sweeplab.exploration.moment_search import Fit, Search
from sweeplab.exploration.points import Points, Store, SweepOptions, read_columns
from sweeplab.exploration.ranges import Range, labelled, power_of_two
from sweeplab.exploration.seeds import SeedArgument, first_seed
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.jackknife import CONFIDENCE
from sweeplab.store.failure import message_of

MOST_PARAMETERS, MOST_MOMENTS, MOST_SAMPLES = 20, 200, 2**15
_RUNS_A_PARAMETER, _FEWEST_RUNS = 128, 256
_RUNS_A_TERM = 4  # of the response surface, at the least
_SAME = 0.02  # a result that never changes may miss its target by this share
_LEVEL = 1 - CONFIDENCE


@documented
def match_moments(
    analysis: Callable[..., Any],
    bounds: Mapping[str, Any],
    target: Mapping[str, Any] | xr.Dataset,
    *,
    fixed: Mapping[str, Any] | None = None,
    samples: int | None = None,
    seed: int = 0,
    seed_argument: SeedArgument = None,
    store: Store = None,
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Find the parameters at which an analysis's results are, on average, those observed.

    The moments are weighted by the inverse of their covariance over single runs. So one run must
    stand for the data: give it their length, in `fixed`.

    Parameters
    ----------
    analysis : callable
        Any function that `sweep` can run, with a seed.
    bounds : dict
        The range to search for each parameter, `(low, high)` or `(low, high, "log")`.
    target : dict or xarray.Dataset
        The observed value of each result to match, a number or an array.
    fixed : dict, optional
        The analysis's other arguments.
    samples : int, optional
        Runs in each of about ten rounds; by default 128 a parameter, and at least 256.
    seed : int
        Sets the search, and the seeds that the analysis gets.
    store : str or path, optional
        A folder or an s3:// address for the cube of all runs.
        With one, an interrupted search goes on where it stopped.

    Returns
    -------
    xarray.Dataset
        Along `parameter`: `estimate`, its 95% interval from `low` to `high`, and `identified`.
        `j_statistic` and `j_p_value` test whether the model can match all the moments at once.
        Along `moment`: `observed`, `simulated` and `scatter`. `statement` says in words what is
        not identified, and `flags` holds the caveats.

    Examples
    --------
    >>> def draws(mu, seed):
    ...     return {"mean": np.random.default_rng(seed).normal(mu, 1, 10_000).mean()}
    >>> fit = match_moments(draws, {"mu": (0, 5)}, {"mean": 2.0}, workers=1, progress=False)
    >>> [round(fit[name].item(), 2) for name in ("low", "estimate", "high")]
    [1.98, 2.0, 2.02]
    """
    ranges, observed = read_ranges(bounds, "bounds"), read_target(target)
    size = _round_size(len(ranges), samples)
    check_one_seed(seed)

    options = SweepOptions(store, workers, client, overwrite, progress)
    with Points(analysis, ranges, fixed, options, seed_argument) as points, one_blas_thread():
        if points.seeding.unmeasured:
            raise InputError(
                f"The moments' noise cannot be measured, since {points.seeding.unmeasured}. Leave "
                "the seed out of fixed, and name it with seed_argument if it is not called seed."
            )
        trial = np.tile([[0.5], [0.25], [0.75], [0.0], [1.0]], len(ranges))
        points.check(factor_table(ranges, trial), observed)
        runs = _Runs(points, ranges, observed, int(seed))
        fits = Search(runs.gaps, len(ranges), size, int(seed)).fits()
        inference = infer(fits, runs.gaps)

    inherited = target.get("flags", "")
    caveats = [f"target: {phrase}" for phrase in flag_phrases(np.asarray(inherited).item())]
    return _dataset(fits[0], inference, ranges, runs, caveats).assign_attrs(
        analysis="sweeplab.match_moments",
        samples=size,
        evaluations=runs.count,
        rounds=runs.rounds,
        seed=int(seed),
        confidence=CONFIDENCE,
        **points.attrs(),
    )


def read_target(target: object) -> dict[str, Floats]:
    """The numbers to match. A Dataset's text and its cells' states are no moments."""
    if isinstance(target, xr.Dataset):
        if "status" in target and target["status"].size > 1:
            axes = ", ".join(map(str, target["status"].dims))
            raise InputError(f"The target holds many cells, along {axes}. Choose one with .sel().")
        cell = target.squeeze(target["status"].dims) if "status" in target else target
        target = {
            name: array
            for name, array in cell.data_vars.items()
            if array.dtype.kind in "fiu"
            and name in cell.attrs.get("results", [name])
            and name != "diverged"
        }
    if not isinstance(target, Mapping) or not target:
        raise InputError("target must be a dict from the analysis's results to observed values.")
    observed = {}
    for name, value in target.items():
        if name == "flags":
            continue
        values = np.asarray(value)
        if values.dtype.kind not in "fiu" or not values.size or not np.isfinite(values).all():
            raise InputError(f"The target of {name} must be finite numbers, not {values!r}.")
        observed[str(name)] = values.astype(float)
    if (count := sum(values.size for values in observed.values())) > MOST_MOMENTS:
        raise InputError(f"The target has {count:,} moments, and the limit is {MOST_MOMENTS}.")
    return observed


def _round_size(count: int, samples: int | None) -> int:
    if count > MOST_PARAMETERS:
        raise InputError(f"The limit is {MOST_PARAMETERS} parameters, not {count}. Fix some.")
    if samples is None:
        return 1 << (max(_RUNS_A_PARAMETER * count, _FEWEST_RUNS) - 1).bit_length()
    fewest = max(_RUNS_A_TERM * (count + 1) * (count + 2) // 2, 64)
    if (size := power_of_two("samples", samples, MOST_SAMPLES)) < fewest:
        raise InputError(f"samples={samples} is too few. {count} parameters need {fewest} or more.")
    return size


class _Runs:
    """Each round is one sweep. A run's label is a hash of its arguments, for any search to find."""

    def __init__(
        self, points: Points, ranges: Mapping[str, Range], observed: Mapping[str, Floats], seed: int
    ) -> None:
        self.points, self.ranges, self.observed, self.seed = points, ranges, observed, seed
        self.target = np.concatenate([values.ravel() for values in observed.values()])
        self.count = self.rounds = 0
        self.names: list[str] = []
        self.used: Bools = np.ones(len(self.target), bool)

    def gaps(self, shares: Floats) -> Floats:
        table = factor_table(self.ranges, shares)
        seeds = first_seed(self.seed) + self.count + np.arange(len(table))
        labels = pd.util.hash_pandas_object(table.assign(_=seeds), index=False).to_numpy() >> 11
        if self.points.seeding.argument:
            table[self.points.seeding.argument] = seeds
        cube = self.points.run(table.set_axis(labels.astype(np.int64)))
        moments = np.full((len(table), len(self.target)), np.nan)
        if cube.attrs["results"]:
            moments = self._moments(cube)
        if not self.rounds:
            self._choose_moments(cube, moments[np.isfinite(moments).all(axis=1)])
        self.count, self.rounds = self.count + len(table), self.rounds + 1
        return np.asarray((moments - self.target)[:, self.used])

    def _moments(self, cube: xr.Dataset) -> Floats:
        columns = []
        for name, (values, missing, _) in read_columns(cube, self.observed).items():
            if values.dtype == object or values.shape[1:] != self.observed[name].shape:
                raise InputError(
                    f"{name} must be numbers of its target's shape, {self.observed[name].shape}. "
                    f"The analysis gives {values.dtype} of shape {values.shape[1:]}."
                )
            columns.append(np.where(missing | np.isinf(values), np.nan, values))
        return np.concatenate([column.reshape(len(column), -1) for column in columns], axis=1)

    def _choose_moments(self, cube: xr.Dataset, known: Floats) -> None:
        """Leave out the results that never change, such as the length of a run."""
        if len(known) < 2 * len(self.ranges) + 4:
            raise SweepError(
                f"Only {len(known)} of the first {cube['status'].size:,} runs gave every moment. "
                f"Narrow the bounds to where the analysis works. "
                + message_of(max(cube["failure"].to_numpy()))
            )
        names = []
        for name in self.observed:
            places = [cube[dim].to_numpy().tolist() for dim in cube[name].dims[1:]]
            within = pd.MultiIndex.from_product(places) if places else ()
            names += [f"{name}[{', '.join(map(str, place))}]" for place in within] or [name]
        self.used = np.ptp(known, axis=0) > 1e-12 * np.abs(known).max(axis=0)
        for name, is_used, value, wanted in zip(
            names, self.used, known[0], self.target, strict=True
        ):
            if not is_used and abs(value - wanted) > _SAME * abs(wanted):
                raise InputError(
                    f"{name} is {value:g} in every run, and {wanted:g} in the target. Set the "
                    "arguments in fixed so that a run is like the data, and as long; or leave "
                    f"{name} out of the target."
                )
        if not self.used.any():
            raise InputError(f"No parameter changes {some(names)}. Match other results.")
        self.names = [name for name, is_used in zip(names, self.used, strict=True) if is_used]


def _dataset(
    fit: Fit, found: Inference, ranges: Mapping[str, Range], runs: _Runs, inherited: list[str]
) -> xr.Dataset:
    def values(shares: Floats) -> Floats:
        return np.array(
            [span.at(share) for span, share in zip(ranges.values(), shares, strict=True)]
        )

    names, estimate = np.array(list(ranges)), values(fit.estimate)
    scatter, observed = fit.replicates.std(axis=0, ddof=1), runs.target[runs.used]
    is_noisy = bool((np.ptp(fit.replicates, axis=0) > 0).any())
    known = 1.0 if is_noisy else np.nan
    shift = fit.surface.moments(fit.scores) - fit.replicates.mean(axis=0) @ fit.whitening
    simulated = observed + fit.replicates.mean(axis=0)
    weights = np.linalg.norm(fit.whitening, axis=1)  # the moments' units may be far apart
    simulated += shift @ np.linalg.pinv(fit.whitening / weights[:, None]) / weights
    on_bound = names[(np.minimum(fit.estimate, 1 - fit.estimate) <= ON_BOUND) & found.identified]
    others = {} if found.rival is None else dict(zip(names, values(found.rival), strict=True))
    rival = ", ".join(f"{name} = {value:.3g}" for name, value in others.items())
    caveats = {
        "not converged": not fit.converged,
        f"not identified: {', '.join(names[~found.identified])}": not found.identified.all(),
        f"on a bound: {', '.join(on_bound)}": on_bound.size,
        "the J test rejects the model, so the intervals are too narrow": found.p_value * known
        < _LEVEL,
        "the analysis has no noise, so there are no intervals and no test": not is_noisy,
        f"{fit.lost:.0%} of the runs at the estimate gave no result": fit.lost > 0.01,
        **dict.fromkeys(inherited, True),
    }
    each, pairs = "parameter", ("parameter", "partner")
    variables = {
        "estimate": labelled(each, estimate, "Estimate by simulated moments", "the parameter's"),
        **{
            name: labelled(
                each, values(end) * known, f"{side} end of the 95% interval", "the parameter's"
            )
            for name, side, end in zip(
                ("low", "high"), ("Lower", "Upper"), found.ends.T, strict=True
            )
        },
        "identified": labelled(each, found.identified, "The moments pin the parameter down"),
        "correlation": labelled(pairs, found.correlation * known, "Correlation of the estimates"),
        "j_statistic": labelled(
            (), found.distance * known, "Hansen's J: the weighted distance left"
        ),
        "j_degrees_of_freedom": labelled((), found.degrees_of_freedom, "Moments to spare"),
        "j_p_value": labelled((), found.p_value * known, "Chance of so large a J under the model"),
        "observed": labelled("moment", observed, "The target", "the moment's"),
        "simulated": labelled("moment", simulated, "Mean at the estimate", "the moment's"),
        "scatter": labelled("moment", scatter, "Standard deviation of one run", "the moment's"),
        "converged": labelled((), fit.converged, "The search came to rest"),
        "statement": labelled((), _statement(names, found, rival), "What is not identified"),
        "flags": labelled((), join_flags(caveats), "Caveats"),
    }
    coords = factor_coords(ranges) | {
        "partner": labelled("partner", names, "The pair's other parameter"),
        "moment": labelled("moment", runs.names, "Result that is matched"),
    }
    return xr.Dataset(variables, coords)


def _statement(names: Any, found: Inference, rival: str) -> str:
    """Parameters whose estimates are correlated trade off against each other."""
    from scipy.sparse.csgraph import connected_components

    sentences = [f"Another point fits as well: {rival}."] * bool(rival)
    loose = np.flatnonzero(~found.identified & (np.ptp(found.ends, axis=1) == 1))
    _, labels = connected_components(np.abs(found.correlation[np.ix_(loose, loose)]) > 0.5)
    for label in np.unique(labels):
        *others, last = names[loose[labels == label]]
        sentences.append(
            f"{', '.join(others)} and {last} are not identified apart: a change in one can be "
            "made up by the rest. Fix one, or add a moment that tells them apart."
            if others
            else f"{last} is not identified: the moments say little about it within its bounds."
        )
    return " ".join(sentences) or "Every parameter is identified."
