"""Everything public describes its parameters and results, and has an example that runs.

To check one name: pytest tests/test_docstrings.py -k "[simulate]"
"""

import doctest
import fnmatch
import functools
import inspect

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweeplab as sl
from sweeplab import views
from sweeplab.contract import spec_of
from sweeplab.contract.docstrings import entries_of, parameters_of, sections_of


@sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
def reverting(x, dt, dw, *, own):
    return {"x": -own * x * dt + dw}


METHODS = [
    name
    for name, member in vars(sl.Model).items()
    if isinstance(member, functools.cached_property) and not name.startswith("_")
]
PUBLIC = {
    **{name: (sl, name) for name in sl.__all__ if name != "models"},
    **{f"Model.{name}": (reverting, name) for name in METHODS},
    **{f"views.{name}": (views, name) for name in views.__all__},
}


def is_error(subject):
    return inspect.isclass(subject) and issubclass(subject, Exception)


@pytest.mark.parametrize("name", PUBLIC)
def test_it_is_described(name):
    subject = getattr(*PUBLIC[name])
    sections = sections_of(subject.__doc__)
    assert sections[""], "It has no summary."
    if is_error(subject):
        return

    entries = [e for e in entries_of(sections.get("Parameters", "")) if "\n" in e.text]
    patterns = [n.replace("*", "[*]").replace("NAME", "*") for e in entries for n in e.names]
    # A model's own parameters are described together.
    taken = ["**parameters" if p == "own" else p for p in parameters_of(subject)]
    faults = [
        f"{parameter} has no description"
        for parameter in taken
        if not any(fnmatch.fnmatchcase(parameter, pattern) for pattern in patterns)
    ]
    faults += [f"{p} is described but not taken" for p in patterns if not fnmatch.filter(taken, p)]

    returns = sections.get("Returns", "")
    is_void = inspect.signature(subject).return_annotation in (None, "None")
    if not (inspect.isclass(subject) or is_void or "\n" in returns):
        faults.append("what it returns has no description")
    faults += [
        f"the result {result} has no description"
        for result, labels in spec_of(subject).results.items()
        if not labels.long_name or f"``{result}``" not in returns
    ]
    if ">>>" not in sections.get("Examples", ""):
        faults.append("it has no example")
    assert not faults, "; ".join(faults)


def record_results(owner, name, monkeypatch):
    """Collect the Datasets that a function returns, if it does not declare its results."""
    function, returned = getattr(owner, name), []

    def recording(*args, **kwargs):
        returned.append(function(*args, **kwargs))
        return returned[-1]

    returns = getattr(function, "__annotations__", {}).get("return")
    if "Dataset" in str(returns) and not spec_of(function).results:
        monkeypatch.setattr(owner, name, functools.wraps(function)(recording))
    return returned


@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    returned = record_results(*PUBLIC[name], monkeypatch)
    subject = getattr(*PUBLIC[name])
    scope = {"__name__": "__main__", "sl": sl, "np": np, "pd": pd, "xr": xr}
    scope[PUBLIC[name][1]] = subject
    example = doctest.DocTestParser().get_doctest(subject.__doc__ or "", scope, name, None, 0)
    report = []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    assert not runner.run(example, out=report.append).failed, "".join(report)

    # A cube, which has a status, holds the results of the example's own function.
    own = [r for r in returned if isinstance(r, xr.Dataset) and "status" not in r]
    results = {n: v for dataset in own for n, v in dataset.data_vars.items()}
    unlabelled = [n for n, variable in results.items() if not variable.attrs.get("long_name")]
    assert [n for n in unlabelled if f"`{n}`" not in subject.__doc__] == []
