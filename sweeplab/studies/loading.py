"""From a study file and `--set` to checked sweeps, before any of them starts."""

import contextlib
import importlib
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sweeplab
from sweeplab.engine.entries import defaults_of
from sweeplab.errors import InputError, unknown_name
from sweeplab.exploration.points import check_exploration
from sweeplab.studies.catalogue import find_study, read_toml
from sweeplab.studies.entries import check_options, grid_entry, plain
from sweeplab.studies.foresight import Outline, checked_outline
from sweeplab.studies.schema import Exploration, Link, StudyFile, Sweep, validated


@dataclass
class SweepStep:
    settings: Sweep
    analysis: Callable[..., Any]
    grid: dict[str, Any]


@dataclass
class ExplorationStep:
    settings: Exploration
    explore: Callable[..., Any]
    analysis: Callable[..., Any]
    options: dict[str, Any]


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
    steps = [*file.sweeps, *file.sensitivities, *file.boundaries]
    if not steps:
        raise InputError("It has no sweep. Add a table such as [sweeps.first].")
    if len({step.lower() for step in steps}) < len(steps):
        raise InputError(f"Two of {steps} have the same name, and would share a file.")
    study = Study(name, file, {}, {}, {})
    for step, sweep in file.sweeps.items():
        with located(f"sweeps.{step}"):
            _check_link(sweep, study)
            study.sweeps[step] = SweepStep(sweep, _function(sweep.analysis, base), {})
    for section, explore in (("sensitivities", "sensitivity"), ("boundaries", "refine")):
        for step, exploration in getattr(file, section).items():
            with located(f"{section}.{step}"):
                _check_link(exploration, study)
                study.explorations[step] = _exploration(explore, exploration, base)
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
            if (link := exploration.settings).inputs is None:
                check_exploration(exploration.analysis, exploration.options)
            else:
                outlines[link.inputs].check(link.select, link.rename)
    for name, table in study.file.tables.items():
        if table.sweep in outlines and not table.summary:
            with located(f"tables.{name}"):
                outlines[table.sweep].check(table.select, table.columns)


def _exploration(explore: str, table: Exploration, base: Path) -> ExplorationStep:
    options = plain(table.model_extra or {})
    options["fixed"] = {
        name: grid_entry(value, base) if isinstance(value, dict) else plain(value)
        for name, value in table.fixed.items()
    }
    function, analysis = getattr(sweeplab, explore), _function(table.analysis, base)
    if table.inputs is not None and (explore != "sensitivity" or "bounds" in options):
        raise InputError("Only a sensitivity takes inputs, and then in place of its bounds.")
    check_options(function, analysis, **options | ({"bounds": None} if table.inputs else {}))
    return ExplorationStep(table, function, analysis, options)


def _apply(study: Study, setting: str) -> None:
    """Without a sweep's name, a setting goes to every sweep whose grid has that argument."""
    target, equals, text = setting.partition("=")
    name, _, argument = target.strip().rpartition(".")
    if not equals:
        raise InputError("Write it as ARGUMENT=VALUE or SWEEP.ARGUMENT=VALUE.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        if not text.strip().replace("-", "_").isidentifier():
            raise InputError(
                f"{text!r} is no TOML value, such as 0.1 or [1, 2]: {error}."
            ) from None
        value = text.strip()  # a bare word, whose quotes the shell took
    if name in study.explorations:
        step = study.explorations[name]
        is_fixed = argument in step.options["fixed"] or argument not in defaults_of(step.explore)
        (step.options["fixed"] if is_fixed else step.options)[argument] = plain(value)
        return
    if name and name not in study.sweeps:
        raise unknown_name("sweep", name, [*study.sweeps, *study.explorations])
    sweeps = [study.sweeps[name]] if name else _concerned(study, argument)
    entry = grid_entry(value, Path.cwd())
    for sweep in sweeps:
        sweep.grid[argument] = entry
    for step in () if name else study.explorations.values():
        if argument in step.options["fixed"]:
            step.options["fixed"][argument] = entry


def _concerned(study: Study, argument: str) -> list[SweepStep]:
    """The sweeps that set an argument, or else those that take it."""
    steps = study.sweeps.values()
    setting = [step for step in steps if argument in step.settings.grid]
    taking = [step for step in steps if argument in defaults_of(step.analysis)]
    known = [
        *(name for step in steps for name in (*step.settings.grid, *defaults_of(step.analysis))),
        *(name for step in study.explorations.values() for name in step.options["fixed"]),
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
