"""How often the forecast tests reject when they should not, and when they should.

Run `python -m validation.forecasts`. The method is in docs/validation/forecasts.md.
"""

import functools

import numpy as np

from sweeplab.numerics.switching import accuracy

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


def main():
    print(f"| Origins | Horizon | {' | '.join(STUDIES)} |\n" + "|---" * (len(STUDIES) + 2) + "|")
    for design in DESIGNS:
        rates = ["{:.1%} ({:.1%})".format(*study(*design)) for study in STUDIES.values()]
        print(f"| {' | '.join([*map(str, design), *rates])} |", flush=True)


if __name__ == "__main__":
    main()
