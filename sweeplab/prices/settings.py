"""The arguments of `read_assets`, each one value for all assets or a mapping from their labels."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from sweeplab.errors import InputError, unknown_name
from sweeplab.prices.reading.table import Table

READING = ("sheet", "table", "date_column", "date_order", "decimal", "missing", "encoding")
CHOOSING = ("column", "where")
COMPANIONS = ("deflator", "dividends")


class Settings:
    def __init__(self, folder: Path, **given: Any) -> None:
        self.folder, self.given = folder, given
        self.per_asset = {name: v for name, v in given.items() if _is_per_asset(name, v)}
        # Every deflator and dividend series that is named, since none of them is an asset.
        self.companions = [
            spec
            for name in COMPANIONS
            for spec in (given[name].values() if name in self.per_asset else [given[name]])
            if spec is not None
        ]

    def of(self, label: str) -> dict[str, Any]:
        return self.given | {name: values.get(label) for name, values in self.per_asset.items()}

    def table(self, file: Path, label: str) -> Table:
        own = self.of(label)
        return Table.read(file, **{name: own[name] for name in READING})

    def file_of(self, spec: Any) -> Path | None:
        name = spec.get("file") if isinstance(spec, Mapping) else spec
        if not isinstance(name, str | os.PathLike):
            return None
        return (self.folder / Path(name).expanduser()).resolve()

    def reserved(self, table: Table, where: Any) -> list[int]:
        """The columns that filter rows or hold a deflator or dividends."""
        columns = table.filters(where)
        for spec in self.companions:
            if isinstance(spec, Mapping):
                is_inside = "file" not in spec or self.file_of(spec) == table.path.resolve()
                spec = spec.get("column") if is_inside else None
            if isinstance(spec, str | int):
                columns += table.layout.header.matching(spec)
        return columns

    def wanted(self, labels: Collection[str], only: Collection[str] | None) -> list[str]:
        """The labels to keep, once every label that an argument mentions is known to exist."""
        kept = list(labels if only is None else [only] if isinstance(only, str) else only)
        for name, mentioned in {"only": kept, **self.per_asset}.items():
            for label in mentioned:
                if label not in labels:
                    raise unknown_name(f"asset in {name}", label, labels)
        for label in kept:
            if label not in self.per_asset.get("asset_class", labels):
                raise InputError(f"asset_class gives no class for {label!r}; give one for each.")
        return kept


def _is_per_asset(name: str, given: Any) -> bool:
    if not isinstance(given, Mapping):
        return False
    if name in ("where", "splits"):
        return any(isinstance(value, Mapping) for value in given.values())
    return name not in COMPANIONS or not {"file", "column"} & given.keys()
