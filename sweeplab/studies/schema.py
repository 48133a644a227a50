"""What a study file may say."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sweeplab.errors import InputError, unknown_name

M = TypeVar("M", bound=BaseModel)
# Names become file names.
Name = Annotated[str, Field(pattern=r"^\w[\w-]*$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Spacing(Strict):
    """`{ from = 0, to = 1, count = 11 }`, or `{ count = 100 }` for 0 to 99."""

    start: float | None = Field(None, alias="from", allow_inf_nan=False)
    stop: float | None = Field(None, alias="to", allow_inf_nan=False)
    count: int = Field(ge=1, le=10**7)
    log: bool = False


class Link(Strict):
    """An analysis, and what it takes from an earlier sweep."""

    analysis: str
    inputs: str | None = None
    select: dict[str, Any] = {}
    rename: dict[str, str] = {}


class Sweep(Link):
    grid: dict[str, Any] = {}
    group_by: str | None = None


class Exploration(Link):
    """Its other keys are arguments of its section's function."""

    model_config = ConfigDict(extra="allow", strict=True)
    analysis: str = ""
    fixed: dict[str, Any] = {}


class Table(Strict):
    sweep: str
    title: str = ""
    summary: str | None = None
    columns: list[str] = []
    select: dict[str, Any] = {}


class StudyFile(Strict):
    title: str = ""
    description: str = ""
    sweeps: dict[Name, Sweep] = {}
    sensitivities: dict[Name, Exploration] = {}
    boundaries: dict[Name, Exploration] = {}
    importances: dict[Name, Exploration] = {}
    regions: dict[Name, Exploration] = {}
    matches: dict[Name, Exploration] = {}
    tables: dict[Name, Table] = {}


_SECTIONS: dict[str, type[BaseModel]] = {"sweeps": Sweep, "tables": Table}


def validated(model: type[M], content: Any) -> M:
    """Return `content` as a `model`, or raise one plain line for each of its mistakes."""
    try:
        return model.model_validate(content)
    except ValidationError as invalid:
        lines = []
        for error in invalid.errors():
            place = [str(part) for part in error["loc"]]
            if error["type"] == "extra_forbidden":
                owner = _SECTIONS[place[0]] if len(place) > 1 else model
                keys = [field.alias or name for name, field in owner.model_fields.items()]
                problem = str(unknown_name("key", place.pop(), keys))
            elif error["type"] == "string_pattern_mismatch":
                problem, place = "Use only letters, digits, _ and - in a name.", place[:-1]
            else:
                problem = re.sub(r"a valid dictionary.*", "a table", error["msg"]) + "."
            lines.append(f"{'.'.join(place)}: {problem}" if place else problem)
        raise InputError("\n".join(lines)) from None
