"""The cube format: which arrays a cube has, and how they are read."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from zarr import AsyncArray
from zarr.storage import StorePath

from sweeplab.errors import StoreError, some
from sweeplab.store.kinds import Array
from sweeplab.store.location import DRIVER, ROOT, Location
from sweeplab.store.root import Root
from sweeplab.store.whole_cube import REPAIR, DamageError, WholeCube

FORMAT = 2
PENDING, DONE, FAILED = 0, 1, 2
RESERVED = ("status", "failure")
INPUT_DATE = "input_date"  # the dimension of the series in a grid
NOTES = "status/notes"

# A chunk of NaN that zarr left out would look lost. Each array is told, since other threads share
# zarr's global settings.
WRITE_ALL: Any = {"write_empty_chunks": True}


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

    @property
    def arguments(self) -> dict[tuple[str, bool], Record]:
        return arguments_among(self.records)


def arguments_among(records: dict[str, Record]) -> dict[tuple[str, bool], Record]:
    """By the argument's name, and by whether the record holds its series along `input_date`."""
    return {
        (record.attrs["argument"], record.attrs["kind"] == "series"): record
        for record in records.values()
        if "argument" in record.attrs
    }


def open_arrays(location: Location, root: Root) -> dict[str, Any]:
    """Handles must not be kept across an extension."""
    store = WholeCube(location.store, location.address, root)
    return {
        name: AsyncArray(metadata, StorePath(store, name), WRITE_ALL)
        for name, metadata in root.arrays.items()
    }


def read_root(location: Location) -> Root | None:
    """The cube at `location`, or None if that is free. Refuses anything else."""
    children = location.children()
    if not children or (children == ["status"] and not location.keys("status")):
        return None  # a kill can fall between the lock's folder and its file
    content = location.read(ROOT)
    if content is None and any(key.startswith(DRIVER) for key in location.keys("status")):
        return None  # a sweep stopped before it had laid out its cube
    try:
        root = Root.parse(content or b"")
        version = int(root.attrs["sweeplab_format"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise StoreError(
            f"{location.address} holds files that are not a sweeplab cube, "
            "and is left as it is. Choose another path."
        ) from None
    if version > FORMAT:
        raise StoreError(
            f"{location.address} has cube format {version}, and this sweeplab knows formats "
            f"up to {FORMAT}. Upgrade sweeplab to use it."
        )
    return root


def read_attrs(location: Location) -> dict[str, Any] | None:
    return None if (root := read_root(location)) is None else root.attrs


def existing_root(location: Location) -> Root:
    if (root := read_root(location)) is None:
        raise StoreError(f"There is no cube at {location.address}.")
    return root


def refuse_foreign(location: Location, root: Root) -> None:
    """xarray's copies keep our attributes, but neither our files nor any promise about values."""
    if foreign := root.foreign():
        what = "it" if "status" in foreign else some(foreign)
        raise StoreError(
            f"The cube at {location.address} is left as it is: another program, such as to_zarr, "
            f"wrote {what}. To get a copy that can be extended, copy the original's folder, or use "
            "sweeplab.merge (`sweeplab merge`), which also joins cubes."
        )


def read_notes(location: Location) -> dict[str, Any]:
    """What sweeps have learnt about a cube, as opposed to what it holds."""
    return dict(json.loads(location.read(NOTES) or "{}"))


def write_notes(location: Location, notes: dict[str, Any]) -> None:
    if notes != read_notes(location):
        location.write({NOTES: json.dumps(notes).encode()})


def chunk_index(key: str, naming: tuple[str, str]) -> tuple[int, ...] | None:
    """The position of the chunk in this file, if it is one."""
    pattern = r"c(\.\d+)*" if naming[0] == "default" else r"\d+(\.\d+)*"
    file = key.partition("/")[2]
    return tuple(map(int, re.findall(r"\d+", file))) if re.fullmatch(pattern, file) else None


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
    if (root := read_root(location)) is None:
        return None
    refuse_foreign(location, root)
    arrays, attrs = open_arrays(location, root), root.attrs
    axes, coordinates = tuple(attrs["axes"]), attrs.pop("coordinates", "").split()
    layout = Layout(attrs, axes, root.chunks(), {}, {}, {})
    for name, array in arrays.items():
        dims, own = tuple(array.metadata.dimension_names or ()), dict(array.attrs)
        layout.sizes.update(zip(dims, array.shape, strict=True))
        if name in attrs["results"]:
            layout.results[name] = Field(dims[len(axes) :], own["kind"], own, name in coordinates)
        elif name not in (*RESERVED, *root.per_cell):
            (values,) = location.together([read_array(location, array)])
            layout.records[name] = Record(dims, values, own, name in coordinates)
    layout.results = {name: layout.results[name] for name in attrs["results"]}
    return layout
