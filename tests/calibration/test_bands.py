"""The two-step estimator's bands, which allow for the drift having been estimated."""

import numpy as np
import pytest
from numpy.polynomial.legendre import legvander
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import sweeplab as sl
from sweeplab.numerics.calibration import bands
from sweeplab.numerics.calibration.drift import polynomial_basis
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


@pytest.mark.parametrize(("months", "order"), [(90, 2), (129, 6), (250, 15)])
def test_the_error_matches_dense_gaussian_conditioning(market, monkeypatch, months, order):
    kappa = 0.1
    monkeypatch.setattr(bands, "_KAPPAS", np.array([kappa]))
    fit = fit_model(np.log(market(0, months).to_numpy()), Options(drift_order=order, gamma=1e-4))
    fit = fit._replace(observed=fit.observed._replace(demand=fit.series.trend[:-1]), gamma=0.0)
    _, _, _, sigma_n, sigma_v, _ = fit.estimate.parameters
    # Unknowns: δ[0], the two kinds of shock, and then the drift coefficients and β, nearly flat.
    scales = [np.hypot(sigma_n, sigma_v) / np.sqrt(kappa * (2 - kappa))]
    scales += [sigma_n] * (months - 1) + [sigma_v] * (months - 1) + [30.0] * (order + 1)
    unknowns = np.diag(scales)
    gaps, returns = [unknowns[0]], []
    for t in range(months - 1):
        move = unknowns[1 + t] + fit.series.trend[t] * unknowns[-1] - kappa * gaps[t]
        returns.append(
            move + legvander(2 * t / months - 1, order - 1)[0] @ unknowns[-1 - order : -1]
        )
        gaps.append(gaps[t] + move - unknowns[months + t])
    gaps, returns = np.array(gaps), np.array(returns)
    gain = np.linalg.solve(returns @ returns.T, returns @ gaps.T).T
    variance = ((gaps - gain @ returns) ** 2).sum(axis=1)
    bias = gain @ fit.series.returns - (fit.series.prices - fit.values().smoothed)
    found = bands.values_with_drift_error(fit).smoothed_std
    assert_allclose(found, np.sqrt(variance + bias**2), rtol=1e-3)


@pytest.mark.parametrize("lag", [0, 1])
def test_each_drift_slope_feeds_the_trend_as_a_return_would(lag):
    basis, (moves, demands) = polynomial_basis(200, 11), np.zeros((2, 200, 16))
    bands._fill_slopes(basis, 0.3, lag, 0.7, moves, demands)
    slopes = np.diff(basis[1:])
    signals = lfilter([0] * (1 + lag) + [0.3], [1, -0.7], slopes)
    assert_allclose(demands[:-1, :11].T, slopes - 0.7 * signals, atol=1e-15)
