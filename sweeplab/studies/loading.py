"""From a study file and `--set` to checked sweeps, before any of them starts."""

import contextlib
import importlib
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeplab.engine.entries import defaults_of
from sweeplab.errors import InputError, unknown_name
from sweeplab.studies.catalogue import find_study, parse_toml, read_toml
from sweeplab.studies.entries import grid_entry, plain
from sweeplab.studies.explorations import SECTIONS, ExplorationStep, exploration_step
from sweeplab.studies.foresight import Outline, checked_outline
from sweeplab.studies.schema import Link, StudyFile, Sweep, validated


@dataclass
class SweepStep:
    settings: Sweep
    analysis: Callable[..., Any]
    grid: dict[str, Any]


@dataclass
class Study:
    name: str
    file: StudyFile
    sweeps: dict[str, SweepStep]
    explorations: dict[str, ExplorationStep]
    summaries: dict[str, Callable[..., Any]]


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def load_study(study: str | Path, settings: Iterable[str] = ()) -> Study:
    """Read a study, or a bundled one by name. Each setting is `SWEEP.ARGUMENT=VALUE`."""
    path = find_study(study)
    content = read_toml(path)
    with located(path.name):
        return build_study(path.stem, validated(StudyFile, content), path.parent, settings)


def build_study(name: str, file: StudyFile, base: Path, settings: Iterable[str] = ()) -> Study:
    steps = [*file.sweeps, *(step for section in SECTIONS for step in getattr(file, section))]
    if not steps:
        raise InputError("It has no sweep. Add a table such as [sweeps.first].")
    if len({step.lower() for step in steps}) < len(steps):
        raise InputError(f"Two of {steps} have the same name, and would share a file.")
    study = Study(name, file, {}, {}, {})
    for step, sweep in file.sweeps.items():
        with located(f"sweeps.{step}"):
            _check_link(sweep, study)
            study.sweeps[step] = SweepStep(sweep, _function(sweep.analysis, base), {})
    for section, kind in SECTIONS.items():
        for step, link in getattr(file, section).items():
            with located(f"{section}.{step}"):
                _check_link(link, study)
                analysis = _function(link.analysis, base) if link.analysis else None
                study.explorations[step] = exploration_step(kind, link, analysis, base)
    for table_name, table in file.tables.items():
        with located(f"tables.{table_name}"):
            if table.sweep not in steps:
                raise unknown_name("sweep", table.sweep, steps)
            if table.summary:
                study.summaries[table_name] = _function(table.summary, base)

    for setting in settings:
        with located(f"--set {setting}"):
            _apply(study, setting)
    for step, built in study.sweeps.items():
        _fill_grid(step, built, base)
    _check(study)
    return study


def _check_link(link: Link, study: Study) -> None:
    if link.inputs is not None and link.inputs not in study.sweeps:
        raise unknown_name("earlier sweep", link.inputs, study.sweeps)
    if link.inputs is None and (link.select or link.rename):
        raise InputError("select and rename apply to inputs, and it has none.")


def _fill_grid(name: str, step: SweepStep, base: Path) -> None:
    grid = {}
    for argument, value in step.settings.grid.items():
        with located(f"sweeps.{name}.grid.{argument}"):
            grid[argument] = (
                step.grid[argument] if argument in step.grid else grid_entry(value, base)
            )
    step.grid = grid | step.grid


def _check(study: Study) -> None:
    outlines: dict[str | None, Outline] = {}
    for name, step in study.sweeps.items():
        with located(f"sweeps.{name}"):
            inputs = outlines.get(step.settings.inputs)
            outlines[name] = checked_outline(step.analysis, step.grid, step.settings, inputs)
    for name, exploration in study.explorations.items():
        with located(name):
            exploration.check()
            if (link := exploration.settings).inputs is not None:
                named = [exploration.options.get("result")] * (exploration.analysis is None)
                outlines[link.inputs].check(link.select, link.rename or filter(None, named))
    for name, table in study.file.tables.items():
        if table.sweep in outlines and not table.summary:
            with located(f"tables.{name}"):
                outlines[table.sweep].check(table.select, table.columns)


def _apply(study: Study, setting: str) -> None:
    """Without a sweep's name, a setting goes to every sweep whose grid has that argument."""
    target, equals, text = setting.partition("=")
    name, _, argument = target.strip().rpartition(".")
    if not equals:
        raise InputError("Write it as ARGUMENT=VALUE or SWEEP.ARGUMENT=VALUE.")
    try:
        value = parse_toml(f"value = {text}", "The value")["value"]
    except tomllib.TOMLDecodeError as error:
        if not text.strip().replace("-", "_").isidentifier():
            raise InputError(
                f"{text!r} is no TOML value, such as 0.1 or [1, 2]: {error}."
            ) from None
        value = text.strip()  # a bare word, whose quotes the shell took
    if name in study.explorations:
        step = study.explorations[name]
        held = step.options.get("fixed")
        is_fixed = held is not None and (
            argument in held or argument not in defaults_of(step.explore)
        )
        (step.options["fixed"] if is_fixed else step.options)[argument] = plain(value)
        return
    if name and name not in study.sweeps:
        raise unknown_name("sweep", name, [*study.sweeps, *study.explorations])
    sweeps = [study.sweeps[name]] if name else _concerned(study, argument)
    entry = grid_entry(value, Path.cwd())
    for sweep in sweeps:
        sweep.grid[argument] = entry
    for step in () if name else study.explorations.values():
        if argument in step.options.get("fixed", ()):
            step.options["fixed"][argument] = entry


def _concerned(study: Study, argument: str) -> list[SweepStep]:
    """The sweeps that set an argument, or else those that take it."""
    steps = study.sweeps.values()
    setting = [step for step in steps if argument in step.settings.grid]
    taking = [step for step in steps if argument in defaults_of(step.analysis)]
    known = [
        *(name for step in steps for name in (*step.settings.grid, *defaults_of(step.analysis))),
        *(name for step in study.explorations.values() for name in step.options.get("fixed", ())),
    ]
    if argument not in known:
        raise unknown_name("argument", argument, known)
    return setting or taking


def _function(name: str, base: Path) -> Callable[..., Any]:
    """A public function, `file.py:function` beside the study, or `package.module:function`.

    Dots lead on to a model's analysis, as in `file.py:market.simulate`.
    """
    source, _, attribute = name.rpartition(":")
    path = (base / source).resolve()
    if source.endswith(".py") and not path.is_file():
        raise InputError(f"There is no file at {path}.")
    sys.path.insert(0, str(path.parent if source.endswith(".py") else base))
    try:
        module = importlib.import_module(
            path.stem if source.endswith(".py") else source or "sweeplab"
        )
    except Exception as error:
        raise InputError(f"Importing {source} failed with {error!r}.") from error
    if source.endswith(".py") and Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise InputError(f"{source} has the name of another Python module. Rename the file.")
    found: Any = module
    *owners, last = attribute.split(".")
    for owner in owners:
        found = _member(found, owner, "model", lambda member: member is not None)
    function: Callable[..., Any] = _member(found, last, "function", callable)
    return function


def _member(owner: object, name: str, kind: str, suits: Callable[[object], bool]) -> Any:
    if not suits(member := getattr(owner, name, None)):
        raise unknown_name(kind, name, [n for n in dir(owner) if n[0].islower()])
    return member
