from validation.kills import survive


def test_killed_sweeps_and_extensions_end_in_the_unbroken_cube(tmp_path):
    counts = survive(tmp_path, kills=4, seed=1, stages=2)
    assert counts["drivers"] + counts["workers"] >= 4
