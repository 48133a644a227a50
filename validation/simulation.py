"""Check `simulate` against exact laws, `stationary_density`, finer steps and histograms."""

import numpy as np
import pandas as pd
from scipy import integrate, signal

import sweeplab as sl

NAMES = "kappa", "kappa3", "beta", "gamma", "alpha", "sigma_n", "noise_ratio"
REGIMES = {
    "US, Table 5": (-0.002, 0.222, 0.099, 4.17, 0.2, 0.042, 3.8),
    "Limit cycle": (0.05, 0, 0.35, 4.17, 0.2, 0.042, 3.8),
    "Sharp saturation": (0.015, 0, 0.05, 36.7, 0.2, 0.042, 3.8),
    "NATGAS, Table 5": (-0.093, 2.09, 0.252, 2.32, 0.2, 0.142, 2.96),
    "Stiff cubic": (0.05, 80, 0.099, 4.17, 0.2, 0.042, 3.8),
}
WITHOUT_TREND = (0.051, 0), (0.3, 0), (9, 0), (0, 1.3), (-0.055, 1.3), (0.05, 80), (-2, 80)


def boltzmann_spread(kappa: float, kappa3: float, noise: float) -> float:
    x = np.linspace(0, 2, 200_001)
    energy = (kappa * x**2 + kappa3 * x**4 / 2) / noise**2
    weight = np.exp(energy.min() - energy)
    return np.sqrt(integrate.simpson(x**2 * weight) / integrate.simpson(weight))


def boltzmann() -> list[dict]:
    kappa, kappa3 = np.array(WITHOUT_TREND).T
    common = {"beta": 0, "gamma": 4.17, "alpha": 0.2, "sigma_n": 0.042, "noise_ratio": 3.8}
    runs = sl.simulate(kappa=kappa, kappa3=kappa3, months=1e6, **common)
    rows = []
    for cell, (k, k3) in enumerate(WITHOUT_TREND):
        run, exact = runs.isel(cell=cell), boltzmann_spread(k, k3, 0.042 * np.hypot(1, 1 / 3.8))
        rows.append(
            {
                "κ": k,
                "κ₃": k3,
                "Step": f"1/{1 / run.time_step:.0f}",
                "Exact spread": f"{exact:.5f}",
                "Error": f"{run.mispricing_std / exact - 1:+.2%}",
                "Stated sampling error": f"{run.mispricing_std_se / exact:.2%}",
            }
        )
    return rows


def step_bias() -> list[dict]:
    rows = []
    for name, values in REGIMES.items():
        cells = dict(zip(NAMES, values, strict=True)) | {"seed": np.arange(16), "months": 5e4}
        default, fine = sl.simulate(**cells), sl.simulate(**cells, dt=1 / 128)
        euler = sl.simulate(**cells, dt=1 / 128, scheme="euler")
        row = {"Cell": name, "Default step": f"1/{1 / default.time_step[0]:.0f}"}
        for label, run in (("Default", default), ("Euler at 1/128", euler)):
            bias = 100 * ((run.mispricing_std / fine.mispricing_std).values ** 2 - 1)
            row[label] = f"{bias.mean():+.3f}% ± {bias.std(ddof=1) / 4:.3f}"
        rows.append(row)
    return rows


def map_dips() -> list[dict]:
    rows = []
    for asset in ("US", "UK", "AU", "WHEAT", "CORN"):
        cell = {name: sl.published("table5")[asset][name] for name in NAMES} | {"lag": 1}
        dips = sl.simulate(**cell, months=1e6, seed=np.arange(16)).dip.values
        width = float(sl.simulate(**cell).mispricing_std) / 12
        counts = np.zeros(64)
        for seed in range(100, 130):
            path = sl.trajectory(**cell, months=2e6, seed=seed).mispricing.values[1000:]
            counts += np.bincount((abs(path) / width).astype(int), minlength=64)
        rows.append(
            {
                "Table 5, lag 1": asset,
                "Histogram": f"{1 - counts[0] / counts.max():.3f}",
                "`dip`": f"{dips.mean():.3f} ± {dips.std(ddof=1):.3f}",
            }
        )
    return rows


def cycling_cells() -> dict[str, np.ndarray]:
    """The atlas's corner where wells lie inside a cycle, and random cells with βγ above one."""
    kappa, beta = np.meshgrid(np.linspace(-0.155, -0.035, 9), np.linspace(0.3625, 0.4875, 6))
    corner = [
        (k, 0.222, b, 4.17, 0.2, 0.042, 3.87) for k, b in zip(kappa.flat, beta.flat, strict=True)
    ]
    random = np.random.default_rng(2024)
    lows, highs = np.log([[0.15, 1, 3, 0.08, 0.035, 1], [2, 3, 12, 0.6, 0.08, 10]])
    kappa3, gain, gamma, *others = np.exp(random.uniform(lows, highs, (200, 6))).T
    drawn = random.uniform(-0.15, 0.08, 200), kappa3, gain / gamma, gamma, *others
    return dict(zip(NAMES, np.hstack([np.transpose(corner), drawn]), strict=True))


def faintest_peak(density: np.ndarray, modes: float) -> float:
    """How far it stands out, as a share of the highest. Zero if the bins do not even show it."""
    prominences = signal.find_peaks(density / density.max(), prominence=0)[1]["prominences"]
    return prominences.min() if len(prominences) >= modes else 0.0


def mode_counts() -> list[dict]:
    cells = cycling_cells()
    exact = sl.stationary_density(**cells)
    seeds = range(8)
    runs = [sl.simulate(**cells, seed=8 * np.arange(exact.sizes["cell"]) + s) for s in seeds]
    modes, doubt, dip = (
        np.array([run[name] for run in runs]) for name in ("modes", "modes_uncertain", "dip")
    )
    faintest = np.array([*map(faintest_peak, exact.density.values, exact.modes.values)])
    count, exact_dip = exact.modes.values, exact.dip.values
    kinds = {
        "One mode": count == 1,
        "Two, dip under 5%": (count == 2) & (exact_dip < 0.05),
        "Two, deeper dip": (count == 2) & (exact_dip >= 0.05),
        "More, the faintest under 0.5%": (count > 2) & (faintest < 0.005),
        "More, the faintest 0.5–4%": (count > 2) & (faintest >= 0.005) & (faintest < 0.04),
        "More, the faintest over 4%": (count > 2) & (faintest >= 0.04),
    }
    rows = []
    for name, chosen in kinds.items():
        is_right, is_flagged = (modes == count)[:, chosen], doubt[:, chosen]
        errors = (dip - exact_dip)[:, chosen]
        rows.append(
            {
                "Exact density": name,
                "Runs": is_right.size,
                "Right": (is_right & ~is_flagged).sum(),
                "Right, flagged": (is_right & is_flagged).sum(),
                "Wrong, flagged": (~is_right & is_flagged).sum(),
                "Wrong, no flag": (~is_right & ~is_flagged).sum(),
                "Error of `dip`": f"{errors.mean():+.3f} ± {errors.std():.3f}",
            }
        )
    return rows


def markdown(rows: list[dict]) -> str:
    table = pd.DataFrame(rows).astype(str)
    lines = [table.columns, ["---"] * table.shape[1], *table.values]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    for study in (boltzmann, step_bias, map_dips, mode_counts):
        print(markdown(study()), end="\n\n", flush=True)
