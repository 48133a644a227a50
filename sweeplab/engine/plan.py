"""How a grid fits into a cube: where its cells go, which are left to do, and what must not mix."""

import inspect
import itertools
import uuid
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from sweeplab.engine.axes import added_axes, axis_record, held_axes
from sweeplab.engine.compare import tolerances
from sweeplab.engine.entries import defaults_of, narrowed
from sweeplab.engine.files_read import Start, accept_files, changed_files
from sweeplab.engine.fingerprint import fingerprint_of
from sweeplab.engine.grid import Column, Grid
from sweeplab.engine.outdated import Histories, Outdated, shared_series
from sweeplab.engine.provenance import OTHER_DATA, changes, data_fingerprint, provenance
from sweeplab.engine.records import Recorder
from sweeplab.engine.schema import ZONED_DATES, Schema
from sweeplab.engine.sources import code_versions
from sweeplab.errors import MismatchError, some
from sweeplab.store.cells import Cells, Chunk, by_chunk
from sweeplab.store.kinds import Array
from sweeplab.store.layout import (
    DONE,
    INPUT_DATE,
    PENDING,
    Field,
    Layout,
    Record,
    read_attrs,
    read_layout,
    read_notes,
    write_notes,
)
from sweeplab.store.location import Location, Memory
from sweeplab.store.repair import make_pending
from sweeplab.store.root import VERSION

DISPUTED = "is_disputed"  # the note on a cube whose workers disagreed


class Plan:
    """Reads the cube, if there is one, and changes nothing in it."""

    def __init__(
        self,
        analysis: Callable[..., Any],
        grid: Grid,
        location: Location,
        overwrite: bool,
        unchecked: Collection[str] = (),
        extend: bool = False,
    ) -> None:
        self.grid, self.location, self.code = grid, location, fingerprint_of(analysis)
        self.is_stored, self.unchecked = not isinstance(location, Memory), {*unchecked}
        self.replaces_results = overwrite and bool((read_attrs(location) or {}).get("results"))
        stored = None if overwrite else read_layout(location)
        # A cube in which nothing ever succeeded has nothing to mix or to lose.
        self.stored = stored if stored and stored.results else None
        self.cells = Cells(location) if self.stored else None
        self.notes: dict[str, Any] = {"identity": uuid.uuid4().hex}
        if self.stored:
            self.notes = read_notes(location)
        self.edits: list[str] = []  # changes that may leave the results as they are
        self._edited_files: list[str] = []
        self._may_extend, self.outdated = extend, Outdated(())
        self._held = held_axes(grid, self.stored, defaults_of(analysis)) if self.stored else []
        defaulted = self._spell_out_defaults(defaults_of(analysis))
        self.attrs = provenance(analysis, grid, self.code)
        if self.stored:
            self._follow(self.stored, defaulted)
        self.attrs["code_versions"] = code_versions(self.attrs, self.code, self.stored)
        self.records: dict[str, Record] = {}
        self.positions: dict[str, Array] = {}
        earlier = self.stored.records if self.stored else {}
        for name in grid.axes:
            self.records[name], self.positions[name] = axis_record(grid, name, earlier.get(name))
        self.sizes = {name: len(self.records[name].values) for name in grid.axes}
        if extend and self.stored:
            self._find_outdated(self.stored)
        self.status = self._own_status()
        self.left = grid.size - int(np.count_nonzero(self.status == DONE))
        digest = self.code.argument
        recorder = Recorder(grid, earlier, self.sizes, self.positions, self._claimed, digest)
        arguments, differences = recorder.merge(defaulted)
        if differences := differences or self._other_inputs():
            self.refuse(differences)
        self.records |= arguments
        self.attrs["data_fingerprint"] = data_fingerprint(
            self.attrs, self.records, tuple(grid.axes)
        )

    @property
    def tolerances(self) -> dict[str, float]:
        return tolerances(self.notes, self.unchecked)

    @property
    def chunks_written(self) -> int:
        return len(self.cells.written) if self.cells else 0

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
        axes = list(stored.axes)
        if not added_axes(self.grid, stored, self.notes.get("upstream", {}).get("fixed", {})):
            self.refuse([f"its axes are {axes}, not {list(self.grid.axes)}"])
        exempt = [*defaulted, *(shared_series(self.grid, stored) if self._may_extend else ())]
        conflicts, self.edits = changes(stored.attrs, self.attrs, exempt, self.grid.fixed)
        if conflicts:
            self.refuse(conflicts + self.edits)
        if self.notes.pop(DISPUTED, False) and self._has_done_cells():
            self.edits.append("the workers of an earlier run disagreed")
        if files := changed_files(self.location, Start.now()):
            self._edited_files = files
            self.edits.append(f"the analysis read files that have changed since: {some(files)}")
        self.grid.axes = {name: self.grid.axes[name] for name in stored.axes}
        others = [*stored.attrs.get("other_versions", []), stored.attrs["versions"]]
        if others := [versions for versions in others if versions != self.attrs["versions"]]:
            self.attrs["other_versions"] = others

    def _find_outdated(self, stored: Layout) -> None:
        """From here on, the cells whose series have grown no longer count as done."""
        self.outdated, revisions = Histories(
            self.grid, stored, self.sizes, self.positions, self._claimed, self.code.argument
        ).compare()
        if revisions:
            self.refuse(revisions, "A series may only gain later rows.")
        if self.outdated and self.edits and not self._has_done_cells():
            self.refuse(self.edits, "Every series has grown too, so no cell can check that.")

    def _has_done_cells(self) -> bool:
        return any(done.shape[1] for done in self.done())

    def clear_outdated(self) -> None:
        """Before the cube records the longer series, so that no kill leaves it with old results."""
        if self.outdated:
            self.notes["identity"] = uuid.uuid4().hex  # cubes that took it as inputs must notice
            write_notes(
                self.location, read_notes(self.location) | {"identity": self.notes["identity"]}
            )
            make_pending(self.location, self.outdated.covers)
            self.outdated = Outdated(())

    def _other_inputs(self) -> list[str]:
        """Inputs may come from another cube, if they show that every done cell still holds."""
        was, now = self.notes.get("upstream"), self.grid.upstream
        if now is None:
            return []
        self.notes["upstream"] = now._asdict()
        identities = {was["identity"], now.identity} if was else set()
        if was is None or (len(identities) == 1 and now.identity):
            return []
        if was["fingerprint"] == now.fingerprint and (len(identities) == 1 or None in identities):
            return []
        for axis in now.axes:
            absent = self._claimed((axis,))
            absent[self.positions[axis]] = False
            if absent.any():
                label = self.records[axis].values[absent].tolist()[0]
                return [
                    "its inputs came from a cube that has been replaced since, and these inputs "
                    f"lack {axis}={label!r}, so they cannot show that its cells still hold"
                ]
        return []

    def refuse_if_files_changed(self, start: Start) -> None:
        """For the end of a run, since an edit may have fallen between two of its cells."""
        if files := changed_files(self.location, start):
            raise MismatchError(
                f"Files that the analysis read changed during the sweep, or differ on a worker: "
                f"{some(files)}. The cube at {self.location.address} may mix their results. "
                "Replace it with overwrite=True (--overwrite), or check it with keep=True (--keep)."
            )

    def refuse(self, differences: list[str], remark: str = "") -> NoReturn:
        has_series = self.stored is not None and INPUT_DATE in self.stored.records
        if has_series and not self._may_extend and any(OTHER_DATA in d for d in differences):
            remark += (
                "If a series has only gained later rows, extend=True computes its cells again."
            )
        raise MismatchError(
            f"The cube at {self.location.address} holds results of another sweep, and is left as "
            f"it is: {'; '.join(differences)}. {remark and f'{remark} '}You can undo the change, "
            "choose another store (--out), or replace the cube with overwrite=True (--overwrite)."
        )

    def accept_edits(self, gained: list[str]) -> None:
        assert self.stored is not None
        names = [*map(self.grid.stored_name, gained)]
        names += [VERSION] if len(self.attrs["code_versions"]) > 1 else []
        if taken := [n for n in names if n in self.stored.records or n in self.stored.results]:
            self.refuse([f"it already holds something else named {taken[0]!r}"])

    def accept_files(self, start: Start) -> None:
        if self._edited_files:
            accept_files(self.location, self._edited_files, start)

    def results_of_version(self, version: Array | None) -> list[str]:
        assert self.stored is not None
        if versions := self.stored.attrs.get("code_versions"):
            return list(versions[0 if len(versions) == 1 else int(version or 0)]["results"])
        return [field.attrs.get("result", name) for name, field in self.stored.results.items()]

    def done(self, chunks: list[Chunk] | None = None) -> Iterator[Array]:
        """The positions of the cube's done cells, by chunk. They are first along a new axis."""
        for positions in self.cells.done(chunks) if self.cells else ():
            if self.outdated:
                is_outdated = np.broadcast_to(self.outdated.covers(*positions), positions.shape[1])
                positions = positions[:, ~is_outdated]
            yield np.pad(positions, [(0, len(self.grid.axes) - len(positions)), (0, 0)])

    def stored_values(self, positions: list[Array]) -> list[dict[str, Array]]:
        assert self.cells is not None
        return self.cells.values(np.stack(positions, axis=1)[: len(self.cells.shape)])

    def _claimed(self, dims: tuple[str, ...]) -> Array:
        """Where along `dims` the cube has a cell that is done."""
        claimed = np.zeros([self.sizes[dim] for dim in dims], bool)
        rows = [list(self.grid.axes).index(dim) for dim in dims]
        for positions in self.done():
            if positions.shape[1]:
                claimed[tuple(positions[rows])] = True
        return claimed

    def _own_status(self) -> Array:
        """The state of each of the grid's cells, from only the chunks that hold any."""
        status = np.zeros(self.grid.shape, np.uint8, order="F")
        if self.cells is None or self.stored is None:
            return status
        places, added = [*self.positions.values()], len(self.grid.axes) - len(self.cells.shape)
        lengths, along = (*self.cells.shape, *[1] * added), []
        for positions, length, size in zip(places, lengths, self.stored.cell_chunks, strict=True):
            known = np.flatnonzero(positions < length)
            along.append({c: known[i] for c, i in by_chunk(positions[known], size).items()})

        def indices(chunk: Chunk) -> list[Any]:
            return [own.get(i) for own, i in itertools.zip_longest(along, chunk, fillvalue=0)]  # type: ignore[union-attr]

        touched = [c for c in self.cells.written if all(i is not None for i in indices(c))]
        for chunk, states in self.cells.states(touched):
            own = indices(chunk)
            within = (
                p[i] % n for p, i, n in zip(places, own, self.stored.cell_chunks, strict=True)
            )
            status[np.ix_(*own)] = states.reshape(states.shape + (1,) * added)[np.ix_(*within)]
        if self.outdated:
            status[self.outdated.covers(*np.ix_(*places))] = PENDING
        return status

    def stored_schema(self) -> Schema | None:
        """The results that the cube holds, with room for the dates of this grid's series."""
        if not self.stored:
            return None
        results, records = self.stored.results, self.stored.records
        fields = {field.attrs.get("result", name): field for name, field in results.items()}
        for field in fields.values() if self.stored.attrs["sweeplab_format"] == 1 else ():
            field.attrs.update({ZONED_DATES: "UTC"} if field.kind == "date" else {})
        dims = dict.fromkeys(dim for field in fields.values() for dim in field.dims)
        labels = {dim: records[dim] for dim in dims if dim in records}
        return Schema(fields, {d: self.stored.sizes[d] for d in dims}, labels).spanning(self.grid)

    def layout(self, schema: Schema, chunks: tuple[int, ...]) -> Layout:
        results: dict[str, Field] = {}
        for name, field in schema.fields.items():
            stored_name = self.grid.stored_name(name)
            renamed = {"result": name} if stored_name != name else {}
            results[stored_name] = replace(field, attrs=field.attrs | renamed)
        taken = {*results, *schema.sizes}
        records = {(f"{n}_given" if n in taken else n): r for n, r in self.records.items()}
        for version in self.attrs["code_versions"]:
            if version["fingerprint"] == self.attrs["code_fingerprint"]:
                version["results"] = list(schema.fields)
        sizes, axes = self.sizes | schema.sizes, tuple(self.grid.axes)
        return Layout(self.attrs, axes, chunks, sizes, records | schema.labels, results)

    def part(self, schema: Schema | None) -> dict[str, Any]:
        """Where the cube holds what the grid asks for, in the order in which to return it."""
        part: dict[str, Any] = {
            name: positions[0] if name in self._held else positions[self.grid.axes[name].order]
            for name, positions in self.positions.items()
        }
        own = [dates.astype("M8[M]") for dates in self.grid.dates() if dates.size]
        labels = {**(schema.labels if schema else {}), **self.records}
        if own and self.stored and INPUT_DATE in labels:
            # Leave out the dates that only other series have brought to the cube.
            every = labels[INPUT_DATE].values.astype("M8[M]")
            for name, record in labels.items():
                if record.dims == (name,) and record.values.dtype.kind == "M" and name not in part:
                    order = np.argsort(record.values)
                    months = record.values[order].astype("M8[M]")
                    spans = {(dates.min(), dates.max()) for dates in own}
                    is_own = np.any([(a <= months) & (months <= b) for a, b in spans], axis=0)
                    part[name] = order[is_own | (months < every.min()) | (months > every.max())]
        return part
