"""Count a noiseless model's attractors, from several starts. Others may lie beyond their reach."""

from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Indices
from sweeplab.numerics.dynamics.attractor_names import Attractor
from sweeplab.numerics.dynamics.attractors import Orbits, follow_orbits, nudges
from sweeplab.numerics.dynamics.fixed_points import fixed_points
from sweeplab.numerics.dynamics.pilot import Job, directions


class _Boxes(NamedTuple):
    """The ranges that attractors cover, as [state, cell, start]."""

    low: Floats
    high: Floats
    slack: Floats  # by which the ends may be off
    counts: Bools  # [cell, start]


def _boxes(orbits: Orbits, counts: Bools, states: int, cells: int) -> _Boxes:
    share = np.select([~orbits.settled, orbits.kind == Attractor.CYCLE], [3.0, 0.005], 0.2)
    slack = share * (orbits.high - orbits.low) + 1e-6 * (orbits.extent + abs(orbits.high))
    low, high, slack = np.array([orbits.low, orbits.high, slack])[:, :states].reshape(
        3, states, cells, -1
    )
    return _Boxes(
        low, high, slack, (counts & (orbits.kind != Attractor.DIVERGED)).reshape(cells, -1)
    )


def _other_starts(job: Job, first: Orbits, count: int) -> Floats:
    """As [state, cell · start]: near and far, on the scale of the first attractor."""
    states = len(job.starts)
    reach = np.fmax(np.fmax(abs(first.low), abs(first.high))[:states], abs(job.starts))
    size = np.where(reach > 1e-4, reach, 1.0)
    radii = np.repeat(np.geomspace(3, 0.03, (count + 1) // 2), 2)[: count - 1]
    away = size[..., None] * (radii * directions(states, count - 1))[:, None]
    # Where a model is symmetric, an attractor's mirror image is another.
    mirrored = -np.where(np.isnan(first.states), job.starts, first.states)
    return np.dstack([mirrored, job.starts[..., None] + away]).reshape(states, -1)


def count_attractors(job: Job, first: Orbits, starts: int, most_steps: int) -> Indices:
    """`first` holds the orbits from the declared start, which is one of the `starts`."""
    states, cells = job.starts.shape
    found = [_boxes(first, np.ones(cells, bool), states, cells)]
    if starts > 1:
        others = _other_starts(job, first, starts - 1)
        parameters = job.take(np.repeat(np.arange(cells), starts - 1)).parameters
        orbits = follow_orbits(job.equations, parameters, others, most_steps, is_rough=True)
        roots = fixed_points(job.equations, parameters, others)
        places = roots.states.reshape(states, cells, -1)
        is_stable = (roots.converged & (roots.exponent < -1e-9)).reshape(cells, -1)
        found += [
            _boxes(orbits, orbits.settled, states, cells),
            _Boxes(places, places, 1e-6 * abs(places), is_stable),
        ]
    low, high, slack, counts = (
        np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)
    )
    slack += 4 * nudges(job.starts)[..., None]
    for later in range(1, counts.shape[1]):
        gap = np.maximum(
            abs(low[..., :later] - low[..., [later]]), abs(high[..., :later] - high[..., [later]])
        )
        is_same = (gap <= slack[..., :later] + slack[..., [later]]).all(axis=0)
        counts[:, later] &= ~(is_same & counts[:, :later]).any(axis=1)
    return np.asarray(counts.sum(axis=1))
