"""The parameters that many public functions take, each described once for all their docstrings."""

from typing import NamedTuple


class Shared(NamedTuple):
    kind: str
    meaning: str
    if_none: str = ""  # what None means, for the functions that accept it


_MODEL = {
    "kappa": Shared(
        "float",
        "κ, the value investors' linear pull towards value, per month. Stock indices have about "
        "0.03. It may be negative if `kappa3` is positive.",
    ),
    "kappa3": Shared(
        "float",
        "κ₃, the cubic pull towards value, per month and squared log price. Zero gives the linear "
        "model, and the paper's cubic fit of US stocks has 0.22.",
    ),
    "beta": Shared(
        "float",
        "β, the trend followers' largest demand, in log price per month. About 0.1 is usual.",
    ),
    "gamma": Shared(
        "float",
        "γ, how steeply the trend followers' demand β tanh(γM) rises with the trend M, in months "
        "per log price. US stocks have about 4.",
        "By default it is estimated.",
    ),
    "alpha": Shared(
        "float",
        "α, the rate at which the trend forgets past returns, per month. The usual 0.2 is a memory "
        "of five months.",
        "None takes the rate with the best Sharpe ratio.",
    ),
    "sigma_n": Shared(
        "float",
        "σ_N, the volatility that noise traders give the log price, per square root of a month. "
        "Stock indices have about 0.04.",
    ),
    "noise_ratio": Shared(
        "float",
        "Σ = σ_N / σ_V, the price's noise over the value's, without units. The paper finds 3.87 "
        "for stock indices.",
        "By default the paper's figure for `asset_class` is assumed.",
    ),
    "lag": Shared(
        "{1, 0}",
        "The months by which the trend lags the returns in the monthly model. 1 is the paper's "
        "printed equation, and with 0 the trend takes in the current month's return.",
        "None is the model in continuous time.",
    ),
}

_SIMULATION = {
    "months": Shared("float", "The length of the run, in months."),
    "dt": Shared(
        "float",
        "The time step of the continuous model, in months, such as 0.01.",
        "By default each cell chooses a step that keeps its bias small.",
    ),
    "scheme": Shared(
        '{"heun", "euler"}',
        "How the continuous model is stepped. Heun's scheme allows a longer step than Euler's.",
    ),
    "seed": Shared(
        "int",
        "Seeds the random numbers, so that a call can be repeated exactly. Another seed shows the "
        "sampling error.",
    ),
}

_DATA = {
    "prices": Shared(
        "pandas.Series",
        "Price levels, not logarithms or returns, indexed by date, as `read_prices` gives them. "
        "Daily prices are reduced to one a month.",
    ),
    "asset_class": Shared(
        '{"index", "commodity", "currency", "bond", "stock", "crypto"}',
        "The kind of asset. It selects the paper's figure for the noise ratio Σ: 3.62 for a "
        "commodity, 5.93 for a currency, 13.94 for a bond, and otherwise 3.87.",
        "None counts as an index.",
    ),
    "drift_order": Shared(
        "int",
        "The order of the polynomial in time that is subtracted from the log price as its drift.",
        "The default is one order a decade.",
    ),
    "relative_to": Shared(
        'pandas.Series, "dividends" or xarray.Dataset',
        "Fit the price divided by this anchor, in the months that they share: a Series of levels "
        "such as a stock's index, the asset's own dividends, or a result of `gordon_fundamental`.",
        "By default the price stands alone.",
    ),
    "dividends": Shared(
        "pandas.Series",
        "The asset's dividends by month, at an annual rate.",
        'Only ``relative_to="dividends"`` needs them, and a case may supply them.',
    ),
    **{
        f"{name}_estimate": Shared(
            "float",
            f"An earlier fit's estimate of {symbol}, so that it is estimated again and not held.",
            "`inputs=` sets it, and you need not.",
        )
        for name, symbol in (("alpha", "α"), ("gamma", "γ"))
    },
}

_RUNNING = {
    "store": Shared(
        "str or path",
        'A folder or an s3:// address for the cube, such as "map.zarr".',
        "Running again computes only what is missing there. With None, results stay in memory.",
    ),
    "workers": Shared(
        "int",
        "The number of processes of a local cluster. With 1, all cells run in this process.",
        "The default is one a core.",
    ),
    "client": Shared(
        "distributed.Client, str or callable",
        "A Dask client, a scheduler's address, or a function that returns a client.",
        "With None, the work runs on this machine.",
    ),
    "overwrite": Shared("bool", "Replace what is already stored there."),
    "progress": Shared("bool", "Show a progress bar, or a line now and then in a log."),
    "seed_argument": Shared(
        "str or False",
        "The argument that takes the analysis's seed, or False if it draws no random numbers.",
        "By default it is the one named `seed`.",
    ),
}

_SELECTION = Shared(
    "",
    'Labels that pick one position along dimensions that are not drawn, such as ``asset="US"``.',
)

SHARED = _MODEL | _SIMULATION | _DATA | _RUNNING | {"**labels": _SELECTION, "**where": _SELECTION}
