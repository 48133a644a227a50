"""Grid entries that are more than a value or a list."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sweeplab.errors import InputError, some, unknown_name


@dataclass(frozen=True)
class Fixed:
    """A value that every cell receives whole."""

    value: Any


def fixed(value: Any) -> Fixed:
    """Pass a list, an array or a mapping to every cell whole, instead of sweeping it.

    Parameters
    ----------
    value : object
        What every cell receives. Without `fixed`, a list or an array in a grid is an axis.

    Returns
    -------
    object
        An entry for the grid of `sweep`.

    Examples
    --------
    >>> def total(weights, scale):
    ...     return {"total": scale * sum(weights)}
    >>> sl.sweep(total, {"weights": sl.fixed([1, 2, 3]), "scale": [1, 10]}, workers=1).total.values
    array([ 6., 60.])
    """
    return Fixed(value)


class FailedCase(dict[str, Any]):
    """A case that could not be prepared. It keeps the fields that are known, and the reason."""

    def __init__(self, fields: Mapping[str, Any], reason: str) -> None:
        super().__init__(fields)
        self.reason = reason

    def __missing__(self, field: str) -> Any:
        raise InputError(self.reason)


class Cases(Mapping[Any, Mapping[str, Any]]):
    """One axis of labelled cases, each of which sets several arguments.

    Use it where arguments belong together, as an asset's prices and its class do, so that a sweep
    does not run every combination of them. It reads like a dict from labels to arguments.

    Parameters
    ----------
    cases : dict or pandas.DataFrame
        Maps each label to a dict of arguments. A DataFrame has one row a case.
    optional : list of str
        Fields that go only to analyses that take them. Any other unknown field is refused.

    Examples
    --------
    >>> markets = {"calm": {"beta": 0.1, "gamma": 2}, "wild": {"beta": 1, "gamma": 4}}
    >>> grid = {"market": sl.Cases(markets), "kappa": 0.1, "alpha": 0.2}
    >>> sl.sweep(sl.phase, grid, workers=1).phase.sel(market="wild").item()
    'limit cycle'
    """

    def __init__(
        self, cases: Mapping[Any, Mapping[str, Any]] | pd.DataFrame, *, optional: Iterable[str] = ()
    ) -> None:
        self.optional = frozenset([optional] if isinstance(optional, str) else optional)
        if isinstance(cases, Cases):
            self.optional |= cases.optional
        if isinstance(cases, pd.DataFrame):
            for kind, names in (("case label", cases.index), ("column", cases.columns)):
                if names.has_duplicates:
                    raise InputError(f"The {kind} {names[names.duplicated()][0]!r} is repeated.")
            cases = cases.rename(columns=str).to_dict("index")  # type: ignore[assignment]
        self._cases: dict[Any, dict[str, Any]] = {}
        for label, fields in cases.items():
            if not isinstance(fields, Mapping):
                raise InputError(
                    f"Case {label!r} must be a dict of arguments, such as {{'prices': series}}, "
                    f"not a {type(fields).__name__}. To pass a mapping whole, wrap it in fixed()."
                )
            self._cases[label] = fields if isinstance(fields, FailedCase) else dict(fields)

    def __getitem__(self, label: Hashable) -> Mapping[str, Any]:
        return self._cases[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._cases)

    def __len__(self) -> int:
        return len(self._cases)

    def __repr__(self) -> str:
        failed = f"; see .failures for {some(self.failures)}" if self.failures else ""
        return f"<{len(self)} cases ({some(self, 8)}) with fields {', '.join(self.fields)}{failed}>"

    @property
    def failures(self) -> dict[Any, str]:
        """The reason for each case that could not be prepared. In a sweep its cells fail."""
        return {label: c.reason for label, c in self._cases.items() if isinstance(c, FailedCase)}

    @property
    def fields(self) -> list[str]:
        """Every field that some case sets."""
        return list(dict.fromkeys(name for case in self._cases.values() for name in case))

    def select(self, labels: Iterable[Hashable]) -> "Cases":
        """Keep only the cases with these labels.

        Parameters
        ----------
        labels : list
            The labels, in the order wanted, such as ``["US", "CRUDE"]``.

        Returns
        -------
        Cases
            A new axis. This one is left as it is.
        """
        chosen = [labels] if isinstance(labels, str) else list(labels)
        for label in chosen:
            if label not in self:
                raise unknown_name("case", label, self)
        return Cases({label: self[label] for label in chosen}, optional=self.optional)
