"""What can go wrong. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class SweeplabError(Exception):
    """The base of every error that sweeplab raises. The command line prints only its message."""


class InputError(SweeplabError, ValueError):
    """An argument, a file or a study cannot be used as given. It is also a `ValueError`."""


class StoreError(SweeplabError):
    """A cube cannot be read or written."""


class MismatchError(StoreError):
    """A cube holds results of other code, arguments or data."""


class ClusterError(SweeplabError):
    """The Dask cluster cannot run this sweep."""


class SweepError(SweeplabError):
    """The analysis fails in the same way all over the grid."""


def some(names: Iterable[object], most: int = 5) -> str:
    """List a few names, and count the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """Return the error for a name that is not among `known`, with the nearest one suggested."""
    choices = {str(choice).lower(): str(choice) for choice in known}
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {choices[nearest[0]]!r}?" if nearest else ""
    listed = some(choices.values(), 40)
    return InputError(f"Unknown {kind} {name!r}.{hint} The choices are: {listed or 'none'}.")
