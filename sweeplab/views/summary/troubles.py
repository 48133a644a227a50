"""A cube's failed, pending and flagged cells, counted by cause."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract.flags import flag_phrases
from sweeplab.store.failure import message_of
from sweeplab.store.layout import FAILED
from sweeplab.store.reading import tally
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import count, selection, shortened
from sweeplab.views.subjects.entries import Finding, Findings
from sweeplab.views.subjects.groups import is_average, one_a_group

_MOST_FAILURES_READ = 20_000
_MOST_CAUSES = 8
_MOST_FLAGS = 30


def progress(cube: xr.Dataset) -> Findings:
    cells = tally(cube)
    if cells.failed:
        text = f"{cells.failed:,} of {count(sum(cells), 'cell')} failed."
        yield Finding(" ".join([text, *_causes(cube)]), True)
    if cells.pending:
        text = f"The sweep is unfinished: {cells.pending:,} of {sum(cells):,} cells are pending."
        rest = " What follows holds for the other cells only." * bool(cells.done)
        remedy = "To complete it, run it again with a grid that holds every value of its axes."
        yield Finding(f"{text}{rest} {remedy}", True)


def _causes(cube: xr.Dataset) -> list[str]:
    """Each error with its count, the commonest first. Other numbers make no other error."""
    status = cube["status"].to_numpy()
    failed, sentences = np.flatnonzero(status == FAILED), []
    if failed.size > _MOST_FAILURES_READ:  # at random, since a stride can fall in step with an axis
        failed = np.sort(np.random.default_rng(0).choice(failed, _MOST_FAILURES_READ, False))
        sentences.append(f"The counts are among {failed.size:,} of them.")
    places = np.unravel_index(failed, status.shape) if status.ndim else ()
    at = {axis: xr.Variable("row", p) for axis, p in zip(cubes.axes_of(cube), places, strict=True)}
    messages = pd.Series(cube["failure"].variable.isel(at).to_numpy().ravel().tolist())
    messages = messages.map(message_of)
    kinds = messages.str.replace(r"[-+\d.]+", "", regex=True)
    counts = kinds.value_counts()
    for kind, cells in counts.head(_MOST_CAUSES).items():
        row = int(kinds.eq(str(kind)).argmax())
        where = selection(cube.isel({axis: int(p[row]) for axis, p in at.items()}))
        message = shortened(messages[row], 400).removesuffix(".")
        sentences.append(f"{cells:,} × {message}" + f" (first at {where})" * bool(where) + ".")
    if len(rest := counts.iloc[_MOST_CAUSES:]):
        sentences.append(
            f"That leaves {count(len(rest), 'rarer error')} in {count(int(rest.sum()), 'cell')}, "
            "which sweeplab.failures lists."
        )
    return sentences


def flags(data: xr.Dataset) -> Findings:
    """The cells' own caveats, and those of the results that they were computed from."""
    if "flags" in cubes.scalars_of(data):
        texts = cubes.done(one_a_group(data) if is_average(data) else data, "flags")
        noun = "averages" if is_average(data) else "cells"
        if flagged := np.count_nonzero(texts != ""):
            lead = f"{flagged:,} of {len(texts):,} {noun} are flagged"
            yield Finding(f"{lead if len(texts) > 1 else 'Flagged'}: {_phrases(texts)}.", True)
    if "input_flags" in data.coords and (inherited := _phrases(data["input_flags"].to_numpy())):
        yield Finding(f"Some inputs were flagged (see input_flags): {inherited}.", True)


def _phrases(texts: np.ndarray) -> str:
    phrases: Counter[str] = Counter()
    for text, cells in Counter(texts.ravel().tolist()).items():
        # "In 3 of 18 windows" and "in 7 of 8" are one caveat.
        alike = (
            text
            if texts.size == 1
            else re.sub(r"\d+ of \d+", "some", "; ".join(flag_phrases(text)))
        )
        phrases.update(dict.fromkeys(flag_phrases(alike), cells))
    parts = [
        shortened(phrase, 200) + f" ({cells:,})" * (texts.size > 1)
        for phrase, cells in phrases.most_common(_MOST_FLAGS)
    ]
    rest = len(phrases) - len(parts)
    return "; ".join(parts + [f"and {count(rest, 'rarer flag')}"] * bool(rest))
