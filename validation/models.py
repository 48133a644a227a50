"""The errors of a model's analyses, against exact answers: `python -m validation.models`."""

import numpy as np
from scipy import stats

import sweeplab as sl
from tests.models import zoo

RUNS = 256


def well_moments(**cell):
    x = np.linspace(-4, 4, 16_001)
    density = zoo.double_well_law(x, **cell)
    mean = np.trapezoid(x * density, x)
    return mean, np.sqrt(np.trapezoid((x - mean) ** 2 * density, x))


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def holds(estimates, errors, truth):
    return f"{np.mean(abs(estimates - truth) <= 1.96 * errors):.0%}" if np.any(errors) else "exact"


def moments():
    spring = {"linear": -1, "cubic": 0, "tilt": 0, "friction": 0.1, "sigma": 1}
    cases = {
        "Asymmetric double well": (zoo.double_well, {}, well_moments()),
        "The same, with rare hops": (zoo.double_well, {"sigma": 0.4}, well_moments(sigma=0.4)),
        "Multiplicative noise": (
            zoo.multiplicative,
            {},
            (1, stats.invgamma(13.5, scale=12.5).std()),
        ),
        "Square-root noise": (zoo.square_root, {}, (0.04, 0.03)),
        "A drift that jumps": (zoo.dry_friction, {}, (0, np.sqrt(0.5))),
        "Weakly damped spring": (zoo.particle, spring, (0, np.sqrt(5))),
        "Autoregression, φ = 0.9": (zoo.autoregression, {"phi": 0.9}, (0, 1 / np.sqrt(0.19))),
    }
    row(
        "Model",
        "Step",
        "Bias of the mean",
        "Bias of the spread",
        "Mean held",
        "Spread held",
        "Too short",
    )
    for name, (model, cell, (mean, std)) in cases.items():
        runs = model.simulate(**cell, duration=2e4, seed=np.arange(RUNS))
        biases = ((runs.x_mean - mean) / std, runs.x_std / std - 1)
        row(
            name,
            f"1/{1 / runs.time_step.median():.0f}",
            *(f"{bias.mean():+.2%} ± {bias.std() / np.sqrt(RUNS):.2%}" for bias in biases),
            holds(runs.x_mean, runs.x_mean_se, mean),
            holds(runs.x_std, runs.x_std_se, std),
            f"{runs.unsettled.mean():.0%}",
        )


def modes():
    """Wells of every depth and tilt, so some second modes are faint."""
    random = np.random.default_rng(0)
    cells = {"tilt": random.uniform(0, 0.6, RUNS), "sigma": random.uniform(0.6, 2.5, RUNS)}
    truth = 1 + (cells["tilt"] < 2 / np.sqrt(27))
    row(
        "Analysis",
        "Right",
        "Wrong and flagged",
        "Too few, unflagged",
        "Too many, unflagged",
        "Flagged",
    )
    for name in ("simulate", "stationary_density"):
        settings = {"seed": np.arange(RUNS)} if name == "simulate" else {}
        found = getattr(zoo.double_well, name)(**cells, **settings)
        flagged, count = found.flags != "", found.x_modes
        shares = count == truth, (count != truth) & flagged, (count < truth) & ~flagged
        row(name, *(f"{s.mean():.1%}" for s in (*shares, (count > truth) & ~flagged, flagged)))


def errors_of_exponents_and_eigenvalues():
    row("Result", "Truth", "Mean", "Held")
    starts = np.random.default_rng(0).uniform(0.05, 0.45, RUNS)
    for name, model, cell, truth in (
        ("Logistic map's exponent", zoo.logistic, {"r": 4}, np.log(2)),
        ("Hénon's exponent", zoo.henon, {}, 0.41922),
        ("Lorenz's exponent", zoo.lorenz, {}, 0.9056),
    ):
        found = model.phase(**cell, start_x=starts, starts=1)
        row(
            name,
            f"{truth:.4f}",
            f"{found.lyapunov.mean():.4f}",
            holds(found.lyapunov, found.lyapunov_se, truth),
        )
    found = zoo.autoregression.sloppiness(seed=np.arange(RUNS)).isel(mode=0)
    ratio = 0.64 / 0.36
    truth = 2 * np.linalg.eigvalsh([[ratio * 1.64 / 0.36, ratio], [ratio, 1]])[-1]
    held = holds(found.eigenvalue, found.eigenvalue_se, truth)
    row(
        "An autoregression's largest eigenvalue",
        f"{truth:.2f}",
        f"{found.eigenvalue.mean():.2f}",
        held,
    )


def chiarella_phases():
    kappa, beta = (
        axis.ravel() for axis in np.meshgrid(np.linspace(-0.1, 0.1, 61), np.linspace(0, 0.5, 61))
    )
    drift = {"kappa": kappa, "beta": beta, "kappa3": 0.222, "gamma": 4.17, "alpha": 0.2}
    closed, general = sl.phase(**drift).phase, sl.models.chiarella.phase(**zoo.US | drift)
    expected = {
        "stable node": [("fixed point", 1)],
        "stable spiral": [("fixed point", 1)],
        "limit cycle": [("cycle", 1)],
        "two wells": [("fixed point", 2)],
        "wells and cycle": [("fixed point", 3), ("cycle", 3)],
    }
    found = zip(general.phase.values, general.attractors.values, strict=True)
    agree = [
        pair in expected.get(name, ()) for name, pair in zip(closed.values, found, strict=True)
    ]
    print(f"Chiarella's phases and their counts agree in {sum(agree)} of {len(agree)} cells.")


if __name__ == "__main__":
    for study in (moments, modes, errors_of_exponents_and_eigenvalues, chiarella_phases):
        study()
        print()
