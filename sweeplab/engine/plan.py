"""How a grid fits into a cube: where its cells go, which are left to do, and what must not mix."""

import inspect
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.engine.entries import defaults_of, narrowed
from sweeplab.engine.files_read import FOLDER, Start, changed_files
from sweeplab.engine.fingerprint import Fingerprint, short_hash
from sweeplab.engine.grid import Axis, Column, Grid
from sweeplab.engine.labels import as_text_labels, merge_labels
from sweeplab.engine.provenance import changes, provenance
from sweeplab.engine.records import Recorder
from sweeplab.engine.schema import Schema
from sweeplab.errors import MismatchError, some
from sweeplab.store.kinds import Array, as_arguments
from sweeplab.store.layout import DONE, Field, Layout, Record, read_layout, read_status
from sweeplab.store.location import Location

_IF_HARMLESS = f" If no result depends on those files, delete {FOLDER} in the cube instead."


class Plan:
    """Reads the cube, if there is one, and changes nothing in it."""

    def __init__(
        self, analysis: Callable[..., Any], grid: Grid, location: Location, overwrite: bool
    ) -> None:
        self.grid, self.location, self.code = grid, location, Fingerprint(analysis)
        stored = None if overwrite else read_layout(location)
        # A cube in which nothing ever succeeded has nothing to mix or to lose.
        self.stored = stored if stored and stored.results else None
        defaulted = self._spell_out_defaults(defaults_of(analysis))
        self.attrs = provenance(analysis, grid, self.code)
        self.records: dict[str, Record] = {}
        self.positions: dict[str, Array] = {}
        if self.stored:
            self._follow(self.stored, defaulted)
        for name, axis in grid.axes.items():
            self._place(name, axis)
        self.sizes = {name: len(self.records[name].values) for name in grid.axes}
        self.status, earlier, done = np.zeros(grid.shape, np.uint8), {}, None
        if self.stored:
            status = read_status(location)
            self.status, earlier, done = self._own(status), self.stored.records, status == DONE
        self.left = int(np.count_nonzero(self.status != DONE))
        recorder = Recorder(grid, earlier, self.sizes, self.positions, done, self.code.argument)
        arguments, differences = recorder.merge(defaulted)
        self._refuse(differences)
        self.records |= arguments
        self.attrs["data_fingerprint"] = self._data_fingerprint()

    def _spell_out_defaults(self, defaults: dict[str, Any]) -> dict[str, Any]:
        """A case that omits a field gets the default, even if a whole run's cases omit it.

        Return the defaults that the cube's cases got for fields that only this grid sets.
        """
        if not self.stored:
            return {}
        grid, attrs = self.grid, self.stored.attrs
        defaulted: dict[str, Any] = {}
        of_cases = {(name,) for name, axis in grid.axes.items() if axis.of_cases}
        for name, default in defaults.items():
            column, dims = grid.columns.get(name), tuple(attrs["varying"].get(name, ()))
            if default is inspect.Parameter.empty or name in grid.fixed:
                continue
            if column is None and dims in of_cases:
                grid.columns[name] = Column(
                    dims, narrowed([default] * len(grid.axes[dims[0]].labels))
                )
            elif column is not None and column.dims in of_cases and not grid.group_by:
                shared = attrs["argument_fingerprints"].get(name)
                defaulted |= {name: default} if shared == self.code.argument(default) else {}
        return defaulted

    def _follow(self, stored: Layout, defaulted: Collection[str]) -> None:
        if set(stored.axes) != set(self.grid.axes):
            self._refuse([f"its axes are {list(stored.axes)}, not {list(self.grid.axes)}"])
        self._refuse(changes(stored.attrs, self.attrs, defaulted))
        if files := changed_files(self.location, Start.now()):
            self._refuse(
                [f"the analysis read files that have changed since: {some(files)}"], _IF_HARMLESS
            )
        self.grid.axes = {name: self.grid.axes[name] for name in stored.axes}
        others = [*stored.attrs.get("other_versions", []), stored.attrs["versions"]]
        if others := [versions for versions in others if versions != self.attrs["versions"]]:
            self.attrs["other_versions"] = others

    def refuse_if_files_changed(self, start: Start) -> None:
        """For the end of a run, since an edit may have fallen between two of its cells."""
        if files := changed_files(self.location, start):
            raise MismatchError(
                f"Files that the analysis read changed during the sweep: {some(files)}. The cube "
                f"at {self.location.address} may mix results from before and after. Replace it "
                f"with overwrite=True (--overwrite).{_IF_HARMLESS}"
            )

    def _refuse(self, differences: list[str], remedy: str = "") -> None:
        if differences:
            raise MismatchError(
                f"The cube at {self.location.address} holds results of another sweep, and is left "
                f"as it is: {'; '.join(differences)}. Undo the change, choose another store "
                f"(--out), or replace the cube with overwrite=True (--overwrite).{remedy}"
            )

    def _place(self, name: str, axis: Axis) -> None:
        labels, kind, positions = axis.labels, axis.kind, np.arange(len(axis.labels))
        if self.stored:
            old = self.stored.records[name]
            is_text = old.values.dtype == object and labels.dtype != object
            if is_text and (old.attrs["kind"] == "mixed" or pd.isna(labels).all()):
                labels, kind = as_text_labels(as_arguments(labels, kind, None).tolist()), "mixed"
            labels, positions = merge_labels(name, old.values, labels)
            if kind != "mixed" and pd.isna(axis.labels).all():
                kind = old.attrs["kind"]
            elif kind != old.attrs["kind"] and not pd.isna(old.values).all():
                kind = "mixed" if labels.dtype == object else "float"
            column, is_float = self.grid.columns.get(name), labels.dtype.kind == "f"
            if is_float and axis.kind == "float" and column and not column.from_inputs:
                # The analysis gets the stored label, which may differ in its last bit.
                rounded = ~np.isnan(axis.labels)
                column.values = column.values.copy()
                column.values[rounded] = labels[positions][rounded].tolist()
        attrs: dict[str, Any] = {"long_name": name, "kind": kind}
        attrs |= {} if kind == "date" else {"units": "1"}
        attrs |= axis.attrs | ({"cases": True} if axis.of_cases else {})
        self.records[name], self.positions[name] = Record((name,), labels, attrs), positions

    def _own(self, status: Array) -> Array:
        """The state of each of the grid's cells, from those of the whole cube."""
        for axis, positions in enumerate(self.positions.values()):
            if not np.array_equal(positions, np.arange(status.shape[axis])):
                known = positions < status.shape[axis]
                status = status.take(np.where(known, positions, 0), axis)
                status[(*[slice(None)] * axis, ~known)] = 0
        return status

    def _data_fingerprint(self) -> str:
        order = {name: np.argsort(self.records[name].values) for name in self.grid.axes}
        digests = [
            (name, self.code.argument(record.values[np.ix_(*map(order.__getitem__, record.dims))]))
            for name, record in sorted(self.records.items())
            if set(record.dims) <= set(order)
            and (name in order or record.attrs["argument"] in self.attrs["varying"])
        ]
        return short_hash(digests, sorted(self.attrs["argument_fingerprints"].items()))

    def stored_schema(self) -> Schema | None:
        """The results that the cube holds, with room for the dates of this grid's series."""
        if not self.stored:
            return None
        results, records = self.stored.results, self.stored.records
        fields = {field.attrs.get("result", name): field for name, field in results.items()}
        dims = dict.fromkeys(dim for field in fields.values() for dim in field.dims)
        labels = {dim: records[dim] for dim in dims if dim in records}
        return Schema(fields, {d: self.stored.sizes[d] for d in dims}, labels).spanning(self.grid)

    def layout(self, schema: Schema, chunk_cells: int) -> Layout:
        results: dict[str, Field] = {}
        for name, field in schema.fields.items():
            stored_name = self.grid.stored_name(name)
            renamed = {"result": name} if stored_name != name else {}
            results[stored_name] = replace(field, attrs=field.attrs | renamed)
        taken = {*results, *schema.sizes}
        records = {(f"{n}_given" if n in taken else n): r for n, r in self.records.items()}
        stored = self.stored
        return Layout(
            attrs=self.attrs,
            axes=tuple(self.grid.axes),
            cell_chunks=stored.cell_chunks if stored else chunk_shape(self.grid.shape, chunk_cells),
            sizes=self.sizes | schema.sizes,
            records=records | schema.labels,
            results=results,
            chunks=stored.chunks if stored else {},
        )


def chunk_shape(shape: tuple[int, ...], cells: int) -> tuple[int, ...]:
    """About `cells` a chunk. The first axes are filled first, so a map of them reads few chunks."""
    chunks = []
    for length in shape:
        chunks.append(math.ceil(length / math.ceil(length / max(cells, 1))))
        cells //= chunks[-1]
    # A small trial sweep may be extended later, and should not leave it with a file for each cell.
    while shape and cells >= 2 and math.prod(chunks) <= 512:
        chunks[chunks.index(min(chunks))] *= 2
        cells //= 2
    return tuple(chunks)
