"""`keep=True` accepts an edit for the whole cube, so it must have looked at the whole cube."""

import functools
import json
import time

import numpy as np
import pytest

import sweeplab as sl
from sweeplab.engine.repeats import Repeats
from sweeplab.errors import ClusterError, InputError, MismatchError

sweep = functools.partial(sl.sweep, workers=1, progress=False)
keep = functools.partial(sweep, keep=True)


def note(store, **more):
    notes = store / "status" / "notes"
    notes.write_text(json.dumps(json.loads(notes.read_text()) | more))


def plain(x):
    return {"y": x}


def test_undoing_a_kept_edit_is_checked_on_the_cells_of_the_edit(store):
    sweep(plain, {"x": [*range(20_000), *range(20_002, 30_000)]}, store=store)
    note(store, seconds=60)
    keep(lambda x: {"y": x * (1 + (x == 20_001))}, {"x": [20_000, 20_001]}, store=store)
    with pytest.raises(MismatchError, match="code changed"):
        sweep(plain, {"x": [-1]}, store=store)
    note(store, seconds=60)
    with pytest.raises(MismatchError, match=r"x=20001, y was 40002"):
        keep(plain, {"x": [-1]}, store=store)


def test_a_harmless_edit_can_be_undone(store):
    for x, version in enumerate([plain, lambda x: {"y": x + 0}, plain]):
        keep(version, {"x": [x]}, store=store)
    assert sweep(plain, {"x": range(4)}, store=store).code_version.values.tolist() == [0, 1, 0, 0]


def test_cases_that_the_grid_omits_are_checked(store):
    cases = {label: {"m": m} for m, label in enumerate("abc", 1)}
    sweep(lambda s, m: {"y": s * m}, {"case": cases, "s": [1, 2]}, store=store)
    grid = {"case": {"a": cases["a"]}, "s": [1, 2]}
    with pytest.raises(MismatchError, match=r"2 of 6 .* case='b'"):
        keep(lambda s, m: {"y": s * m * (1 + (m == 2))}, grid, store=store)


def test_omitted_cases_that_cannot_be_rebuilt_are_named(store):
    cases = {label: {"m": np.ones((2, n))} for n, label in enumerate("ab", 1)}
    sweep(lambda m: {"y": m.sum()}, {"case": cases}, store=store)
    edited = functools.partial(keep, lambda m: {"y": m.size}, store=store)
    with pytest.raises(MismatchError, match="cannot be checked: case='b'"):
        edited({"case": {"a": cases["a"]}})
    assert edited({"case": cases}).y.values.tolist() == [2, 4]


@pytest.mark.parametrize("changed", range(4))
def test_each_member_of_a_group_is_compared(store, changed):
    grid = {"case": sl.Cases({i: {"x": i, "kind": i % 2} for i in range(4)}, optional="kind")}
    run = functools.partial(keep, grid=grid, store=store, group_by="kind")
    run(lambda x: {"y": x})
    with pytest.raises(MismatchError, match=f"case={changed}"):
        run(lambda x: {"y": {k: v + (v == changed) for k, v in x.items()}})


def test_a_result_that_does_not_repeat_must_be_named(store, capsys):
    def noisy(gain):
        return lambda x: {"y": gain * x + np.random.default_rng().normal(), "n": 500}

    sweep(noisy(1), {"x": range(4)}, store=store)
    with pytest.raises(MismatchError, match=r"another y each time.*unchecked="):
        keep(noisy(1000), {"x": range(6)}, store=store)
    keep(noisy(1000), {"x": range(6)}, store=store, unchecked="y")
    assert "(y not compared)" in capsys.readouterr().err


def test_quick_cells_are_all_checked(store):
    grid = {"x": range(40), "seed": range(40)}
    sweep(lambda x, seed: {"y": x}, grid, store=store)
    with pytest.raises(MismatchError, match=r"1 of 1600 .* x=19, seed=15"):
        keep(lambda x, seed: {"y": x + ((x, seed) == (19, 15))}, grid, store=store)


def test_each_label_is_checked_even_if_cells_are_slow(store):
    grid = {"name": [f"a{i}" for i in range(40)], "seed": range(3)}
    sweep(lambda name, seed: {"y": seed}, grid, store=store)
    note(store, seconds=60)
    with pytest.raises(MismatchError, match=r"1 of 40 .* name='a22'"):
        keep(lambda name, seed: {"y": seed + (name == "a22")}, grid, store=store)


@pytest.mark.parametrize("name", ["z", "w"])
def test_a_gained_result_does_not_reach_dependants_of_old_cells(store, name):
    sweep(lambda x: {"y": np.nan}, {"x": [1]}, store=store)
    cube = keep(lambda x: {"y": np.nan, name: -x}, {"x": [1, 2]}, store=store)
    signs = sweep(lambda z: {"sign": int(z < 0)}, inputs=cube.rename({name: "z"}))
    np.testing.assert_array_equal(signs.sign, [np.nan, 1])
    assert "before the code returned z" in sl.failures(signs).message[0]
    assert sweep(lambda y: {"one": 1}, inputs=cube).one.values.tolist() == [1, 1]


def test_a_cube_without_axes_is_kept(store):
    for version in (plain, lambda x: {"y": x + 0}, plain):
        assert keep(version, {"x": 2}, store=store).y == 2


def test_a_word_is_no_path_though_a_folder_has_its_name(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("heun", "moved/euler"):
        (tmp_path / folder).mkdir(parents=True)
    run = functools.partial(keep, lambda x, m: {"y": x}, store=store)
    run({"x": [1], "m": "euler"})
    with pytest.raises(MismatchError, match="m was 'euler', and is 'heun'"):
        run({"x": [2], "m": "heun"})
    assert run({"x": [2], "m": "moved/euler"}).y == 2


def test_a_cube_whose_workers_disagreed_is_trusted_again_once_checked(store):
    sweep(plain, {"x": [1]}, store=store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Repeats, "check_cell", lambda self: self.ledger.dispute("They disagree."))
        with pytest.raises(ClusterError, match="may mix their results"):
            sweep(plain, {"x": [2]}, store=store)
    with pytest.raises(MismatchError, match="disagreed"):
        sl.merge([store])
    with pytest.raises(MismatchError, match=r"disagreed.*keep=True"):
        sweep(plain, {"x": [2]}, store=store)
    keep(plain, {"x": [2]}, store=store)
    assert sweep(plain, {"x": [3]}, store=store).y == 3


def test_a_finished_cell_that_overruns_the_timeout_is_no_change(store):
    run = functools.partial(sweep, lambda x: time.sleep(x) or {"y": x}, store=store)
    run({"x": [0.6]})
    with pytest.raises(InputError, match="Raise timeout="):
        run({"x": [0]}, timeout=0.1)
