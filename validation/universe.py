"""How often `screen`, `pool` and `track_record` are right, on simulated universes."""

import sys
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

import sweeplab as sl
from sweeplab.analyses.chiarella.calibration.jumps import as_fitted
from sweeplab.numerics.universe.walk_tests import walk_p_values
from validation.universe_paths import CASES, universe

UNIVERSES = 40
POOLED = "kappa", "beta_gamma", "noise_ratio"


class Trial(NamedTuple):
    truth: dict
    found: xr.Dataset
    pooled: xr.Dataset
    record: xr.Dataset


def trial(name, number):
    truth, prices = universe(name, number)
    found = sl.screen(prices, workers=1, progress=False).load()
    return Trial(truth, found, sl.pool(found), sl.track_record(found))


def percent(values):
    return f"{np.mean(values):.0%}" if np.size(values) else ""


def holds(result, name, truth):
    return (result[f"{name}_low"].values <= truth) & (truth <= result[f"{name}_high"].values)


def screening(name, trials):
    is_found = np.array([[t.found.reverting.values, t.found.trending.values] for t in trials])
    is_real = np.array([[t.truth["kappa"] > 0, t.truth["beta_gamma"] > 0] for t in trials])
    false, count = (is_found & ~is_real).sum(axis=2), is_found.sum(axis=2)
    return [
        percent(false.any(axis=1)),
        percent(false.sum(axis=1) / np.maximum(count.sum(axis=1), 1)),
        *(percent(false[:, at] / np.maximum(count[:, at], 1)) for at in range(2)),
        *(percent(is_found[:, at][is_real[:, at]]) for at in range(2)),
    ]


def pooling(name, trials):
    medians = {"kappa": 0, "beta_gamma": 0, "noise_ratio": 3.87} | CASES[name].medians
    truth = {key: np.median(medians[key]) for key in POOLED} | {
        "share_reverting": np.mean(np.array(medians["kappa"]) > 0)
    }

    def typical(key):
        return np.median([t.pooled[key] for t in trials])

    return [
        f"{typical('independent_assets'):.1f}",
        *(percent([holds(t.pooled, key, value) for t in trials]) for key, value in truth.items()),
        *(f"{typical(f'{key}_low'):.2g} to {typical(f'{key}_high'):.2g}" for key in POOLED),
    ]


def shrinking(name, trials):
    def coverage(key, kind):
        return percent([holds(t.pooled, f"{key}_{kind}", t.truth[key]) for t in trials])

    def width(key):
        shrunk, alone = (
            [t.pooled[f"{key}_{kind}_high"] - t.pooled[f"{key}_{kind}_low"] for t in trials]
            for kind in ("shrunk", "alone")
        )
        return f"{np.median(np.divide(shrunk, alone)):.2f}"

    chances = np.array([t.pooled.probability_reversion_shrunk for t in trials])
    is_real = np.array([t.truth["kappa"] > 0 for t in trials])
    return [
        *(f"{coverage(key, 'shrunk')} ({coverage(key, 'alone')})" for key in POOLED),
        *map(width, POOLED),
        *(percent(chances[own] > 0.95) for own in (is_real, ~is_real)),
    ]


def trading(name, trials):
    universes = np.array([t.record.p_value for t in trials]) <= 0.05
    assets = np.concatenate([t.record.asset_p_value for t in trials]) <= 0.05
    sharpe = np.mean([t.record.sharpe for t in trials], axis=0)
    shares = [", ".join(map(percent, rejected.T)) for rejected in (assets, universes)]
    return [*shares, ", ".join(f"{ratio:.2f}" for ratio in sharpe)]


def many_walks(name, count=500):
    """The share of universes with a finding by the walks' test alone, which needs no posterior.

    The posterior can only set findings aside, so `screen` has at most this share.
    """
    has_any = []
    for number in range(count):
        returns = np.diff(np.log(universe(name, number)[1].to_numpy().T))
        p_values = [walk_p_values(as_fitted(r), np.random.default_rng(number)) for r in returns]
        has_any.append((false_discovery_control(p_values, axis=0) <= 0.05).any())
    return f"{name}: {np.mean(has_any):.1%} of {count:,} universes have a finding"


TABLES = {
    screening: "Any false finding | False share | Among pulls | Among trends | Pulls found | "
    "Trends found",
    pooling: "As if independent | κ | βγ | Σ | Share | κ's interval | βγ's | Σ's",
    shrinking: "κ | βγ | Σ | Width of κ | Of βγ | Of Σ | Sure of a real pull | Of a false one",
    trading: "Assets rejected | Universes rejected | A universe's Sharpe ratio",
}


def report(results):
    for row, heading in TABLES.items():
        print(f"\n| Case | {heading} |\n" + "|---" * (heading.count("|") + 2) + "|")
        for name, trials in results.items():
            print(f"| {' | '.join([name, *row(name, trials)])} |".replace(" -", " −"))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else UNIVERSES
    report({name: [trial(name, number) for number in range(count)] for name in CASES})
    print(*map(many_walks, ("Walks, wild", "Walks, averaged")), sep="\n")
