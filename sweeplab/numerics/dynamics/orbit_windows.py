"""Follow noiseless orbits for one window of steps, and see whether each repeats.

An orbit is marked by its events: each step of a map, or each local maximum of a flow's series. They
are held as [series, (height, time), event, lane], and a third row holds the turn in doubt.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats, Indices
from sweeplab.numerics.compile.jit import inlined, kernel, lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, any_lane, load
from sweeplab.numerics.compile.program import Program, run, size_of
from sweeplab.numerics.dynamics.orbit_steps import SERIES_ROWS

EVENTS = 128  # the last so many of each series are kept
_WRAP = EVENTS - 1
ORBIT_POINTS = 64
BLOCKS = 16  # of a window, whose scatter measures the exponent's error
_NOW, _LOW, _HIGH, _RATE, _BEFORE, _RATE_BEFORE, _EXTENT = range(len(SERIES_ROWS))
_EACH = len(SERIES_ROWS)
_RESCALE_EVERY = 16
_MAP_TOLERANCE, _FLOW_TOLERANCE = 1e-7, 1e-3  # of a repeat, over the series' range
_SMALLEST_TURN = 2e-3  # of the range
_MOST_TURNS = 16  # of one series, in a period of the whole


@lane_kernel
def _note_turns(rows: Floats, series: int, events: Floats, counts: Indices) -> None:
    """Find where the cubic through both ends of the step turns."""
    own, ends = rows[_EACH * series :], rows[_EACH * len(events) :]
    for lane in range(rows.shape[1]):
        is_top = own[_RATE_BEFORE, lane] > 0
        if is_top != (own[_RATE, lane] > 0) and ends[1, lane] > 0:
            h, start = ends[1, lane], own[_BEFORE, lane]
            first, last, rise = (
                h * own[_RATE_BEFORE, lane],
                h * own[_RATE, lane],
                own[_NOW, lane] - start,
            )
            second, third = 3 * rise - 2 * first - last, first + last - 2 * rise
            root = math.sqrt(max(second * second - 3 * third * first, 0.0))
            t = first / ((root if is_top else -root) - second)
            t = t if 0 <= t <= 1 else first / (first - last)
            height = start + t * (first + t * (second + t * third))
            own[_LOW, lane], own[_HIGH, lane] = (
                min(own[_LOW, lane], height),
                max(own[_HIGH, lane], height),
            )
            # A stiff flow jitters, so a turn counts only once the series has come back from it.
            turn, time = events[series, 2, :, lane], ends[0, lane] - (1 - t) * h
            least = _SMALLEST_TURN * max(own[_EXTENT, lane], own[_HIGH, lane] - own[_LOW, lane])
            onward = (height - turn[0]) * turn[2]  # the height, the time, and +1 if rising
            if onward < -least and turn[2] > 0:
                slot = counts[lane, series] % EVENTS
                events[series, 0, slot, lane], events[series, 1, slot, lane] = turn[0], turn[1]
                counts[lane, series] += 1
            if onward > 0 or onward < -least:
                turn[0], turn[1], turn[2] = height, time, turn[2] if onward > 0 else -turn[2]


@inlined
def _walk(
    program: Program,
    rows: Floats,
    lanes: int,
    steps: int,
    at_once: int,
    is_flow: bool,
    events: Floats,
    counts: Indices,
) -> None:
    vectors = -(-lanes // size_of(program, "width"))
    for _ in range(steps // _RESCALE_EVERY):
        for _ in range(_RESCALE_EVERY // at_once):
            for v in range(vectors):
                run(program, "steps", rows, v, rows, 0)
            for series in range(len(events) if is_flow else 0):
                each, is_any = size_of(program, "lanes") // WIDTH, False
                for v in range(each):
                    before = load(rows, (_EACH * series + _RATE_BEFORE) * each + v)
                    now = load(rows, (_EACH * series + _RATE) * each + v)
                    is_any |= any_lane((before > 0.0) ^ (now > 0.0))
                if is_any:
                    _note_turns(rows, series, events, counts)
        for v in range(vectors):
            run(program, "rescale", rows, v, rows, 0)


@lane_kernel
def follow(
    program: Program,
    tiles: Floats,
    orbits: int,
    steps: int,
    at_once: int,
    is_flow: bool,
    growth_row: int,
    room: tuple[Floats, Indices],
    out: tuple[Floats, Floats, Floats],
) -> None:
    """Fill `out` with each orbit's growth and time after each block, its period and its points."""
    (events, counts), (progress, periods, points) = room, out
    size, series = size_of(program, "lanes"), len(events)
    for tile in range(len(tiles)):
        rows, first = tiles[tile], tile * size
        lanes = min(size, orbits - first)
        counts[:], events[:, 2, 0], events[:, 2, 2] = 0, np.inf, -1.0
        for block in range(BLOCKS):
            _walk(program, rows, lanes, steps // BLOCKS, at_once, is_flow, events, counts)
            for lane in range(lanes):
                progress[first + lane, 0, block] = rows[growth_row, lane]
                progress[first + lane, 1, block] = rows[_EACH * series, lane]
        for event in range(0 if is_flow else EVENTS):
            for v in range(-(-lanes // size_of(program, "width"))):
                run(program, "look", rows, v, rows, 0)
                if event % _RESCALE_EVERY == _RESCALE_EVERY - 1:
                    run(program, "rescale", rows, v, rows, 0)
            for own in range(series):
                for lane in range(lanes):
                    events[own, 0, event, lane] = rows[_EACH * own + _NOW, lane]
        if not is_flow:
            counts[:] = EVENTS
        _describe(rows, events, counts, is_flow, periods[first : first + lanes], points[first:])


@inlined
def _repeat(heights: Floats, count: int, tolerance: float) -> int:
    """The fewest events after which all that are kept repeat; 0 if there is none."""
    oldest, last = max(count - EVENTS, 0), count - 1
    for period in range(1, (count - oldest) // 2 + 1):
        index = last
        while index - period >= oldest and (
            abs(heights[index & _WRAP] - heights[(index - period) & _WRAP]) <= tolerance
        ):
            index -= 1
        if index - period < oldest:
            return period
    return 0


@inlined
def _common_period(one: float, other: float) -> float:
    longer, shorter = max(one, other), min(one, other)
    for turns in range(1, _MOST_TURNS + 1):
        ratio = turns * longer / shorter
        if abs(ratio - round(ratio)) < 2e-5 * ratio + 1e-3 * (turns == 1):
            return turns * longer
    return math.nan


@kernel
def _describe(
    rows: Floats, events: Floats, counts: Indices, is_flow: bool, periods: Floats, points: Floats
) -> None:
    """`periods[orbit]` is 0 if no series moves, and NaN if any does not repeat."""
    for lane in range(len(periods)):
        whole = 0.0
        for series in range(len(events)):
            heights, times, count = (
                events[series, 0, :, lane],
                events[series, 1, :, lane],
                counts[lane, series],
            )
            low, high = rows[_EACH * series + _LOW, lane], rows[_EACH * series + _HIGH, lane]
            for point in range(ORBIT_POINTS):
                index = count - 1 - point
                points[lane, series, point] = heights[index & _WRAP] if index >= 0 else np.nan
            if math.isnan(whole) or not high - low > 1e-10 * max(abs(low), abs(high)):
                continue
            tolerance = (high - low) * (_FLOW_TOLERANCE if is_flow else _MAP_TOLERANCE)
            period = float(_repeat(heights, count, tolerance) if count > 3 else 0)
            if is_flow and period:
                turns = int((min(count, EVENTS) - 1) // period)
                first = count - 1 - turns * int(period)
                period = (times[(count - 1) % EVENTS] - times[first % EVENTS]) / turns
            whole = _common_period(whole or period, period) if period else math.nan
        periods[lane] = whole
