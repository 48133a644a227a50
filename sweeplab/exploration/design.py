"""`design`: points that fill a space of parameters evenly, as cases for a grid."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.requirements import check_one_seed, require_choice, require_count
from sweeplab.engine.entries import defaults_of
from sweeplab.errors import InputError, unknown_name
from sweeplab.exploration.factors import factor_table, read_factors
from sweeplab.numerics.arrays import Bools, Floats

MOST_SAMPLES = 10**7
MOST_VALUES = 10**8
_RAREST = 1000  # a constraint must hold at one point in so many
_FIRST_TRIAL = 2**14
_MOST_AT_ONCE = 2**22  # values


def design(
    bounds: Mapping[str, Any],
    samples: int = 1024,
    method: str = "sobol",
    where: str | Callable[..., Any] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Spread points over many parameters at once, where a full grid would be too large.

    Parameters
    ----------
    bounds : dict
        How each parameter varies, as in `sensitivity`: a range `(low, high)`, whole numbers, a
        list of choices or a `scipy.stats` distribution.
    samples : int
        Rows. Sobol' points are most even at a power of two.
    method : {"sobol", "latin"}
        Scrambled Sobol' points, or a Latin hypercube. A larger Sobol' design starts with the rows
        of a smaller one, so a stored sweep computes only the new ones.
    where : str or callable, optional
        A constraint, as in `"kappa < beta"` or `lambda kappa, beta: kappa < beta`. Points are
        drawn until `samples` of them meet it.
    seed : int
        Sets the points.

    Returns
    -------
    pandas.DataFrame
        A row a case and a column a parameter, to be used as an axis of a grid.

    Examples
    --------
    >>> cases = design({"a": (0, 1), "b": (0, 1), "n": range(1, 5)}, 64, where="a < b")
    >>> len(cases), bool((cases.a < cases.b).all())
    (64, True)
    """
    factors = read_factors(bounds)
    require_count("samples", samples, 1, min(MOST_SAMPLES, MOST_VALUES // len(factors)))
    require_choice("method", method, ("sobol", "latin"))
    check_one_seed(seed)
    parts, kept, drawn = [], 0, 0
    batches = _batches(method, len(factors), int(samples), int(seed))
    while kept < samples:
        table = factor_table(factors, next(batches))
        parts.append(table if where is None else table[_meets(where, table)])
        kept, drawn = kept + len(parts[-1]), drawn + len(table)
        if kept < samples and drawn >= _FIRST_TRIAL and kept * _RAREST < drawn:
            raise InputError(
                f"The constraint holds at {kept:,} of {drawn:,} points, and must hold at one in "
                f"{_RAREST:,}. Narrow the bounds to where it does, or check its direction."
            )
    return pd.concat(parts, ignore_index=True).head(int(samples))


def _batches(method: str, width: int, samples: int, seed: int) -> Iterator[Floats]:
    from scipy.stats import qmc

    rng = np.random.default_rng(seed)
    if method == "latin":
        hypercubes = qmc.LatinHypercube(width, rng=rng)
        while True:
            yield hypercubes.random(samples)
    sequence = qmc.Sobol(width, rng=rng, bits=40)
    yield sequence.random(1 << (samples - 1).bit_length())
    while True:
        yield sequence.random(min(sequence.num_generated, _MOST_AT_ONCE // width))


def _meets(where: object, table: pd.DataFrame) -> Bools:
    if isinstance(where, str):
        try:
            answers = np.asarray(table.eval(where, local_dict={}, global_dict={}))
        except Exception as error:
            raise InputError(
                f"The constraint {where!r} cannot be read: {error}. Write it in the parameters "
                f'{", ".join(table.columns)}, as in "a < 2 * b and c > 0".'
            ) from None
    elif callable(where):
        names = list(defaults_of(where))
        for name, default in defaults_of(where).items():
            if name not in table and default is inspect.Parameter.empty:
                raise unknown_name("parameter in the constraint", name, table.columns)
        used = table[[name for name in names if name in table] or table.columns]
        rows: Any = used.to_dict("records")
        answers = np.array([where(**row) for row in rows])
    else:
        raise InputError(f'where must be text such as "a < b", or a function, not {where!r}.')
    if answers.dtype != bool or answers.shape != (len(table),):
        raise InputError('The constraint must be true or false at each point, as "a < b" is.')
    return answers
