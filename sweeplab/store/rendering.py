"""A layout as the files of a zarr group: its metadata, labels and arguments, but no cell."""

import json
import math
from typing import Any

import numpy as np
import zarr.api.asynchronous as zarr_async
from zarr import AsyncArray
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore, StorePath

from sweeplab.store.attributes import encoded
from sweeplab.store.kinds import DATE_ENCODING, DTYPES, Array, blank
from sweeplab.store.layout import (
    DONE,
    FAILED,
    FORMAT,
    PENDING,
    WRITE_ALL,
    Field,
    Layout,
    Record,
    storable,
)
from sweeplab.store.location import ROOT
from sweeplab.store.root import VERSION, Root

NAMINGS = (("default", "."), ("v2", "."))
_STATUS_ATTRS = {
    "long_name": "State of the cell",
    "units": "1",
    "flag_values": [PENDING, DONE, FAILED],
    "flag_meanings": "pending done failed",
}
_FAILURE_ATTRS = {"long_name": "Why the cell failed", "units": "1"}
_VERSION = Field((), "integer", {"long_name": "Version of the code", "units": "1"}, True)
_RECORD_CHUNK = 2**14
_templates: dict[object, dict[str, Any]] = {}  # by data type, each of which has one fill value


def fields_of(layout: Layout) -> dict[str, Field]:
    is_versioned = len(layout.attrs.get("code_versions", ())) > 1
    return layout.results | ({VERSION: _VERSION} if is_versioned else {})


def data_type(values: Array) -> str:
    """As zarr's metadata names it."""
    return "string" if values.dtype == object else storable(values[None][:0]).dtype.name


def other_naming(naming: tuple[str, str]) -> tuple[str, str]:
    return NAMINGS[naming == NAMINGS[0]]


async def render(layout: Layout, before: Root | None, naming: tuple[str, str]) -> dict[str, bytes]:
    """Build the cube in memory. An array that grows keeps its chunks and their names."""
    files: dict[str, Any] = {}
    fields, known = fields_of(layout), before.arrays if before else {}
    members: dict[str, Record | Field] = {**layout.records, **fields}
    attrs = {**layout.attrs, "sweeplab_format": FORMAT}
    attrs |= {"axes": list(layout.axes), "results": list(layout.results)}
    coordinates = [name for name, m in members.items() if m.coordinate and m.dims != (name,)]
    if coordinates:
        attrs["coordinates"] = " ".join(sorted(coordinates))
    arrays: dict[str, Any] = {}

    async def add(name: str, dims: tuple[str, ...], fill: Array, own: Any, chunks: Any) -> None:
        own_naming = naming if name not in layout.records else NAMINGS[fill.dtype.kind in "iubM"]
        if before and name in known:
            if name in layout.records:
                # An extension can change a record's type: 1, 2 and then 2.5. Under the same names,
                # there would be a moment in which old metadata describes new bytes.
                was = known[name]["data_type"], tuple(known[name].get("dimension_names") or ())
                is_same = was == (data_type(fill), dims) and name not in before.per_cell
                own_naming = before.naming(name) if is_same else other_naming(before.naming(name))
            chunks = before.chunks(name) if own_naming == before.naming(name) else chunks
        if fill.dtype.kind == "M":
            own = own | DATE_ENCODING
        elif "since" in own.get("units", ""):  # xarray would read these numbers as dates
            own = own | {"units": own["units"].replace("since", "after")}
        arrays[name] = await _template(fill) | {
            "shape": [int(layout.sizes[dim]) for dim in dims],
            "chunk_grid": {
                "name": "regular",
                "configuration": {"chunk_shape": [*map(int, chunks)]},
            },
            "chunk_key_encoding": {
                "name": own_naming[0],
                "configuration": {"separator": own_naming[1]},
            },
            "attributes": encoded(own),
            "dimension_names": list(dims),
        }

    pending = np.array(PENDING, np.uint8)
    await add("status", layout.axes, pending, _STATUS_ATTRS, layout.cell_chunks)
    await add("failure", layout.axes, blank("text", ()), _FAILURE_ATTRS, layout.cell_chunks)
    for name, result in fields.items():
        chunks = (*layout.cell_chunks, *(max(layout.sizes[dim], 1) for dim in result.dims))
        own = {k: v for k, v in result.attrs.items() if k != "calendar"} | {"kind": result.kind}
        await add(name, (*layout.axes, *result.dims), blank(result.kind, ()), own, chunks)
    for name, record in layout.records.items():
        values = record.values
        kind = next((kind for kind, dtype in DTYPES.items() if values.dtype == dtype), None)
        fill = blank(kind, ()) if kind else np.zeros((), values.dtype)
        await add(name, record.dims, fill, record.attrs, _record_chunks(values))
        array: Any = AsyncArray(arrays[name], StorePath(MemoryStore(files), name), WRITE_ALL)
        await array.setitem(..., storable(values))
    listed = {name: arrays[name] for name in sorted(arrays, key=str.casefold)}
    documents = {f"{name}/{ROOT}": array for name, array in arrays.items()}
    documents[ROOT] = {
        "attributes": encoded(attrs),
        "zarr_format": 3,
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": listed},
        "node_type": "group",
    }
    return {key: json.dumps(document).encode() for key, document in documents.items()} | {
        key: buffer.to_bytes() for key, buffer in files.items()
    }


async def _template(fill: Array) -> dict[str, Any]:
    """zarr's metadata for an array of this type. Asking for each array would take 2 ms apiece."""
    if fill.dtype not in _templates:
        files: dict[str, Any] = {}
        await zarr_async.create_array(
            MemoryStore(files),
            shape=(1,),
            dtype=str if fill.dtype == object else storable(fill).dtype,
            fill_value=storable(fill).item(),
            # Without a checksum, a flipped bit silently changes a value.
            compressors=[BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec()],
            zarr_format=3,
        )
        _templates[fill.dtype] = json.loads(files[ROOT].to_bytes())
    return _templates[fill.dtype]


def _record_chunks(values: Array) -> tuple[int, ...]:
    """Chunks that leave a small array room to grow, and keep a large one to few files."""
    room = _RECORD_CHUNK // (16 if values.dtype == object else 1)
    chunks = list(values.shape)
    for axis in reversed(range(values.ndim)):
        share = math.ceil(room ** (1 / (axis + 1)))
        chunks[axis] = max(share, min(values.shape[axis], 16 * room))
        room = max(room // chunks[axis], 1)
    return tuple(chunks)
