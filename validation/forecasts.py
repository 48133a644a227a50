"""How often the forecast tests reject, and how often the true model wins the contest.

Run `python -m validation.forecasts [tests] [contest]`; see docs/validation/forecasts.md.
"""

import functools
import sys

import numpy as np

import sweeplab as sl
from sweeplab.numerics.switching import accuracy
from validation.calibration import US_ROWS, as_prices, model_paths

DRAWS, SET_DRAWS, SET_RESAMPLES = 20_000, 400, 300
WINDOW = 325
DESIGNS = [(24, 1), (24, 3), (24, 6), (24, 12), (120, 1), (120, 12), (480, 12)]


def overlapping(random, origins, horizon, *shape):
    """Errors of a random walk's forecasts, with origins along the first axis."""
    walk = random.standard_normal((origins + horizon, *shape)).cumsum(axis=0)
    return walk[horizon:] - walk[:-horizon]


def rejections(benchmark_errors, errors, horizon):
    """At 5%: the default Diebold–Mariano p-value, then the one against t(n−1)."""
    _, *p_values = accuracy.diebold_mariano(benchmark_errors**2, errors**2, horizon)
    return [np.mean(p < 0.05) for p in p_values]


def independent(origins, horizon, draws=DRAWS, worse=1.0):
    errors = overlapping(np.random.default_rng(1), origins, horizon, 2, draws)
    return rejections(worse * errors[:, 0], errors[:, 1], horizon)


def opposite_drifts(origins, horizon, draws=DRAWS):
    errors = overlapping(np.random.default_rng(2), origins, horizon, draws)
    return rejections(errors + 0.1 * horizon, errors - 0.1 * horizon, horizon)


def contest_errors(origins, horizon, draws, true_drift):
    """The errors of the `random_walk` and `drift` models, on walks with Student-5 shocks."""
    shocks = np.random.default_rng(3).standard_t(5, (WINDOW + origins + horizon, draws))
    walk = (shocks * np.sqrt(3 / 5) + true_drift).cumsum(axis=0)
    now = np.arange(WINDOW - 1, WINDOW - 1 + origins)
    errors = walk[now + horizon] - walk[now]
    return errors, errors - horizon * (walk[now] - walk[now + 1 - WINDOW]) / (WINDOW - 1)


def break_even(origins, horizon, draws=DRAWS):
    """The true drift equals its estimate's standard error, so both models are equally accurate."""
    return rejections(*contest_errors(origins, horizon, draws, (WINDOW - 1) ** -0.5), horizon)


def estimated_drift(origins, horizon, draws=DRAWS):
    """Clark–West at 5%, for a drift that is estimated on each window but is truly zero."""
    _, *p_values = accuracy.clark_west(*contest_errors(origins, horizon, draws, 0.0), horizon)
    return [np.mean(p < 0.05) for p in p_values]


def dropped(origins, horizon, lasting, draws=SET_DRAWS):
    """How often the 90% confidence set drops any of five equal models: adjusted, and arch's."""
    errors = overlapping(np.random.default_rng(4), origins, horizon, draws, 5)
    losses = errors if lasting else errors**2
    losses = losses - losses.min()
    sets = [accuracy.confidence_set(losses[:, i], horizon, SET_RESAMPLES, i) for i in range(draws)]
    return np.mean(np.min(sets, axis=2) < accuracy.MCS_SIZE, axis=0)


STUDIES = {
    "DM, independent": independent,
    "DM, drifts": opposite_drifts,
    "DM, break-even": break_even,
    "DM, power": functools.partial(independent, worse=2.0),
    "Clark–West": estimated_drift,
    "Set, independent": functools.partial(dropped, lasting=False),
    "Set, lasting": functools.partial(dropped, lasting=True),
}


def report_tests():
    print(f"| Origins | Horizon | {' | '.join(STUDIES)} |\n" + "|---" * (len(STUDIES) + 2) + "|")
    for design in DESIGNS:
        rates = ["{:.1%} ({:.1%})".format(*study(*design)) for study in STUDIES.values()]
        print(f"| {' | '.join([*map(str, design), *rates])} |", flush=True)


def against_drift(truth, model, paths, months, **options):
    """Each path's RMSE at twelve months over the `drift` model's, and Clark–West's p-value."""
    options |= {"models": model, "benchmark": "drift", "horizons": [12], "resamples": 0}
    prices = model_paths(np.random.default_rng(5), **truth, months=months, paths=paths)[:, 0]
    contests = [sl.compare_forecasts(as_prices(path), **options) for path in prices]
    scores = [contest[["rmse_ratio", "clark_west_p"]].sel(model=model) for contest in contests]
    return np.array([score.to_array().squeeze() for score in scores]).T


def report_contest(paths=100):
    walk, strong = {"kappa": 0.0, "beta_gamma": 0.0}, {"kappa": 0.15, "beta_gamma": 0.6}
    cases = [
        ("Linear US row", US_ROWS["linear"], "linear", 40, {}),
        ("Linear US row", US_ROWS["linear"], "linear", 70, {}),
        ("Linear US row", US_ROWS["linear"], "linear", 150, {}),
        ("Cubic US row", US_ROWS["cubic"], "cubic", 70, {}),
        ("κ = 0.15, βγ = 0.6", strong, "linear", 40, {}),
        ("Random walk", walk, "linear", 70, {}),
        ("Linear US row", US_ROWS["linear"], "linear", 40, {"window": 120}),
        ("Linear US row", US_ROWS["linear"], "linear", 70, {"shrink": False}),
        ("Linear US row", US_ROWS["linear"], "linear", 70, {"shrink": False, "drift_order": None}),
    ]
    print("| Truth | Model | Years | Settings | Wins | Median RMSE ratio | Clark–West finds it |")
    print("|---" * 7 + "|")
    for name, truth, model, years, options in cases:
        ratios, p = against_drift(truth, f"chiarella_{model}", paths, 12 * years, **options)
        settings = ", ".join(f"`{key}={value}`" for key, value in options.items()) or "default"
        figures = f"{np.mean(ratios < 1):.0%} | {np.median(ratios):.3f} | {np.mean(p < 0.05):.0%}"
        print(f"| {name} | {model} | {years} | {settings} | {figures} |", flush=True)


if __name__ == "__main__":
    reports = {"tests": report_tests, "contest": report_contest}
    for chosen in sys.argv[1:] or reports:
        reports[chosen]()
        print()
