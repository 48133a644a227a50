"""What an analysis says of each of its results."""

from typing import NamedTuple


class Result(NamedTuple):
    """The labels of one result, for the `analysis` decorator.

    Parameters
    ----------
    long_name : str
        What the result is, in a few words. Plots and docstrings show it.
    units : str
        Such as "months". A pure number has "1", and text or a date has "".
    dims : tuple of str
        The dimensions of an array. A result that is named after its own dimension labels it.
    coordinate : bool
        Whether it travels with the other results, as the positions of a histogram's bins do.

    Examples
    --------
    >>> sl.Result("Log price", "log dollars", ("time",)).attrs
    {'long_name': 'Log price', 'units': 'log dollars'}
    """

    long_name: str
    units: str = "1"
    dims: tuple[str, ...] = ()
    coordinate: bool = False

    @property
    def attrs(self) -> dict[str, str]:
        """The attributes of the result in a Dataset."""
        # xarray keeps the units of dates to itself, so those results state none.
        return {"long_name": self.long_name} | ({"units": self.units} if self.units else {})
