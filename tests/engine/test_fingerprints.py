"""Each way of writing a model must show an edit, and show none after a run or a restart."""
# ruff: noqa: E501

import importlib
import sys

import numpy as np
import pytest

from sweeplab.engine.fingerprint import Fingerprint
from sweeplab.engine.installed import is_library

HEAD = "import abc, dataclasses, enum, functools, typing, numba, numpy as np, pandas as pd\n"
# Each defines f, and depends on the number that replaces K.
WAYS = {
    "named partial": "def g(x, k): return x * k\nf = functools.update_wrapper(functools.partial(g, k=K), g)",
    "wrapper of a library's function": "@functools.wraps(np.mean)\ndef f(x): return K * x",
    "decorator with an argument": "def by(k):\n def d(g):\n  @functools.wraps(g)\n  def w(x): return k * g(x)\n  return w\n return d\n@by(K)\ndef f(x): return x",
    "singledispatch": "@functools.singledispatch\ndef f(x): return x\n@f.register(int)\ndef _(x): return K * x",
    "context manager": "import contextlib\n@contextlib.contextmanager\ndef c(): yield K\ndef f(x):\n with c() as k: return k",
    "__new__": "class A:\n def __new__(cls, x): return K * x\nf = A",
    "cached __call__": "class A:\n @functools.cache\n def __call__(self, x): return K * x\nf = A()",
    "setter": "class A:\n @property\n def v(s): return s._v\n @v.setter\n def v(s, x): s._v = K * x\ndef f(x):\n a = A()\n a.v = x\n return a.v",
    "cached property": "class A:\n @functools.cached_property\n def k(s): return K\na = A()\ndef f(x): return a.k",
    "base class": "class A(abc.ABC):\n k = K\nclass B(A):\n def g(s, x): return s.k * x\nf = B().g",
    "default factory": "@dataclasses.dataclass(slots=True)\nclass A:\n k: list = dataclasses.field(default_factory=lambda: [K])\ndef f(x): return A().k",
    "named tuple": "class A(typing.NamedTuple):\n k: int = K\ndef f(x): return A().k",
    "enum": "class A(enum.Enum):\n k = K\ndef f(x): return A.k.value",
    "pydantic": "import pydantic\nclass A(pydantic.BaseModel):\n k: int = K\ndef f(x): return A().k",
    "globals()": "def model_a(x): return K * x\ndef f(x): return globals()['model_' + 'a'](x)",
    "eval": "k = K\ndef f(x): return eval('k * x')",
    "frozen distribution": "from scipy import stats\nlaw = stats.t(K)\ndef f(x): return law.cdf(x), law.rvs()",
    "global generator": "from numpy.random import seed\nfrom random import gauss\ndef f(x): return seed(x), gauss(0, K)",
    "spline": "from scipy.interpolate import CubicSpline\nf = CubicSpline([0, 1, 2], [0, K, 1])",
    "table": "t = pd.DataFrame({'k': [K], 'c': pd.Categorical(['a'])}, pd.period_range('2000', periods=1, freq='M'))\ndef f(x): return t.k.loc['2000-01']",
    "jitclass": "@numba.experimental.jitclass([])\nclass A:\n def __init__(s): pass\n def g(s): return K\ndef f(x): return x or A().g()",
    "numba ufunc": "@numba.vectorize\ndef g(x): return K * x\ndef f(x): return x or g(x)",
    "numba signature": "@numba.njit(f'float{2**K}(float64)')\ndef f(x): return x",
}  # fmt: skip


def written(way, k):
    cell = {"__name__": "__main__"}
    exec(HEAD + WAYS[way].replace("K", str(k)), cell)
    return cell["f"]


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_is_a_change_and_a_run_is_none(way):
    function = written(way, 5)
    before = Fingerprint(function).parts
    function(1), np.random.normal()  # noqa: NPY002
    assert Fingerprint(function).parts == before
    assert Fingerprint(written(way, 5)).parts == before
    assert Fingerprint(written(way, 6)).parts != before


def test_two_library_functions_of_one_name_differ():
    def parts(statement):
        cell = {"__name__": "__main__"}
        exec(f"{statement}\ndef f(x): return g(x)", cell)
        return Fingerprint(cell["f"]).parts

    for one, other, name in [
        ("scipy.linalg", "scipy.sparse.linalg", "norm"),
        ("math", "numpy", "sin"),
    ]:
        assert parts(f"from {one} import {name} as g") != parts(f"from {other} import {name} as g")


@pytest.mark.parametrize(
    "model",
    [
        "def f(x):\n from . import near\n return near.gain(x)",
        "def f(x):\n from .near import gain\n return gain(x)",
        "def f(x):\n from ..far import gain\n return gain(x)",
        "def f(x):\n from lab import far\n return far.gain(x)",
        "def f(x):\n import lab.far as m\n return m.gain(x)",
        "def f(x):\n import lab.far\n return lab.far.gain(x)",
        "from lab import far\ndef use(m, x): return m.gain(x)\ndef f(x): return use(far, x)",
        "from lab import far\nMODELS = {'a': far}\ndef f(x): return MODELS['a'].gain(x)",
        "from lab import far\ndef f(x, m=far): return m.gain(x)",
        "import sched\ndef f(x): return sched.gain(x)",  # a name that Python has too
    ],
)
def test_an_edit_in_a_package_is_seen_however_it_is_imported(tmp_path, monkeypatch, model):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "lab" / "inner").mkdir(parents=True)
    (tmp_path / "lab" / "inner" / "model.py").write_text(model)

    def parts(k):
        for path in ("lab/far.py", "lab/inner/near.py", "sched.py"):
            (tmp_path / path).write_text(f"def gain(x): return {k} * x")
        monkeypatch.delitem(sys.modules, "sched", raising=False)
        importlib.invalidate_caches(), is_library.cache_clear()
        try:
            function = importlib.import_module("lab.inner.model").f
            before = Fingerprint(function).parts
            assert function(1) == k
            assert Fingerprint(function).parts == before
            return before
        finally:
            for name in [name for name in sys.modules if name.split(".")[0] in ("lab", "sched")]:
                del sys.modules[name]

    assert parts(2) == parts(2) != parts(3)


@pytest.mark.parametrize(("name", "is_listed"), [("targeted", True), ("beside_it", False)])
def test_a_library_outside_site_packages_is_known_by_its_record(
    tmp_path, monkeypatch, name, is_listed
):
    for folder in (name, "targeted-1.0.dist-info"):
        (tmp_path / folder).mkdir()
    (tmp_path / "targeted-1.0.dist-info" / "RECORD").write_text("targeted/__init__.py,,\n")
    (tmp_path / name / "__init__.py").write_text("def helper(x): return x")
    monkeypatch.syspath_prepend(tmp_path)
    helper = importlib.import_module(name).helper
    assert ("helper" not in Fingerprint(lambda x: helper(x)).parts) == is_listed
