"""A cube's attributes. NetCDF holds no dicts, so those are stored as JSON text."""

import json
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

_DICTS = ("fixed", "defaults", "varying", "code_fingerprints", "argument_fingerprints", "versions")
_LISTS = ("axes", "results", "unrecorded")
_LISTS_OF_DICTS = ("other_versions", "code_versions")


class JsonDict(dict[str, Any]):
    """A dict that NetCDF's writers see as JSON text, so that an open cube has `to_netcdf`."""

    def __array__(self, *_: Any, **__: Any) -> Any:
        return np.array(json.dumps(self).encode())


class JsonList(list[dict[str, Any]]):
    def __array__(self, *_: Any, **__: Any) -> Any:
        return np.array([json.dumps(item).encode() for item in self])


numbers.Number.register(JsonDict)  # of the types that xarray lets through, the only open one


def decoded(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The attributes of a cube of any format, however it was opened, with real dicts."""

    def parse(value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    found = dict(attrs) | {name: parse(attrs[name]) for name in _DICTS if name in attrs}
    for name in attrs.keys() & {*_LISTS, *_LISTS_OF_DICTS}:
        if isinstance(items := attrs[name], str):  # an export's JSON, or NetCDF's list of one text
            items = json.loads(items) if items.startswith("[") else [items]
        found[name] = list(items if name in _LISTS else map(parse, items))
    return found


def encoded(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The same attributes, in types that zarr and NetCDF both hold."""

    def encode(value: Any) -> Any:
        if isinstance(value, dict):
            return json.dumps(value)
        if isinstance(value, list):
            return list(map(encode, value))
        return int(value) if isinstance(value, bool) else value

    return {name: encode(value) for name, value in attrs.items()}


def for_readers(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    wrappers = dict.fromkeys(_DICTS, JsonDict) | dict.fromkeys(_LISTS_OF_DICTS, JsonList)
    return {n: wrappers[n](v) if n in wrappers else v for n, v in decoded(attrs).items()}
