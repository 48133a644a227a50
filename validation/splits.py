"""How many planted share splits are named, for docs/prices.md.

Run `python -m validation.splits FILE`, where FILE is a CSV of adjusted daily prices with one column
a stock, such as the 20 US stocks that the package skfolio ships. It takes under a minute.
"""

import argparse

import numpy as np
import pandas as pd

import sweeplab as sl

RATIOS = {"3-for-2": 1.5, "2-for-1": 2, "3-for-1": 3, "1-for-10": 0.1}


def named(prices):
    return sl.monthly_prices(prices).attrs.get("possible_splits", {})


def named_shares(stocks, ratio, count):
    """Of monthly and of daily prices. Each split falls on a random day of a random stock."""
    rng, found = np.random.default_rng(0), []
    days = stocks.index[stocks.index.to_period("M") > stocks.index[0].to_period("M")]
    for _ in range(count):
        prices, day = stocks[rng.choice(stocks.columns)], days[rng.integers(days.size)]
        traded = prices.mask(prices.index >= day, prices / ratio)
        month = f"{day:%Y-%m}"
        found.append([month in named(p) for p in (traded.resample("ME").last(), traded)])
    return np.mean(found, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--splits", type=int, default=1000)
    arguments = parser.parse_args()
    stocks = pd.read_csv(arguments.file, index_col=0, parse_dates=True)
    stocks = stocks[stocks.index < stocks.index[-1].replace(day=1)]  # the last month may be partial
    shares = np.array([named_shares(stocks, q, arguments.splits) for q in RATIOS.values()])
    print(f"| Prices | {' | '.join(RATIOS)} |\n|{'---|' * (len(RATIOS) + 1)}")
    for label, row in zip(("Monthly", "Daily"), shares.T, strict=True):
        print(f"| {label} | {' | '.join(f'{share:.0%}' for share in row)} |")
    moves = {name: [*found] for name in stocks if (found := named(stocks[name]))}
    print(f"\nWith none planted, {sum(map(len, moves.values()))} moves are named: {moves}")


if __name__ == "__main__":
    main()
