import functools
import importlib
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

import sweeplab as sl
from sweeplab.engine.fingerprint import Fingerprint
from sweeplab.errors import MismatchError, StoreError
from sweeplab.store.addresses import locate

sweep = functools.partial(sl.sweep, workers=1, progress=False)

CODE = """
import dataclasses, functools
import numba
import numpy as np
SCALE = 2
TABLE = np.array([1.0, 5.0])
UNUSED = 1

@dataclasses.dataclass
class Settings:
    offset: float = 7.0
    def shifted(self, x):
        return x - self.offset

@numba.njit
def compiled(x):
    return x + 11

@functools.lru_cache
def cached(x):
    return x + 12

def helper(x, power=3):
    return x ** power * SCALE

def make(k):
    return lambda x: x * k

closure = make(13)
partial = functools.partial(helper, power=14)
vectorised = np.vectorize(lambda x: x + 15)

def model(x):
    'Docs.'
    if x > 1e9:
        return {"y": compiled(x) + vectorised(x)}
    nested = sum(i * 16 for i in range(2))
    return {"y": helper(x) + TABLE[1] + Settings().shifted(x) + cached(x) + closure(x) + partial(x) + nested}
"""  # noqa: E501


def notebook(code):
    cell = {"__name__": "__main__"}
    exec(code, cell)
    return cell["model"]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("SCALE = 2", "SCALE = 3", "SCALE in helper"),
        ("5.0]", "6.0]", "TABLE in model"),
        ("= 7.0", "= 8.0", "Settings"),
        ("x - self", "x + self", "Settings.shifted"),
        ("x + 11", "x + 1", "compiled"),
        ("x + 12", "x + 1", "cached"),
        ("power=3", "power=4", "helper"),
        ("make(13)", "make(1)", "k in make"),
        ("power=14", "power=1", "model"),
        ("x + 15", "x + 1", "<lambda>"),
        ("i * 16", "i * 1", "model"),
        ("x > 1e9", "x >= 1e9", "model"),
    ],
)
def test_an_edit_is_refused_by_name(store, files_of, old, new, named):
    sweep(notebook(CODE), {"x": [1]}, store=store)
    before = files_of(store)
    with pytest.raises(MismatchError, match=f"the code changed: .*{named}"):
        sweep(notebook(CODE.replace(old, new)), {"x": [1, 2]}, store=store)
    assert files_of(store) == before


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def model", "# A comment.\n\n\ndef model"),
        ("    'Docs.'\n", ""),
        ("x ** power * SCALE", "(\n  x ** power  # why\n  * SCALE\n)"),
        ("UNUSED = 1", "UNUSED = 2"),
        ("def helper(x,", "def helper(x: float,"),
    ],
)
def test_what_cannot_change_a_result_is_no_change(old, new):
    assert Fingerprint(notebook(CODE)).parts == Fingerprint(notebook(CODE.replace(old, new))).parts


def test_running_a_function_does_not_change_its_fingerprint():
    model = notebook(CODE)
    before = Fingerprint(model).parts
    model(2e9), model(1)
    assert Fingerprint(model).parts == before


def test_a_fresh_process_finds_the_same_fingerprints(spawn):
    script = (
        f"import sweeplab as sl\n{CODE}\nWORDS = {{'a', 'b', 'c'}}\n"
        "from sweeplab.engine.fingerprint import Fingerprint\n"
        "def outer(x): return model(x), WORDS, x in {'p', 'q', 'r'}, sl.calibrate, sl.simulate\n"
        "parts = Fingerprint(outer).parts\n"
    )
    fresh = spawn(
        "python", "-c", f"{script}print(parts)", env={"PYTHONHASHSEED": "1"}, stdout=-1, text=True
    )
    exec(script, here := {"__name__": "__main__"})
    assert fresh.communicate()[0].strip() == str(here["parts"])
    assert "WORDS in outer" in here["parts"]


@pytest.mark.parametrize(
    "use",
    [
        "import helpers\ndef model(x): return {'y': helpers.gain(x)}",
        "def model(x):\n  from helpers import gain\n  return {'y': gain(x)}",
        "import helpers\ndef model(x): return {'y': getattr(helpers, 'ga' + 'in')(x)}",
    ],
)
def test_an_edit_in_another_module_is_seen(tmp_path, monkeypatch, store, use):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(factor):
        (tmp_path / "helpers.py").write_text(f"def gain(x): return x * {factor}")
        sys.modules.pop("helpers", None)
        importlib.invalidate_caches()
        return sweep(notebook(textwrap.dedent(use)), {"x": [1]}, store=store)

    run(2), run(2)
    with pytest.raises(MismatchError, match="gain"):
        run(30)


def mean(prices, scale=1.0, k=0):
    if prices.min() < 0:
        raise ValueError("negative")
    return {"mean": prices.mean() * scale}


PRICES = pd.Series([1.0, 2.0], pd.to_datetime(["2000-01-31", "2000-02-29"]))
GRID = {"asset": {"US": {"prices": PRICES}}, "k": [1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale": 2.0}, "scale was 1.0, and is 2.0"),
        ({"more": {"a": {"scale": 2.0}}}, "its axes are"),
        ({"asset": {"US": {"prices": PRICES * 2}}}, "prices holds other data at asset='US'"),
        ({"asset": {"US": {"prices": PRICES.shift(1, "ME")}}}, "prices holds other data"),
        ({"asset": {"US": {"prices": PRICES, "scale": 3}}}, "scale was 1.0, and is 3.0, at asset"),
        ({"k": ["one"]}, "cannot also hold 'one'"),
    ],
)
def test_other_arguments_or_data_are_refused(store, files_of, change, message):
    sweep(mean, GRID, store=store)
    before = files_of(store)
    with pytest.raises(MismatchError, match=message):
        sweep(mean, GRID | change, store=store)
    assert files_of(store) == before


def test_a_default_spelt_out_is_no_change(store):
    sweep(mean, GRID, store=store)
    assert sweep(mean, GRID | {"scale": 1, "k": [1, 2]}, store=store).sizes["k"] == 2


def test_a_function_passed_as_an_argument_is_fingerprinted(store):
    def apply(x, f):
        return {"y": f(x)}

    sweep(apply, {"x": [1], "f": lambda x: x + 1}, store=store)
    with pytest.raises(MismatchError, match="f holds other data"):
        sweep(apply, {"x": [1], "f": lambda x: x + 2}, store=store)


def test_the_data_of_a_failed_case_may_be_corrected(store):
    sweep(mean, {"asset": {"US": {"prices": PRICES}, "UK": {"prices": -PRICES}}}, store=store)
    sweep(mean, {"asset": {"UK": {"prices": 2 * PRICES}}}, store=store)
    assert sl.open(store)["mean"].values.tolist() == [3, 1.5]


def test_overwrite_replaces_the_cube_and_keeps_other_files(store):
    sweep(mean, GRID, store=store)
    (store / "notes.txt").write_text("mine")
    with pytest.raises(sl.SweeplabError, match="ZeroDivisionError"):
        sweep(lambda x: 1 / 0, {"x": [1]}, store=store, overwrite=True)
    assert sl.open(store)["mean"] == 1.5  # a broken analysis does not cost the old cube
    cube = sweep(lambda k: {"mean": 1 / k}, {"k": [0, 2]}, store=store, overwrite=True)
    np.testing.assert_array_equal(cube["mean"], [np.nan, 0.5])
    assert not list(store.glob("prices/*"))
    assert (store / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.tex", "zarr.json", "status/mine.txt"])
def test_a_folder_that_is_no_cube_is_never_touched(store, files_of, name):
    (store / name).parent.mkdir(parents=True)
    (store / name).write_text("{}")
    with pytest.raises(StoreError, match="not a sweeplab cube"):
        sweep(mean, GRID, store=store, overwrite=True)
    assert files_of(store) == {store / name: b"{}"}


def test_a_second_driver_is_refused(store):
    with locate(store).lock("first"), pytest.raises(StoreError, match="Another sweep"):
        sweep(mean, GRID, store=store)


def test_changed_data_is_refused_even_for_cells_that_are_all_new(store):
    sweep(mean, GRID, store=store)
    with pytest.raises(MismatchError, match="prices holds other data at asset='US'"):
        sweep(mean, {"asset": {"US": {"prices": 2 * PRICES}}, "k": [2]}, store=store)


def test_a_new_case_may_set_a_field_that_the_others_left_at_its_default(store):
    def run(**cases):
        cases = {label: {"prices": PRICES} | fields for label, fields in cases.items()}
        sweep(mean, {"asset": cases}, store=store)
        return sl.open(store)

    run(A={})
    assert run(B={"scale": 2.0}).scale.values.tolist() == [1, 2]
    assert run(C={})["mean"].values.tolist() == [1.5, 3, 1.5]
    with pytest.raises(MismatchError, match=r"scale was 2\.0, and is 1\.0, at asset='B'"):
        run(B={})


def test_overwrite_keeps_a_cube_that_is_stored_inside(store):
    sweep(mean, GRID, store=store)
    sweep(mean, GRID, store=store / "inner.zarr")
    sweep(mean, GRID, store=store, overwrite=True)
    assert sl.open(store / "inner.zarr")["mean"] == 1.5
