"""Whether a cube's results mean what a subject takes them to mean."""

import functools

import xarray as xr

import sweeplab
from sweeplab.contract.functions import spec_of
from sweeplab.views.reading import cubes


def declares(cube: xr.Dataset, *names: str) -> bool:
    """Whether it holds these results, as one of sweeplab's analyses declares them.

    A user's function may call anything `fundamental`. A wrapper passes on the labels too.
    """
    if not cubes.has(cube, *names):
        return False
    if str(cube.attrs.get("analysis", "sweeplab.")).startswith("sweeplab."):
        return True
    labels = {name: cube.variables[name].attrs.get("long_name", name) for name in names}
    results = {(name, label) for name, label in labels.items() if name in cube.data_vars}
    # The first test spares a plain function's cube the import of every analysis.
    return all(name != label and (name, label) in _declared() for name, label in results)


@functools.cache
def _declared() -> set[tuple[str, str]]:
    specs = (spec_of(getattr(sweeplab, name)) for name in dir(sweeplab))
    return {(name, result.long_name) for spec in specs for name, result in spec.results.items()}
