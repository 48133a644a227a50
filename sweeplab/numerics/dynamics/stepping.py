"""The kernels that step a tile of cells through time, for any model's program."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats, Indices, Seeds
from sweeplab.numerics.compile.elementary import to_bits
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, any_lane, load, store, where
from sweeplab.numerics.compile.program import Program, run, run_shared, size_of
from sweeplab.numerics.dynamics.schedule import TILE
from sweeplab.numerics.random.brownian import Brownian, deal, draw_chunk

_VECTORS = TILE // WIDTH

# The leading rows of a program that fills histograms: a weight's word, and then these for each
# histogram. A sample lies at `position` = (value − origin) · scale, and the bins run from 0 to
# `top`. Until `spare` is used up, a sample beyond them is left out. Then they are doubled, and
# `spare` goes back to `allowance`. So a heavy tail does not cost the centre its resolution.
HISTOGRAM_ROWS = "position", "top", "origin", "scale", "spare", "allowance"
_POSITION, _TOP, _ORIGIN, _SCALE, _SPARE, _ALLOWANCE = np.arange(1, 7)
_EACH = len(HISTOGRAM_ROWS)

# Scattering samples into bins cannot use lanes, so each is made one integer addition. A weighted
# sample adds the bits of its `weight_word`: 16 of them count, and the 36 below sum 1 + the weight.
_COUNT, _UNIT, _FRACTION = 2**36, 2**19, 2**52
MOST_SAMPLES = 2**15  # in one call of `advance`, before a bin would overflow
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits


def weight_word(weight: Any) -> Any:
    return weight * _UNIT + float(_FRACTION + _COUNT + _UNIT)


class Histograms(NamedTuple):
    """Where samples are counted."""

    tallies: Floats  # [batch, histogram, bin, lane]; the sums of a weight follow as a second one
    packed: NDArray[Any]  # [histogram, bin · TILE + lane], not yet tallied; twice the bins
    places: Seeds  # scratch: bin · TILE as [histogram, lane]
    cells: int  # the lanes that count


@inlined
def _locate(rows: Floats, lanes: int, count: int, into: Histograms) -> bool:
    """Prepare each sample's place, and say if any lies beyond the bins."""
    bins = into.packed.shape[1] // (2 * TILE)
    is_any_beyond = False
    for v in range(lanes // WIDTH):
        for histogram in range(count):
            position = load(rows, (_EACH * histogram + _POSITION) * _VECTORS + v)
            top = load(rows, (_EACH * histogram + _TOP) * _VECTORS + v)
            is_beyond = (position < 0.0) | (position > top)
            is_any_beyond |= any_lane(is_beyond)
            rounded = where(is_beyond, bins + _ROUNDER, position - 0.5 + _ROUNDER)
            index = to_bits(rounded) & np.uint64(2 * bins - 1)  # which keeps even NaN in the array
            store(into.places, histogram * _VECTORS + v, index * np.uint64(TILE))
    return is_any_beyond


@inlined
def _is_weighted(into: Histograms) -> bool:
    return isinstance(into.packed.flat[0], np.uint64)  # settled when the kernel is compiled


@inlined
def _scatter(rows: Floats, count: int, into: Histograms) -> None:
    for histogram in range(count):
        for lane in range(np.uint64(into.cells)):
            word = to_bits(rows[0, lane]) if _is_weighted(into) else np.uint64(1)
            into.packed[histogram, into.places[histogram, lane] + lane] += word


@inlined
def _merge_pairs(bins: NDArray[Any], top: int, downwards: bool) -> None:
    """Put each two bins in one, in the lower half of the range or else in the upper."""
    for old in range(1, top):
        source, target = (old, old // 2) if downwards else (top - 1 - old, top - 1 - old // 2)
        bins[target] += bins[source]
        bins[source] = 0


@lane_kernel
def _widen(rows: Floats, into: Histograms) -> None:
    """Leave out each sample that is beyond its bins, or double them until they hold it."""
    count = len(into.packed)
    for histogram in range(count):
        own = rows[_EACH * histogram :]
        for lane in range(TILE):
            position, top = own[_POSITION, lane], own[_TOP, lane]
            if not (position < 0 or position > top):
                continue
            if lane >= into.cells or abs(position) > 1e300:
                own[_SCALE, lane] = np.nan  # so that it is never beyond again
                continue
            own[_SPARE, lane] -= 1
            while own[_SPARE, lane] < 0 and not 0 <= position < top:
                is_above = position > 0
                if not is_above:
                    own[_ORIGIN, lane] -= top / own[_SCALE, lane]
                position = (position if is_above else position + top) / 2
                own[_SCALE, lane] /= 2
                _merge_pairs(into.packed[histogram, lane::TILE], int(top), is_above)
                for batch in range(len(into.tallies)):
                    for kind in range(histogram, into.tallies.shape[1], count):
                        _merge_pairs(into.tallies[batch, kind, :, lane], int(top), is_above)
            if own[_SPARE, lane] < 0:
                own[_SPARE, lane] = own[_ALLOWANCE, lane]
                into.places[histogram, lane] = int(position) * TILE


@lane_kernel
def coarsen(tallies: Floats, doublings: Indices) -> None:
    """Double bins that start at zero, as often as `doublings[batch, lane]` says."""
    for batch, lane in np.ndindex(doublings.shape):
        for _ in range(doublings[batch, lane]):
            for kind in range(tallies.shape[1]):
                _merge_pairs(tallies[batch, kind, :, lane], tallies.shape[2], True)


@lane_kernel
def tally(into: Histograms, batch: int) -> None:
    """Move the packed counts into one batch's tallies."""
    for histogram in range(len(into.packed)):
        for index in range(into.tallies.shape[2]):
            for lane in range(into.cells):
                word = np.int64(into.packed[histogram, index * TILE + lane])
                if _is_weighted(into):
                    word, rest = word % _FRACTION // _COUNT, word % _COUNT
                    into.tallies[batch, 1, index, lane] += (rest - word * _UNIT) / _UNIT
                into.tallies[batch, histogram, index, lane] += word
                into.packed[histogram, index * TILE + lane] = 0


@inlined
def _take_steps(program: Program, rows: Floats, noise: Brownian, first: int, stop: int) -> None:
    """Take a range of the chunk's steps, and gather nothing."""
    width, motions = size_of(program, "width"), size_of(program, "inputs")
    if noise.paths == 1:  # dealing one draw out to the lanes would cost a fifth of a small step
        for step in range(first, stop):
            for v in range(noise.lanes // width):
                run_shared(program, "step", rows, v, noise.draws, step)
        return
    for step in range(first, stop):
        column, spacing = deal(noise, step, motions, width)
        for v in range(noise.lanes // width):
            run(program, "step", rows, v, noise.draws, column + v * spacing)


@lane_kernel
def advance(
    program: Program,
    rows: Floats,
    noise: Brownian,
    steps: tuple[int, int],
    stride: int,
    into: Histograms,
) -> None:
    """Take a range of steps. If any cells count, the first and each at a stride is a "sample"."""
    width, motions = size_of(program, "width"), size_of(program, "inputs")
    chunk = 1 << noise.chunk_bits
    start, stop = steps
    count = 1 if _is_weighted(into) else len(into.packed)
    next_sample = start if into.cells else stop
    for origin in range(start & -chunk, stop, chunk):
        draw_chunk(noise, origin)
        step, end = max(origin, start), min(origin + chunk, stop)
        while step < end:
            if step != next_sample:
                until = min(next_sample, end)
                _take_steps(program, rows, noise, step - origin, until - origin)
                step = until
                continue
            column, spacing = deal(noise, step - origin, motions, width)
            step += 1
            next_sample += stride
            for v in range(noise.lanes // width):
                run(program, "sample", rows, v, noise.draws, column + v * spacing)
            if _locate(rows, noise.lanes, count, into):
                _widen(rows, into)
            _scatter(rows, count, into)


@lane_kernel
def record(
    program: Program, rows: Floats, noise: Brownian, start: int, stride: int, path: Floats
) -> None:
    """Fill `path[sample, row, cell]` from the leading rows, which the stage "look" sets.

    The states are left at the last sample.
    """
    width, motions = size_of(program, "width"), size_of(program, "inputs")
    chunk = 1 << noise.chunk_bits
    stop = start + (len(path) - 1) * stride + 1
    sample = 0
    for origin in range(start & -chunk, stop, chunk):
        draw_chunk(noise, origin)
        for step in range(max(origin, start), min(origin + chunk, stop)):
            column, spacing = deal(noise, step - origin, motions, width)
            if step == start + sample * stride:
                for v in range(noise.lanes // width):
                    run(program, "look", rows, v, noise.draws, column + v * spacing)
                for row in range(path.shape[1]):
                    for lane in range(path.shape[2]):
                        path[sample, row, lane] = rows[row, lane]
                sample += 1
            for v in range(noise.lanes // width if step + 1 < stop else 0):
                run(program, "step", rows, v, noise.draws, column + v * spacing)
