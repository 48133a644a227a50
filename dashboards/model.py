"""Move the model's parameters, and watch its phase plane, a path and its density. Needs no cube.

panel serve dashboards/model.py --address 127.0.0.1 --show
"""

import panel as pn

import sweeplab as sl
from sweeplab import views

RANGES = {  # label, least, first, greatest
    "kappa": ("κ, pull towards value", -0.1, 0.02, 0.1),
    "kappa3": ("κ₃, cubic pull", 0.0, 0.22, 2.0),
    "beta": ("β, trend followers' demand", 0.0, 0.3, 0.5),
    "gamma": ("γ, their steepness", 0.5, 4.17, 10.0),
    "alpha": ("α, rate of forgetting", 0.05, 0.2, 0.5),
    "sigma_n": ("σN, noise", 0.01, 0.042, 0.1),
    "noise_ratio": ("Σ = σN / σV", 1.0, 3.87, 10.0),
}


def plots(sigma_n, noise_ratio, **drift):
    noisy = {**drift, "sigma_n": sigma_n, "noise_ratio": noise_ratio}
    path, law = sl.trajectory(**noisy), sl.simulate(**noisy)
    layout = views.phase_portrait(**drift) + views.density_plot(law) + views.path_plot(path)
    return pn.pane.HoloViews(layout.cols(2).opts(shared_axes=False), linked_axes=False)


sliders = {
    name: pn.widgets.FloatSlider(
        label=label, start=low, value=first, end=high, step=0.001, format="0.000", width=220
    )
    for name, (label, low, first, high) in RANGES.items()
}
released = {name: slider.param.value_throttled for name, slider in sliders.items()}
pn.Row(pn.Column(*sliders.values()), pn.bind(plots, **released)).servable("The Chiarella model")
