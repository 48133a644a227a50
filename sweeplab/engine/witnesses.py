"""Choosing finished cells from across a cube to compute again, and finding their arguments.

The grid need not hold them: an axis's labels are its values, and a case's fields are recorded.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.engine.compare import Values, is_missing
from sweeplab.engine.entries import narrowed
from sweeplab.engine.grid import Column, Grid
from sweeplab.engine.plan import Plan
from sweeplab.engine.probe import GOLDEN, thinned
from sweeplab.engine.records import MEMBERS
from sweeplab.errors import MismatchError, some
from sweeplab.store import kinds
from sweeplab.store.kinds import Array
from sweeplab.store.layout import DONE, INPUT_DATE, arguments_among
from sweeplab.store.root import VERSION

_SHARE, _MOST = 0.02, 32
_KEEP_SHARE, _KEEP_FEWEST, _KEEP_MOST = 0.1, 16, 512
_QUICK_BYTES = 2**28
_CHUNKS, _CANDIDATES, _SPARE = 64, 4096, 4
_COVER_SECONDS = 5.0
_UNKNOWN = object()


@dataclass
class Witnesses:
    grid: Grid
    stored: dict[int, Values]  # by cell of that grid


def choose_witnesses(plan: Plan, is_thorough: bool) -> Witnesses | None:
    """None if no cell is done."""
    arguments = _Arguments(plan)
    if not (found := (_thorough if is_thorough else _routine)(plan, arguments)):
        return None
    grid, cells = arguments.grid([position for position, _ in found])
    return Witnesses(grid, dict(zip(cells, (values for _, values in found), strict=True)))


def _thorough(plan: Plan, arguments: "_Arguments") -> list[tuple[Array, Values]]:
    """From the whole cube, whatever the grid holds, since an edit is accepted for all of it."""
    assert plan.cells is not None
    candidates, versions, done = _census(plan)
    if not done:
        return []
    named = _most_labels(candidates[_text_axes(plan)])
    quick = min(
        int(_COVER_SECONDS / plan.notes.get("seconds", math.inf)),
        _QUICK_BYTES // plan.cells.bytes_per_cell,
        _CANDIDATES,
    )
    count = max(min(max(int(_KEEP_SHARE * done), _KEEP_FEWEST, named), _KEEP_MOST), quick)
    shares = [(candidates, count)]
    if len(made_by := np.unique(versions)) > 1:
        shares += [(candidates[:, versions == version], _KEEP_FEWEST) for version in made_by]
    spread = (p for pool, most in shares for p in itertools.islice(_spread(plan, pool), most))
    chosen = list({position.tobytes(): position for position in spread}.values())
    if unknown := [p for p in chosen if not all(map(arguments.are_known, arguments.members(p).T))]:
        plan.refuse(
            plan.edits,
            "This grid leaves out finished cells whose arguments the cube cannot hold, so they "
            f"cannot be checked: {some(arguments.omitted(unknown))}. Include them with keep=True.",
        )
    return list(zip(chosen, plan.stored_values(chosen), strict=True))


def _census(plan: Plan) -> tuple[Array, Array, int]:
    """Done cells that cover each case and version of the code, their versions, and the count."""
    assert plan.cells is not None
    assert plan.stored is not None
    cells, rng = plan.cells, np.random.default_rng(plan.notes.get("checks", 0))
    is_versioned = len(plan.stored.attrs.get("code_versions", ())) > 1
    # A column is a position, a version and a lot. The lowest lots stay.
    pool, done = np.zeros((len(plan.grid.axes) + 2, 0), np.int64), 0

    def drawn(pool: Array) -> Array:
        pool = pool[:, np.argsort(pool[-1])]
        stays = np.arange(pool.shape[1]) < _CANDIDATES
        for row in _text_axes(plan):
            stays[np.sort(np.unique(pool[row], return_index=True)[1])[:_CANDIDATES]] = True
        for version in np.unique(pool[-2]):
            stays[np.flatnonzero(pool[-2] == version)[:_KEEP_FEWEST]] = True
        return pool[:, stays]

    for chunk, positions in zip(cells.written, plan.done(), strict=True):
        count = positions.shape[1]
        versions = np.zeros(count, np.int64)
        if is_versioned and count:
            within = positions[: len(chunk)] - cells.corner(chunk)
            versions[:] = np.nan_to_num(cells.read(VERSION, cells.region(chunk))[tuple(within)])
        pool = np.hstack([pool, np.vstack([positions, versions, rng.integers(2**62, size=count)])])
        pool, done = drawn(pool) if pool.shape[1] > 4 * _CANDIDATES else pool, done + count
    pool = drawn(pool)
    return pool[:-2], pool[-2], done


def _routine(plan: Plan, arguments: "_Arguments") -> list[tuple[Array, Values]]:
    candidates, done = _candidates(plan)
    if not done:
        return []
    count = min(max(int(_SHARE * done), 1), _MOST)
    # Each case or text may have data of its own, so all are tried if that takes only a moment.
    # The points of a design are tried only if that covers them all.
    is_design = [a.is_numbered and plan.sizes[name] > _MOST for name, a in plan.grid.axes.items()]
    rows = [row for row in _text_axes(plan) if not is_design[row]]
    named = min(_most_labels(candidates[rows]), _MOST)
    is_covering = named > count and named * plan.notes.get("seconds", math.inf) < _COVER_SECONDS
    count, spare = (named, 0) if is_covering else (count, _SPARE * (named < 2 or count < named))
    # A case that the grid lacks is rebuilt from the cube's records, but only if need be.
    usable = arguments.are_given(candidates)
    chosen = _spread(plan, candidates[:, usable] if usable.any() else candidates)
    found: list[Array] = []
    for position in itertools.islice(chosen, 2 * _KEEP_MOST):
        if len(found) >= count + spare:
            break
        members = arguments.members(position)
        is_repeated = any(
            (members == other[:, None]).all(axis=0).any() for other in found if len(members.T) > 1
        )
        if not is_repeated and all(map(arguments.are_known, members.T)):
            found.append(position)
    if not found:
        raise MismatchError(
            f"Before it adds to the cube at {plan.location.address}, a sweep computes a finished "
            "cell again, and the cube cannot hold that cell's arguments. Include one of its "
            "finished cases in this grid, or choose another store."
        )
    pairs: list[tuple[Array, Values]] = list(zip(found, plan.stored_values(found), strict=True))
    pairs.sort(key=lambda pair: _says_little(pair[1]))
    size = len(arguments.members(pairs[0][0]).T)
    return pairs[: count if is_covering else max(count // size, 1)]


def _text_axes(plan: Plan) -> list[int]:
    return [
        row
        for row, (name, axis) in enumerate(plan.grid.axes.items())
        if axis.of_cases or plan.records[name].values.dtype == object
    ]


def _most_labels(positions: Array) -> int:
    """How many cells it takes to meet every label of each row's axis."""
    return max((len(np.unique(row)) for row in positions), default=0)


def _says_little(values: Values) -> int:
    """Zero and NaN survive many changes to a model."""
    results = (column for name, column in values.items() if name != VERSION)
    return sum(bool((is_missing(v) | (v.astype(object) == 0)).all()) for v in results)


def _candidates(plan: Plan) -> tuple[Array, int]:
    """The positions of some cells that are done, and about how many are."""
    assert plan.cells is not None
    written = plan.cells.written
    chunks = [written[i] for i in thinned(len(written), _CHUNKS)]
    parts, done = [], 0
    for positions in plan.done(chunks):
        parts.append(positions[:, thinned(positions.shape[1], _CANDIDATES // len(chunks))])
        done += positions.shape[1]
    own = np.flatnonzero(plan.status.ravel(order="F") == DONE)
    cells = own[thinned(len(own), _CANDIDATES // 4)]
    rows = [places[plan.grid.index(cells, axis)] for axis, places in plan.positions.items()]
    parts.append(np.array(rows, np.int64).reshape(len(rows), len(cells)))
    done = max(done * len(written) // max(len(chunks), 1), len(own))
    together = np.concatenate(parts, axis=1)
    return np.unique(together, axis=1) if len(rows) else together[:, :1], done


def _spread(plan: Plan, candidates: Array) -> Any:
    """Yield each next cell as far as can be from those before, with new labels first."""
    ranks = np.zeros(candidates.shape)
    for row, name in enumerate(plan.grid.axes):
        order = np.argsort(np.argsort(plan.records[name].values))
        ranks[row] = order[candidates[row]] / max(len(order) - 1, 1)
    distance = np.full(candidates.shape[1], np.inf)
    is_seen = np.zeros(candidates.shape, bool)
    # Each run that passes moves the start on, so that a cube is covered in time.
    start = (GOLDEN + plan.notes.get("checks", 0) * np.sqrt(2 + np.arange(len(ranks)) * np.pi)) % 1
    score = -np.abs(ranks - start[:, None]).sum(axis=0)
    weights = np.ones(len(ranks))
    weights[_text_axes(plan)] = 2 * len(ranks)
    for _ in range(candidates.shape[1]):
        best = int(score.argmax())
        yield candidates[:, best]
        distance = np.minimum(distance, np.abs(ranks - ranks[:, best, None]).sum(axis=0))
        is_seen |= candidates == candidates[:, best, None]
        score = np.where(distance > 0, weights @ ~is_seen + distance / 2, -1)


class _Arguments:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.axes = plan, list(plan.grid.axes)
        grid = plan.grid
        self.columns = {n: c for n, c in grid.columns.items() if c.passed or n == grid.group_by}
        self.indices = {
            name: np.full(size, -1) for name, size in plan.sizes.items() if name in self.axes
        }
        for name, positions in plan.positions.items():
            self.indices[name][positions] = np.arange(len(positions))
        self._values: dict[tuple[object, ...], Any] = {}
        self.records = arguments_among(plan.records)

    def are_given(self, positions: Array) -> Array:
        dims = {
            d for name, c in self.columns.items() if (name, False) in self.records for d in c.dims
        }
        given = [self.indices[dim][positions[self.axes.index(dim)]] >= 0 for dim in dims]
        return np.asarray(np.all([np.ones(positions.shape[1], bool), *given], axis=0))

    def members(self, position: Array) -> Array:
        if self.plan.grid.group_by is None:
            return position[:, None]
        groups = self.records[MEMBERS, False]
        row = self.axes.index(groups.dims[0])
        others = np.flatnonzero(groups.values == groups.values[position[row]])
        members = np.repeat(position[:, None], len(others), axis=1)
        members[row] = others
        return members

    def are_known(self, position: Array) -> bool:
        return all(self.value(name, position) is not _UNKNOWN for name in self.columns)

    def omitted(self, positions: list[Array]) -> list[str]:
        """The labels of these cells that the grid lacks."""
        labels = (
            f"{axis}={pd.Index(self.plan.records[axis].values[[i]]).tolist()[0]!r}"
            for position in positions
            for axis, i in zip(self.axes, position, strict=True)
            if self.indices[axis][i] < 0 and any(axis in c.dims for c in self.columns.values())
        )
        return sorted({*labels})

    def value(self, name: str, position: Array) -> Any:
        key = (name, *(position[self.axes.index(dim)] for dim in self.columns[name].dims))
        if key not in self._values:
            self._values[key] = self._value(name, position)
        return self._values[key]

    def _value(self, name: str, position: Array) -> Any:
        column, at = self.columns[name], dict(zip(self.axes, position.tolist(), strict=True))
        index = tuple(self.indices[dim][at[dim]] for dim in column.dims)
        if min(index, default=0) >= 0:
            return column.values[(*index, ...)].item()
        record = self.records.get((name, False)) or self.plan.records[name]
        stored = record.values[(*map(at.__getitem__, record.dims), ...)]
        kind = record.attrs["kind"]
        if kind == "fingerprint" and stored != "":
            return self._series(name, at, stored.item())
        if is_missing(stored) and column.from_inputs:
            return _UNKNOWN  # None or NaN
        missing = "" if kind == "text" and name in self.axes else None
        value = kinds.as_arguments(stored.reshape(1), kind, missing, record.attrs).item()
        if kind == "date" and value is not None and "timezone" not in record.attrs:
            zones = (date.tzinfo for date in column.values.flat if kinds.zone_of(date))
            zone = next(zones, None)  # format 1 held such dates in UTC
            value = value.tz_localize("UTC").tz_convert(zone) if zone else value
        is_whole = isinstance(value, float) and value.is_integer()
        return int(value) if is_whole and column.values.dtype.kind in "iu" else value

    def _series(self, name: str, at: dict[str, int], fingerprint: str) -> Any:
        if (record := self.records.get((name, True))) is not None:
            row = record.values[tuple(map(at.__getitem__, record.dims[:-1]))]
            series = pd.Series(row, self.plan.records[INPUT_DATE].values).dropna().sort_index()
            series.index = pd.DatetimeIndex(series.index, freq="infer")
            for dtype in (np.float64, np.int64, np.float32):
                with np.errstate(invalid="ignore"):
                    typed = pd.Series(series.to_numpy().astype(dtype), series.index)
                if self.plan.code.argument(typed) == fingerprint:
                    return typed
        return _UNKNOWN

    def grid(self, chosen: list[Array]) -> tuple[Grid, list[int]]:
        """The smallest grid that holds these cells, and their numbers in it."""
        plan, needed = self.plan, np.concatenate([*map(self.members, chosen)], axis=1)
        needed = np.unique(needed, axis=1) if self.axes else needed
        grid = Grid(fixed=plan.grid.fixed, group_by=plan.grid.group_by)
        index: dict[str, dict[int, int]] = {}
        for name, row in zip(self.axes, needed, strict=True):
            labels, positions = plan.records[name].values, np.unique(row)
            positions = positions[np.argsort(labels[positions])]
            grid.axes[name] = replace(plan.grid.axes[name], labels=labels[positions])
            index[name] = {position: i for i, position in enumerate(positions.tolist())}

        def place(position: Array, dims: Any) -> tuple[int, ...]:
            return tuple(index[dim][int(position[self.axes.index(dim)])] for dim in dims)

        for name, column in self.columns.items():
            values = {place(at, column.dims): self.value(name, at) for at in needed.T}
            items = list(values.values())
            known = kinds.objects(items) if column.values.dtype == object else narrowed(items)
            shape = [len(index[dim]) for dim in column.dims]
            array = np.repeat(known[:1], math.prod(shape)).reshape(shape)
            for i, at in enumerate(values):
                array[at] = known[i]
            grid.columns[name] = Column(column.dims, array, column.passed, column.from_inputs)
        strides = list(grid.strides.values())
        return grid, [int(np.dot(place(at, self.axes), strides)) for at in chosen]
