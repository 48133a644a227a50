"""Measure the default calibration against known truths, for docs/validation/posterior.md.

Run `python -m validation.posterior [STUDY ...] [--paths N]`. It takes 25 minutes on one core.
"""

import argparse
import zlib

import numpy as np
import pandas as pd
import scipy.stats
from scipy.special import logsumexp, softmax

import sweeplab as sl
from sweeplab.analyses.chiarella.calibration.inputs import to_monthly
from sweeplab.analyses.chiarella.calibration.joint import fit_jointly
from sweeplab.analyses.chiarella.calibration.stretches import require_free_prices
from sweeplab.numerics.inference.gaussian_filter import GaussianFilter
from sweeplab.numerics.inference.particle_filter import LUCK, ParticleFilter
from validation import posterior_paths as truths
from validation.posterior_paths import US, US_CUBIC, WALK, as_prices, paper_paths

WELLS = US_CUBIC | {"kappa": -0.04, "kappa3": 0.5}
CUBIC = {"model": "cubic", "draws": 256}
FAIR = "normal", "averaged", "fat", "clustered"
DAMAGED = (
    "crash",
    "first crash",
    "last crash",
    "spike",
    "calm",
    "frozen",
    "interpolated",
    "smoothed",
)
CHANGING = "floated", "disinflation", "inflation"


def rng_for(*case):
    return np.random.default_rng(zlib.crc32(repr(case).encode()))


def fitted(log_prices, **options):
    fits = [sl.calibrate(as_prices(p), seed=i, **options) for i, p in enumerate(log_prices)]
    return {name: np.array([fit[name].values for fit in fits]) for name in fits[0].data_vars}


def is_accepted(log_prices):
    try:
        require_free_prices(to_monthly(as_prices(log_prices)))
    except sl.InputError:
        return False
    return True


def holds(fits, name, truth):
    return (fits[f"{name}_low"] <= truth) & (truth <= fits[f"{name}_high"])


def share(values):
    return f"{np.mean(values):.0%}"


def recovery(truth, years, paths, noise="normal", drift=0.003, **options):
    rng = rng_for(truth, years, noise)
    prices, gaps = paper_paths(truth, 12 * years, paths, rng, noise, drift)
    is_kept = np.array([is_accepted(path) for path in prices])
    prices, gaps = prices[is_kept], gaps[is_kept]
    fits, last = fitted(prices, **options), gaps[:, -1]
    is_cubic = options.get("model") == "cubic"
    return {
        "κ": share(holds(fits, "kappa", truth["kappa"])) * ("kappa3" not in truth or is_cubic),
        "βγ": share(holds(fits, "beta_gamma", truth["beta"] * truth["gamma"])),
        "Σ": share(holds(fits, "noise_ratio", truth["noise_ratio"])),
        "σN": share(holds(fits, "sigma_n", truth["sigma_n"])),
        "Last δ": share(holds(fits, "latest_mispricing", last)),
        "Filtered δ": share(holds(fits, "mispricing_filtered", gaps)),
        "Smoothed δ": share(holds(fits, "mispricing_smoothed", gaps)),
        "Correlation": f"{np.corrcoef(fits['latest_mispricing'], last)[0, 1]:.2f}",
        "Width": f"{np.mean(fits['latest_mispricing_high'] - fits['latest_mispricing_low']):.2f}",
        "P(pull) > ¾": share(fits["probability_reversion"] > 0.75),
        "P(cycle) > ½": share(fits["probability_cycle"] > 0.5),
        "P(bimodal) > ¾": share(fits["probability_bimodal"] > 0.75),
        "Flagged": share(fits["flags"] != ""),
        "Refused": share(~is_kept),
    }


def paper(paths):
    """The paper's US rows, fitted by the linear model."""
    for label, truth in (("Linear", US), ("Cubic", US_CUBIC)):
        for years in (25, 70, 150):
            yield {"Row": label, "Years": years} | recovery(truth, years, paths)


def cubic(paths):
    """The cubic model, on a fifth as many paths and with fewer draws, since it is slow."""
    for label, truth, years, noise in (
        ("Cubic US", US_CUBIC, 25, "normal"),
        ("Cubic US", US_CUBIC, 70, "normal"),
        ("Two wells", WELLS, 150, "normal"),
        ("Linear US", US, 70, "normal"),
        ("Fat-tailed walk", WALK, 70, "fat"),
    ):
        row = recovery(truth, years, paths // 5, noise, **CUBIC)
        yield {"Truth": label, "Years": years} | row


def other(paths):
    """Other noise and other assets, over 70 years unless stated."""
    for noise in ("averaged", "fat", "clustered"):
        yield {"Case": f"US, {noise}"} | recovery(US, 70, paths, noise)
    yield {"Case": "US, averaged, `lag=0`"} | recovery(US, 70, paths, "averaged", lag=0)
    for label, sigma, ratio, drift, years in (
        ("bond", 0.008, 13.94, 0.004, 70),
        ("currency", 0.025, 5.93, 0.0, 50),
        ("crypto, 12 years", 0.25, 3.87, 0.05, 12),
    ):
        scale = sigma / US["sigma_n"]
        truth = US | {"sigma_n": sigma, "noise_ratio": ratio}
        truth |= {"beta": US["beta"] * scale, "gamma": US["gamma"] / scale}
        known = {"asset_class": label} if label in ("bond", "currency") else {}
        yield {"Case": label} | recovery(truth, years, paths, drift=drift, **known)
    for label, gamma in (("sharp", 70.0), ("soft", 20.0)):
        truth = US | {"beta": 1.5 / gamma, "gamma": gamma}
        yield {"Case": f"βγ = 1.5, {label}, 100 years"} | recovery(truth, 100, paths)


def walks(paths, cases=(*FAIR, *DAMAGED, *CHANGING)):
    """Random walks of 70 years, and some that are damaged or that change."""
    for case in cases:
        rng = rng_for(case)
        prices, _ = paper_paths(WALK, 840, paths, rng, case)
        returns, at = np.diff(prices, prepend=0), 420
        if case.endswith("crash"):
            returns[:, {"first crash": 2, "last crash": -1}.get(case, at)] = np.log(0.4)
        elif case == "spike":
            returns[:, at : at + 2] += np.log(10), -np.log(10)
        elif case == "calm":
            returns[:, :168] /= 10
        elif case == "frozen":
            returns[:, at : at + 9] = 0
        elif case == "interpolated":
            returns[:, :240] = returns[:, :240].reshape(paths, -1, 3).mean(axis=2).repeat(3, axis=1)
        elif case == "smoothed":
            returns[:, :240] = sum(np.roll(returns[:, :240], k, axis=1) for k in range(4)) / 4
        elif case == "floated":
            returns[:, :-100] /= 5
        elif case.endswith("inflation"):
            returns[:, : 150 if case == "disinflation" else None] += 0.05
        prices = returns.cumsum(axis=1)
        is_kept = np.array([is_accepted(path) for path in prices])
        if not is_kept.any():
            yield {"Walk": case, "Refused": "100%"}
            continue
        fits, returns = fitted(prices[is_kept]), returns[is_kept]
        gains = -fits["mispricing_filtered"][:, :-1] * (returns[:, 1:] - 0.003)
        profit = gains.sum(axis=1) / (840 * gains.std() / 12**0.5)
        is_fair = case in FAIR
        yield {
            "Walk": case,
            "`kappa_low` > 0": share(fits["kappa_low"] > 0),
            "κ > 1.96 se": share(fits["kappa"] > 1.96 * fits["kappa_se"]),
            "βγ without 0": share(~holds(fits, "beta_gamma", 0)),
            "Band without 0": share(~holds(fits, "latest_mispricing", 0)),
            "P(pull) > ¾": share(fits["probability_reversion"] > 0.75),
            "Called dear or cheap": share(np.char.find(fits["verdict"], "It is probably") >= 0),
            "Sharpe ratio": f"{profit.mean():+.3f} ± {profit.std() / paths**0.5:.3f}" * is_fair,
            "Flagged": share(fits["flags"] != ""),
            "Refused": share(~is_kept),
        }


def prior_check(paths, models=("linear", "cubic")):
    """Simulation-based calibration: truths from the priors, 50 years each."""
    for model in models:
        rng, options = rng_for(model), CUBIC if model == "cubic" else {}
        draws = truths.prior_draws(model == "cubic", (1 if options else 3) * paths, rng)
        with np.errstate(all="ignore"):
            prices, gaps = truths.model_paths(draws, 600, rng)
            kept = (abs(prices) < 600).all(axis=1)  # which a float can hold as a price
            kept[kept] = [is_accepted(path) for path in prices[kept]]
            draws, gaps = {name: x[kept] for name, x in draws.items()}, gaps[kept]
            cycles, bimodal = truths.cycles(draws, rng), truths.is_bimodal(draws, rng)
        fits, pulls = fitted(prices[kept], **options), draws["kappa"] != 0
        for name, truth in draws.items():
            if truth.any():
                below, tied = (test(fits[f"{name}_draws"].T, truth) for test in (np.less, np.equal))
                ranks = below.mean(axis=0) + rng.random(truth.size) * tied.mean(axis=0)
                chance = scipy.stats.kstest(ranks, "uniform").pvalue
                row = {"Held": share(holds(fits, name, truth)), "Ranks' p": f"{chance:.2f}"}
                yield {"`model`": model, "Result": f"`{name}`", "Paths": truth.size} | row
        for name, truth in (("latest_mispricing", gaps[:, -1]), ("mispricing_smoothed", gaps)):
            row = {"Paths": pulls.sum(), "Held": share(holds(fits, name, truth)[pulls])}
            yield {"`model`": model, "Result": f"`{name}`"} | row
        fits["probability_overvalued"] = fits["probability_overvalued"][:, -1]
        for name, truth in {
            "reversion": pulls,
            "trend": draws["beta_gamma"] > 0,
            "cycle": cycles & pulls,
            "bimodal": bimodal,
            "overvalued": np.where(pulls, gaps[:, -1] > 0, rng.random(pulls.size) < 0.5),
        }.items():
            said, row = fits[f"probability_{name}"], {"Paths": truth.size}
            for label, part in zip(("Low", "Middle", "High"), range(3), strict=True):
                if (chosen := np.digitize(said, [0.3, 0.7]) == part).any():
                    row[label] = f"{share(said[chosen])} → {share(truth[chosen])} of {chosen.sum()}"
            yield {"`model`": model, "Result": f"`probability_{name}`"} | row


def repeats(paths):
    """The bundled US market under other seeds."""
    prices = sl.assets("bundled")["US"]["prices"]
    fits = fitted([np.log(prices.to_numpy())] * (paths // 5))
    names = "log_evidence", "probability_reversion", "latest_mispricing", "latest_mispricing_low"
    for name in (*names, "kappa", "beta_gamma"):
        yield {"Result": f"`{name}`", "Mean": f"{fits[name].mean():.4f}"} | {
            "Spread over seeds": f"{fits[name].std():.4f}"
        }
    yield {"Result": "`log_evidence_se`", "Mean": f"{fits['log_evidence_se'].mean():.4f}"}


def assessments(paths):
    """`assess_mispricing` of cubic posteriors, over 70 years."""
    for label, truth in (("Linear US", US), ("Two wells", WELLS)):
        prices, _ = paper_paths(truth, 840, paths // 5, rng_for(label))
        fits = (sl.calibrate(as_prices(p), **CUBIC) for p in prices)
        found = [sl.assess_mispricing(fit, resamples=99) for fit in fits]
        row = {v: share([f.verdict == v for f in found]) for v in ("unimodal", "bimodal")}
        for name in ("p_filtered", "p_smoothed"):
            row[f"`{name}` ≤ 0.02"] = share([f[name] <= 0.02 for f in found])
        yield {"Truth": label} | row


def cubic_filter(_):
    """How far a particle filter's likelihood moves the cubic posterior, in its own deviations."""
    assets, rng = sl.assets("bundled"), rng_for("filter")
    series = {name: np.log(assets[name]["prices"].to_numpy()) for name in ("US", "CRUDE", "EURUSD")}
    series |= {f"Simulated {i + 1}": p for i, p in enumerate(paper_paths(US_CUBIC, 840, 2, rng)[0])}
    series["Two wells"] = paper_paths(WELLS, 840, 1, rng)[0][0]
    for name, prices in series.items():
        fit = fit_jointly(prices, {"lag": 1}, usual_ratio=3.87, seed=0, **CUBIC)
        count, sample = CUBIC["draws"], fit.filter.sample
        values = fit.pulled.values | {LUCK: rng.standard_normal(count)}
        exact = ParticleFilter(sample, 4096, rng).log_likelihood(values, count)
        fast, single = (
            f.log_likelihood(values, count) for f in (fit.filter, GaussianFilter(sample))
        )
        gaps, scores = exact - fast, fit.pulled.scores
        shifts = (scores @ softmax(gaps) - scores.mean(axis=1)) / scores.std(axis=1)
        moved = dict(zip(fit.prior.free, shifts, strict=True))
        row = {f"`{n}`": f"{moved[n]:+.1f}" for n in ("kappa", "kappa3", "beta_gamma", "sigma_n")}
        row["Log evidence"] = f"{logsumexp(gaps) - np.log(count):+.1f}"
        row["Spread"] = f"{gaps.std():.1f}"
        yield {"Series": name} | row | {"With one Gaussian": f"{(exact - single).std():.1f}"}


def priors(_):
    """The bundled US market, with each prior halved and doubled."""
    prices, stats = sl.assets("bundled")["US"]["prices"], scipy.stats
    sigma = float(sl.calibrate(prices).sigma_n)

    class LogitNormal(stats.rv_continuous):
        def _cdf(self, x, odds, std):
            return stats.norm.cdf(np.log(x / (1 - x) / odds) / std)

        def _ppf(self, q, odds, std):
            return 1 / (1 + np.exp(-std * stats.norm.ppf(q)) / odds)

    logit_normal = LogitNormal(a=0, b=1)
    scaled = {
        "kappa": lambda k: stats.lognorm(1, scale=0.02 * k),
        "beta_gamma": lambda k: stats.norm(0.2 * k, 0.6 * k),
        "gamma": lambda k: stats.lognorm(1.3, scale=3 / sigma * k),
        "alpha": lambda k: logit_normal(0.25 * k, 0.8),
        "sigma_n": lambda k: stats.lognorm(1.2, scale=0.04 * k),
        "noise_ratio": lambda k: stats.lognorm(0.8, scale=3.87 * k),
        "sigma_g": lambda k: stats.lognorm(1.2, scale=0.002 * sigma * k),
        "theta": lambda k: stats.norm(0.1 * k, 0.15 * k),
        "persistence": lambda k: logit_normal(0.88 / 0.12 * k, 1.2),
        "reaction": lambda k: logit_normal(0.12 / 0.88 * k, 0.8),
    }
    for name, prior in [("none", None), *scaled.items()]:
        changes = [{name: prior(k)} for k in (0.5, 2)] if prior else [{}]
        fits = [sl.calibrate(prices, draws=4000, **change) for change in changes]
        columns = {
            "P(pull)": "{probability_reversion:.2f}",
            "κ": "{kappa:.4f}",
            "βγ": "{beta_gamma:.2f}",
            "Σ": "{noise_ratio:.1f}",
            "Latest mispricing": "{latest_mispricing:+.2f}",
            "Its band's width": "{width:.2f}",
        }
        numbers = [{n: x.item() for n, x in fit.items() if not x.ndim} for fit in fits]
        for each in numbers:
            each["width"] = each["latest_mispricing_high"] - each["latest_mispricing_low"]
        yield {"Prior": f"`{name}`" if prior else "As they are"} | {
            title: ", ".join(text.format(**each) for each in numbers)
            for title, text in columns.items()
        }


STUDIES = {
    study.__name__: study
    for study in (
        prior_check,
        paper,
        cubic,
        other,
        walks,
        assessments,
        cubic_filter,
        repeats,
        priors,
    )
}


def main(studies=STUDIES):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--paths", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.studies:
        table = pd.DataFrame(studies[name](arguments.paths)).fillna("")
        print(f"\n{studies[name].__doc__}\n")
        for row in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
