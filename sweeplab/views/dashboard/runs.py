"""The runs behind one value of a mean, or of another reduction."""

import numpy as np
import xarray as xr

from sweeplab.store.failure import message_of
from sweeplab.store.layout import DONE, FAILED, PENDING
from sweeplab.views.dashboard.clicked_cell import Inspection
from sweeplab.views.drawing import slice_plots
from sweeplab.views.drawing.maps import STATES
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice, State, View, read_slice
from sweeplab.views.reading.wording import count, phrases, selection, shortened, shown

_MOST_QUOTED = 5
_MOST_LISTED = 50
_FEWEST_BINNED = 10


def _in_words(piece: Slice) -> str:
    state = State(piece.state.item())
    return shown(piece.values.item(), piece.kind, 4) if state == State.VALUE else STATES[state][0]


def reduced_fact(cube: xr.Dataset, one: View) -> tuple[str, str]:
    """`one` is a view of a single value."""
    piece = read_slice(cube, one)
    return piece.label, _in_words(piece)


def inspect_runs(cube: xr.Dataset, one: View) -> Inspection:
    """How each run fared, the failed ones first."""
    runs = cube.isel(one.at)
    axes, status = cubes.axes_of(runs), runs["status"].to_numpy()
    within = {dim: how for dim, how in one.reduce.items() if dim not in axes}
    held = [axis for axis in cubes.axes_of(cube) if axis not in axes]
    loaded = cubes.loaded(runs, one.result, "diverged")

    def places(flat: int) -> dict[str, int]:
        return dict(zip(axes, map(int, np.unravel_index(flat, status.shape)), strict=True))

    def name(flat: int) -> str:
        return selection(runs[["status"]].isel(places(flat)), held)

    failed = np.flatnonzero(status == FAILED)
    caveats = [
        f"The run with {name(flat)} failed: "
        + shortened(message_of(runs["failure"].isel(places(flat)).item()), 400)
        for flat in failed[:_MOST_QUOTED]
    ]
    if (more := failed.size - _MOST_QUOTED) > 0:
        caveats.append(f"{count(more, 'more run')} failed. sl.failures(cube) lists them all.")
    states = {"done": DONE, "failed": FAILED, "pending": PENDING}
    counts = {word: np.count_nonzero(status == state) for word, state in states.items()}
    facts = [("runs", phrases(*(f"{n:,} {word}" for word, n in counts.items() if n)))]
    for flat in np.argsort(status != FAILED, axis=None, kind="stable")[:_MOST_LISTED]:
        piece = read_slice(loaded, View(one.result, at=places(flat), reduce=within))
        facts.append((name(flat), phrases(_in_words(piece), "flagged" * piece.flagged.item())))
    if status.size > _MOST_LISTED:
        facts.append(("not listed", count(status.size - _MOST_LISTED, "run")))
    if counts["done"] < _FEWEST_BINNED or len(axes) > 2:
        return Inspection(facts, caveats, [])
    every = read_slice(loaded, View(one.result, axes[0], [*axes, None][1], reduce=within))
    title = ". ".join(["The runs", *every.notes(loaded)[: len(every.view.steps(loaded))]])
    return Inspection(facts, caveats, [slice_plots.histogram(every, title)])
