"""The cube format: which arrays a cube has, and how a new layout is published in one step."""

import json
import math
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import zarr.api.asynchronous as zarr_async
from zarr import AsyncArray
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore

from sweeplab.errors import StoreError
from sweeplab.store.kinds import DATE_ENCODING, DTYPES, Array, blank
from sweeplab.store.location import DRIVER, ROOT, Location
from sweeplab.store.lost_chunks import REPAIR, DamageError, WholeCube

FORMAT = 1
PENDING, DONE, FAILED = 0, 1, 2
RESERVED = ("status", "failure")
INPUT_DATE = "input_date"  # the dimension of the series in a grid

_STATUS_ATTRS = {
    "long_name": "State of the cell",
    "units": "1",
    "flag_values": [PENDING, DONE, FAILED],
    "flag_meanings": "pending done failed",
}
_FAILURE_ATTRS = {"long_name": "Why the cell failed", "units": "1"}
_RECORD_CHUNK = 2**14
# A chunk of NaN that zarr left out would look lost. Each array is told, since other threads share
# zarr's global settings.
_WRITE_ALL: Any = {"write_empty_chunks": True}


@dataclass(frozen=True)
class Field:
    """A result. Workers write it, along the cube's axes and then along its own `dims`."""

    dims: tuple[str, ...]
    kind: str
    attrs: dict[str, Any] = field(default_factory=dict, compare=False)
    coordinate: bool = False


@dataclass(frozen=True)
class Record:
    """Labels or arguments. The driver writes them whole, with the layout."""

    dims: tuple[str, ...]
    values: Array
    attrs: dict[str, Any]
    coordinate: bool = True


@dataclass
class Layout:
    attrs: dict[str, Any]
    axes: tuple[str, ...]
    cell_chunks: tuple[int, ...]
    sizes: dict[str, int]
    records: dict[str, Record]
    results: dict[str, Field]
    # An array keeps its chunks when it grows, so that its files stay valid for every reader.
    chunks: dict[str, tuple[int, ...]] = field(default_factory=dict)


def read_attrs(location: Location) -> dict[str, Any] | None:
    """The attributes of the cube at `location`, or None if it is free. Refuses anything else."""
    children = location.children()
    if not children or (children == ["status"] and not location.keys("status")):
        return None  # a kill can fall between the lock's folder and its file
    root = location.read(ROOT)
    if root is None and any(key.startswith(DRIVER) for key in location.keys("status")):
        return None  # a sweep stopped before it had laid out its cube
    try:
        attrs: dict[str, Any] = json.loads(root or "")["attributes"]
        version = int(attrs["sweeplab_format"])
    except (ValueError, KeyError, TypeError):
        raise StoreError(
            f"{location.address} holds files that are not a sweeplab cube, "
            "and is left as it is. Choose another path."
        ) from None
    if version > FORMAT:
        raise StoreError(
            f"{location.address} has cube format {version}, and this sweeplab knows formats "
            f"up to {FORMAT}. Upgrade sweeplab to use it."
        )
    return attrs


def existing_attrs(location: Location) -> dict[str, Any]:
    if (attrs := read_attrs(location)) is None:
        raise StoreError(f"There is no cube at {location.address}.")
    return attrs


def open_arrays(location: Location, attrs: dict[str, Any]) -> dict[str, Any]:
    """The arrays as last published. Handles must not be kept across an extension."""

    async def opened() -> dict[str, Any]:
        store = WholeCube(location.store, location.address, attrs)
        group = await zarr_async.open_group(store, mode="r+", zarr_format=3, use_consolidated=True)
        return {
            name: AsyncArray(array.metadata, array.store_path, _WRITE_ALL)
            async for name, array in group.arrays()
        }

    return location.together([opened()])[0]


def read_status(location: Location) -> Array:
    status = open_arrays(location, existing_attrs(location))["status"]
    return location.together([read_array(location, status)])[0]


async def read_array(location: Location, array: Any, region: Any = ...) -> Array:
    try:
        values: Array = np.asarray(await array.getitem(region))
    except (ValueError, RuntimeError) as error:
        raise DamageError(
            f"A chunk of {array.basename!r} in {location.address} is damaged. {REPAIR}"
        ) from error
    if array.attrs.get("calendar"):
        return values.view("datetime64[ns]")
    # A lone text arrives in a type of its own width, which would cut a longer one short.
    return values.astype(object) if values.dtype.kind in "TU" else values


def storable(values: Array) -> Array:
    return values.astype("datetime64[ns]").view(np.int64) if values.dtype.kind == "M" else values


def read_layout(location: Location) -> Layout | None:
    if (attrs := read_attrs(location)) is None:
        return None
    arrays = open_arrays(location, attrs)
    axes, coordinates = tuple(attrs["axes"]), attrs.pop("coordinates", "").split()
    layout = Layout(attrs, axes, arrays["status"].chunks, {}, {}, {})
    for name, array in arrays.items():
        dims, own = tuple(array.metadata.dimension_names or ()), dict(array.attrs)
        layout.sizes.update(zip(dims, array.shape, strict=True))
        layout.chunks[name] = array.chunks
        if name in attrs["results"]:
            layout.results[name] = Field(dims[len(axes) :], own["kind"], own, name in coordinates)
        elif name not in RESERVED:
            (values,) = location.together([read_array(location, array)])
            layout.records[name] = Record(dims, values, own, name in coordinates)
    layout.results = {name: layout.results[name] for name in attrs["results"]}
    return layout


def clear(location: Location, layout: Layout) -> None:
    """Remove an old cube's arrays to make room for `layout`, and leave any other file."""
    location.remove(ROOT)
    needed = {*RESERVED, *layout.records, *layout.results}
    for name in location.children():
        # A group there is no array of ours, but another cube that is stored inside this one.
        metadata = location.read(f"{name}/{ROOT}")
        if name in needed or (metadata and not re.search(rb'"node_type":\s*"group"', metadata)):
            location.remove_array(name)


def publish(location: Location, layout: Layout) -> None:
    """Create or extend a cube.

    Readers go by the consolidated metadata, which is written last and in one piece. Until then
    they see the old cube, whose files are only ever added to.
    """
    names = [*RESERVED, *layout.records, *layout.results]
    if location.ignores_case() and len({name.lower() for name in names}) < len(names):
        raise StoreError(f"This disk ignores letter case, so it confuses two of {sorted(names)}.")
    (files,) = location.together([_render(layout)])
    changed = {key: content for key, content in files.items() if location.read(key) != content}
    root = {ROOT: changed.pop(ROOT)} if ROOT in changed else {}
    location.write(changed)
    location.write(root)


async def _render(layout: Layout) -> dict[str, bytes]:
    """Build the cube without its cells in memory, and return its files."""
    files: dict[str, Any] = {}
    members: dict[str, Record | Field] = {**layout.records, **layout.results}
    attrs = {"sweeplab_format": FORMAT, **layout.attrs}
    attrs |= {"axes": list(layout.axes), "results": list(layout.results)}
    coordinates = [name for name, m in members.items() if m.coordinate and m.dims != (name,)]
    if coordinates:
        attrs["coordinates"] = " ".join(sorted(coordinates))
    group = await zarr_async.create_group(store=MemoryStore(files), attributes=attrs)

    def add(name: str, dims: tuple[str, ...], fill: Array, own: Any, chunks: Any) -> Any:
        is_text = fill.dtype == object
        if fill.dtype.kind == "M":
            own = own | DATE_ENCODING
        elif "since" in own.get("units", ""):  # xarray would read these numbers as dates
            own = own | {"units": own["units"].replace("since", "after")}
        return group.create_array(
            name,
            shape=tuple(layout.sizes[dim] for dim in dims),
            chunks=kept if len(kept := layout.chunks.get(name, ())) == len(dims) else chunks,
            dtype=str if is_text else storable(fill).dtype,
            fill_value=storable(fill).item(),
            dimension_names=dims,
            attributes=own,
            # Without a checksum, a flipped bit silently changes a value.
            compressors=[BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec()],
            config=_WRITE_ALL,
            chunk_key_encoding=_file_names(fill if name in layout.records else None),
        )

    pending = np.array(PENDING, np.uint8)
    await add("status", layout.axes, pending, _STATUS_ATTRS, layout.cell_chunks)
    await add("failure", layout.axes, blank("text", ()), _FAILURE_ATTRS, layout.cell_chunks)
    for name, result in layout.results.items():
        chunks = (*layout.cell_chunks, *(max(layout.sizes[dim], 1) for dim in result.dims))
        own = {**result.attrs, "kind": result.kind}
        await add(name, (*layout.axes, *result.dims), blank(result.kind, ()), own, chunks)
    for name, record in layout.records.items():
        values = record.values
        kind = next((kind for kind, dtype in DTYPES.items() if values.dtype == dtype), None)
        fill = blank(kind, ()) if kind else np.zeros((), values.dtype)
        array = await add(name, record.dims, fill, record.attrs, _record_chunks(values))
        await array.setitem(..., storable(values))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        await zarr_async.consolidate_metadata(group.store)
    return {key: buffer.to_bytes() for key, buffer in files.items()}


def _record_chunks(values: Array) -> tuple[int, ...]:
    """Chunks that leave a small array room to grow, and keep a large one to few files."""
    room = _RECORD_CHUNK // (16 if values.dtype == object else 1)
    chunks = list(values.shape)
    for axis in reversed(range(values.ndim)):
        share = math.ceil(room ** (1 / (axis + 1)))
        chunks[axis] = max(share, min(values.shape[axis], 16 * room))
        room = max(room // chunks[axis], 1)
    return tuple(chunks)


def _file_names(record: Array | None) -> Any:
    """A record's file names follow its type, which an extension can change: 1, 2 and then 2.5.

    Otherwise there would be a moment in which old metadata describes new bytes.
    """
    kind = "f" if record is None else record.dtype.kind
    name, separator = ("v2" if kind in "ibM" else "default"), ("/" if kind == "O" else ".")
    return {"name": name, "configuration": {"separator": separator}}
