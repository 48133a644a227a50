"""The two-step estimator's bands, which allow for the drift having been estimated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sweeplab as sl
from sweeplab.numerics.calibration import bands
from sweeplab.numerics.calibration.fit import Options, fit_model


@pytest.mark.parametrize("years", [25, 70, 150])
def test_the_band_holds_the_last_mispricing(as_prices, years):
    rng = np.random.default_rng(years)
    price, value, trend, last = np.zeros((4, 60))
    history = []
    for _ in range(12 * years + 600):  # the paper's linear US row
        change = 0.027 * (value - price) + 0.076 * np.tanh(4.168 * trend) + rng.normal(0, 0.043, 60)
        trend, last = 0.8 * trend + 0.2 * last, change
        price, value = price + change, value + rng.normal(0, 0.011, 60)
        history.append(price)
    fits = [sl.calibrate(as_prices(p), method="likelihood") for p in np.array(history)[600:].T]
    miss = np.array([fit.mispricing_filtered[-1] for fit in fits]) - (price - value)
    deviation = np.array([fit.value_filtered_std[-1] for fit in fits])
    assert np.mean(abs(miss) <= 1.96 * deviation) >= 0.85
    assert np.median(deviation) < 2 * miss.std()


def test_the_error_matches_dense_gaussian_conditioning(market, monkeypatch):
    kappa, months = 0.1, 90
    monkeypatch.setattr(bands, "_KAPPAS", np.array([kappa]))
    fit = fit_model(np.log(market(0, months).to_numpy()), Options(drift_order=2, gamma=1e-4))
    fit = fit._replace(observed=fit.observed._replace(demand=fit.series.trend[:-1]), gamma=0.0)
    _, _, _, sigma_n, sigma_v, _ = fit.estimate.parameters
    # Unknowns: δ[0], the two kinds of shock, and then two drift coefficients and β, nearly flat.
    scales = [np.hypot(sigma_n, sigma_v) / np.sqrt(kappa * (2 - kappa))]
    scales += [sigma_n] * (months - 1) + [sigma_v] * (months - 1) + [30.0] * 3
    unknowns = np.diag(scales)
    gaps, returns = [unknowns[0]], []
    for t in range(months - 1):
        move = unknowns[1 + t] + fit.series.trend[t] * unknowns[-1] - kappa * gaps[t]
        returns.append(move + unknowns[-3] + t / months * unknowns[-2])
        gaps.append(gaps[t] + move - unknowns[months + t])
    gaps, returns = np.array(gaps), np.array(returns)
    gain = np.linalg.solve(returns @ returns.T, returns @ gaps.T).T
    variance = ((gaps - gain @ returns) ** 2).sum(axis=1)
    bias = gain @ fit.series.returns - (fit.series.prices - fit.values().smoothed)
    found = bands.values_with_drift_error(fit).smoothed_std
    assert_allclose(found, np.sqrt(variance + bias**2), rtol=1e-3)
