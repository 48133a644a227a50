"""The paper's way to the mispricing's sensitivities: nudge each parameter, keep the noise."""

import numpy as np

from sweeplab.numerics.arrays import Floats, Seeds
from sweeplab.numerics.chiarella.model import Model, monthly_step
from sweeplab.numerics.chiarella.tangents import Sums, chunk_lengths, shocks
from sweeplab.numerics.compile.jit import lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros, load, store

_STEPS_AT_ONCE = 1024


@lane_kernel
def _walk(state: Floats, noise: Floats, lag: int, path: Floats) -> None:
    """`state` holds the seven parameters, then mispricing, trend and the last return."""
    model = Model(load(state, 0), load(state, 6), load(state, 1), load(state, 2), load(state, 3))
    x, m, r = load(state, 7), load(state, 8), load(state, 9)
    for t in range(len(path)):
        price_shock, value_shock = load(state, 4) * noise[0, t], load(state, 5) * noise[1, t]
        x, m, r = monthly_step(model, lag, x, m, r, price_shock, value_shock)
        store(path, t, x)
    store(state, 7, x)
    store(state, 8, m)
    store(state, 9, r)


def difference_sums(
    theta: Floats,
    seeds: Seeds,
    lag: int,
    edges: list[int],
    *,
    nudge: float,
    central: bool,
) -> Sums:
    """As `tangent_sums`, from paths whose parameters are scaled by 1 + `nudge` or 1 − `nudge`."""
    factors = np.ones((7, WIDTH))
    factors[:, 1:15] += nudge * np.hstack([np.eye(7), -np.eye(7)])
    sums = Sums.zeros(len(seeds), len(edges) - 1)
    blocks = chunk_lengths(edges, _STEPS_AT_ONCE)
    for cell, seed in enumerate(seeds.tolist()):
        state = aligned_zeros(10, WIDTH)
        state[:7] = theta[:, [cell]] * factors
        stream = shocks([seed], blocks)
        for block, lengths in enumerate(blocks):
            for count in lengths:
                paths = aligned_zeros(count, WIDTH)
                _walk(state, next(stream).reshape(2, -1), lag, paths)
                base, up, down = paths[:, :1], paths[:, 1:8], paths[:, 8:15]
                jacobian = (up - down) / (2 * nudge) if central else (up - base) / nudge
                sums.mispricing[cell, block] += base.sum()
                sums.squares[cell, block] += (base * base).sum()
                sums.products[cell, block] += jacobian.T @ jacobian
    return sums
