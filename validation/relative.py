"""Measure `calibrate(relative_to=...)` on simulated pairs, for docs/validation/posterior.md.

Run `python -m validation.relative [pairs] [drift_prior] [--paths N]`. It takes 2 minutes.
"""

import numpy as np
import scipy.signal

import sweeplab as sl
from validation.posterior import holds, main, rng_for, share
from validation.posterior_paths import US, WALK, as_prices, paper_paths

MONTHS, DRAWS = 840, 256


def market(paths, rng):
    return paper_paths(WALK, MONTHS, paths, rng, "clustered", drift=0.006)[0]


def dividends(paths, rng):
    """Straight lines between years, whose growth has a spread of 10% and some persistence."""
    shocks = rng.normal(0, 0.1, (paths, MONTHS // 12 + 1))
    yearly = (0.02 + scipy.signal.lfilter([1], [1, -0.2], shocks)).cumsum(axis=1)
    return np.array([np.interp(np.arange(MONTHS) / 12, np.arange(y.size), y) for y in yearly])


def fitted(prices, anchors, **options):
    fits = [
        sl.calibrate(
            as_prices(p), relative_to=a if a is None else as_prices(a), draws=DRAWS, **options
        )
        for p, a in zip(prices, anchors, strict=True)
    ]
    return {name: np.array([fit[name].values for fit in fits]) for name in fits[0].data_vars}


def pairs(paths):
    """Prices that are tied to their anchors, and walks that are independent of them."""
    for anchor in (market, dividends):
        rng = rng_for(anchor.__name__)
        anchors = anchor(paths, rng)
        ratios, gaps = paper_paths(US, MONTHS, paths, rng, drift=0)
        walks = paper_paths(WALK, MONTHS, paths, rng)[0]
        for label, truth, prices, given in (
            ("tied", US, anchors + ratios, anchors),
            ("tied, but fitted alone", US, anchors + ratios, [None] * paths),
            ("independent", WALK, walks, anchors),
        ):
            fits = fitted(prices, given)
            row = {
                "Anchor": anchor.__name__,
                "Price": label,
                "P(pull) > ¾": share(fits["probability_reversion"] > 0.75),
                "Called dear or cheap": share(np.char.find(fits["verdict"], "is probably") >= 0),
                "κ": share(holds(fits, "kappa", truth["kappa"])),
                "βγ": share(holds(fits, "beta_gamma", truth["beta"] * truth["gamma"])),
            }
            if truth is US:
                row["Filtered δ"] = share(holds(fits, "mispricing_filtered", gaps))
                row["Correlation"] = (
                    f"{np.corrcoef(fits['latest_mispricing'], gaps[:, -1])[0, 1]:.2f}"
                )
            yield row


def drift_prior(paths):
    """The mean log probability of the right answer on a pull, by the prior of the first drift."""
    for label, truth in (("tied", US), ("independent", WALK)):
        for drift in (0, 0.003):
            rng = rng_for(label)
            anchors = market(paths // 2, rng)
            prices = anchors + paper_paths(truth, MONTHS, paths // 2, rng, drift=drift)[0]
            row = {"Price": label, "Drift of the ratio": drift}
            for title, scale in (("Default", None), ("`drift_scale=0.001`", 0.001)):
                pull = fitted(prices, anchors, drift_scale=scale)["probability_reversion"]
                row[title] = f"{np.log(pull if truth is US else 1 - pull).mean():.2f}"
            yield row


if __name__ == "__main__":
    main({study.__name__: study for study in (pairs, drift_prior)})
