"""How often the forecast tests reject when they should not, and when they should.

Run `python -m validation.forecasts`. The method is in docs/validation/forecasts.md.
"""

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


def estimated_drift(origins, horizon, draws=DRAWS):
    """Clark–West at 5%, for a drift that is estimated on each window but is truly zero."""
    walk = np.random.default_rng(3).standard_normal((WINDOW + origins + horizon, draws)).cumsum(0)
    now = np.arange(WINDOW - 1, WINDOW - 1 + origins)
    errors = walk[now + horizon] - walk[now]
    drift = (walk[now] - walk[now + 1 - WINDOW]) / (WINDOW - 1)
    return np.mean(accuracy.clark_west(errors, errors - horizon * drift, horizon)[1] < 0.05)


def dropped(origins, horizon, lasting, draws=SET_DRAWS):
    """How often the 90% confidence set drops any of five equally good models."""
    errors = overlapping(np.random.default_rng(4), origins, horizon, draws, 5)
    losses = errors if lasting else errors**2
    losses = losses - losses.min()
    sets = [accuracy.confidence_set(losses[:, i], horizon, SET_RESAMPLES, i) for i in range(draws)]
    return np.mean(np.min(sets, axis=1) < accuracy.MCS_SIZE)


def main():
    columns = [
        *("Origins", "Horizon", "`dm_p`, independent", "`dm_p_hln`, independent"),
        *("`dm_p`, drifts", "`dm_p_hln`, drifts", "`dm_p`, power", "`dm_p_hln`, power"),
        *("`clark_west_p`", "`mcs_p`, independent", "`mcs_p`, lasting"),
    ]
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    for design in DESIGNS:
        rates = [
            *independent(*design),
            *opposite_drifts(*design),
            *independent(*design, worse=2.0),
            estimated_drift(*design),
            dropped(*design, lasting=False),
            dropped(*design, lasting=True),
        ]
        print(f"| {' | '.join([*map(str, design), *(f'{rate:.1%}' for rate in rates)])} |")


if __name__ == "__main__":
    main()
