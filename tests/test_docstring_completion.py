import pickle

import sweeplab as sl
from sweeplab.contract import Result, analysis, documented
from sweeplab.contract.docstrings import entries_of, sections_of
from sweeplab.engine.fingerprint import Fingerprint


def built_in():
    def spread(kappa, size, beta=None, *, seed=0, lag: int | None = 0, store=None):
        """Measure a spread.

        Parameters
        ----------
        size : int
            How many.

            A second paragraph.
        seed : int
            My own words.

        Examples
        --------
        >>> 1
        1
        """
        return {"spread": kappa * size}

    spread.__module__ = "sweeplab.anywhere"
    return spread


def described(function):
    entries = entries_of(sections_of(function.__doc__)["Parameters"])
    return {entry.names[0]: " ".join(entry.text.split()) for entry in entries}


def test_shared_parameters_fill_the_gaps_in_the_signatures_order():
    found = described(documented(built_in()))
    assert list(found) == ["kappa", "size", "seed", "lag", "store"]  # beta's None is unexplained
    assert "per month" in found["kappa"]
    assert found["size"] == "size : int How many. A second paragraph."
    assert found["seed"] == "seed : int My own words."
    assert found["lag"].endswith("None is the model in continuous time.")


def test_results_are_listed_before_the_examples():
    results = {"spread": Result("The spread", "log price", ("time",)), "n": Result("A count")}
    labelled = analysis(results, over=["kappa"])(built_in())
    sections = sections_of(labelled.__doc__)
    assert list(sections) == ["", "Parameters", "Returns", "Examples"]
    assert sections["Returns"].splitlines() == [
        "xarray.Dataset",
        "    - ``spread`` (log price; along ``time``): The spread",
        "    - ``n``: A count",
    ]
    assert described(labelled)["kappa"].startswith("kappa : float or array_like")


def test_a_users_kappa_is_not_taken_for_ours():
    @sl.analysis({"y": sl.Result("Output")})
    def heat(kappa):
        """Conduct heat."""

    @sl.continuous_model(states={"x": 0.0})
    def cooling(x, dt, *, kappa):
        return {"x": -kappa * x * dt}

    assert "towards value" not in heat.__doc__ + cooling.simulate.__doc__
    assert "``y``: Output" in heat.__doc__
    assert "``x_mean``" in cooling.simulate.__doc__


def test_fingerprints_and_pickles_are_as_without_it():
    assert Fingerprint(documented(built_in())).parts == Fingerprint(built_in()).parts
    assert pickle.loads(pickle.dumps(sl.simulate)) is sl.simulate


def test_a_function_without_a_docstring_keeps_none():
    """That is every function under python -OO."""
    stripped = built_in()
    stripped.__doc__ = None
    assert analysis({"spread": Result("The spread")})(stripped).__doc__ is None
    assert documented(stripped).__doc__ is None
