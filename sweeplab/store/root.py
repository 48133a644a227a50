"""What a cube's root `zarr.json` says about it."""

import json
from dataclasses import dataclass
from typing import Any

from sweeplab.store.attributes import decoded

VERSION = "code_version"  # of each cell, once a cube holds results of more than one


@dataclass(frozen=True)
class Root:
    """A cube's consolidated metadata, as published in one piece."""

    attrs: dict[str, Any]
    arrays: dict[str, Any]

    @classmethod
    def parse(cls, content: bytes) -> "Root":
        document = json.loads(content)
        members = (document.get("consolidated_metadata") or {}).get("metadata", {})
        arrays = {n: m for n, m in members.items() if m["node_type"] == "array" and "/" not in n}
        return cls(decoded(document["attributes"]), arrays)

    @property
    def per_cell(self) -> list[str]:
        """The arrays that every done cell fills."""
        is_versioned = len(self.attrs.get("code_versions", ())) > 1
        return [*self.attrs["results"], *([VERSION] if is_versioned else [])]

    def naming(self, array: str = "status") -> tuple[str, str]:
        """How an array's chunk files are named."""
        encoding = self.arrays[array]["chunk_key_encoding"]
        return encoding["name"], encoding["configuration"]["separator"]

    def chunks(self, array: str = "status") -> tuple[int, ...]:
        return tuple(self.arrays[array]["chunk_grid"]["configuration"]["chunk_shape"])

    def foreign(self) -> list[str]:
        """The arrays that are not as sweeplab writes them."""
        if "status" not in self.arrays or self.naming()[1] != ".":
            return ["status"]
        rank, per_cell = len(self.chunks()), ["status", "failure", *self.per_cell]
        odd = [
            name
            for name in per_cell
            if name not in self.arrays
            or (self.naming(name), self.chunks(name)[:rank]) != (self.naming(), self.chunks())
        ]
        for name, array in self.arrays.items():
            is_record = "argument" in array["attributes"] or array.get("dimension_names") == [name]
            if array["codecs"][-1]["name"] != "crc32c" or not (is_record or name in per_cell):
                odd.append(name)
        return odd
