"""Whether a dated series continues an earlier one, or revises it.

The earlier rows must be the first rows of the later series. A series that is derived from a file
can change in two more ways while the file only grows, and says so in its `attrs`.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

RESCALED = "rescaled"  # true if its level follows its last rows, as in prices of the last month
OBSERVED_UNTIL = "observed_until"  # its source's last day, if later days can change its last value
_ROUNDING = 1e-12


def growth_attrs(series: "pd.Series[float]") -> dict[Hashable, Any]:
    """What a series that is derived from this one inherits."""
    return {key: series.attrs[key] for key in (RESCALED, OBSERVED_UNTIL) if key in series.attrs}


def first_revision(
    old: "pd.Series[float]", new: "pd.Series[float]", attrs: Mapping[Hashable, Any]
) -> pd.Timestamp | None:
    """The first date at which `new` rewrites `old`. Both are sorted, and hold no NaN."""
    if old.empty:
        return None
    if pd.Timestamp(attrs.get(OBSERVED_UNTIL, pd.Timestamp.min)) >= old.index[-1]:
        # The last value was provisional, and its repeats may prove to be a vendor's padding.
        is_settled = old.to_numpy() != old.iloc[-1]
        old = old.iloc[: np.flatnonzero(is_settled).max(initial=0) + 1]
    old, new = old.align(new[new.index <= old.index[-1]])
    was, now = old.to_numpy(), new.to_numpy()
    is_same = was == now
    if attrs.get(RESCALED) and not is_same.all():
        factor = (new / old).median()
        is_same = np.isclose(was * factor, now, rtol=_ROUNDING, atol=0)
    return None if is_same.all() else pd.Timestamp(old.index[is_same.argmin()])
