"""Any model's step in JAX and in scalar numba, with the statistics that `simulate` gathers.

The peers' source is written out from the model's graph, so each model is defined once. It is what a
careful researcher would write: every shared term is computed once, and powers are products.
"""

import itertools
import math

import numba
import numpy as np

from benchmarks.measure import cpu_seconds
from benchmarks.models import Work
from sweeplab import Model
from sweeplab.numerics.compile.calculus import nodes, substitute
from sweeplab.numerics.dynamics.schemes import draw_names, next_states, with_draws
from sweeplab.numerics.dynamics.series_laws import sampled

BINS = 256
_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "less": "<"}


def recorded(work):
    return work.recorded or sampled(work.equations)


def step_function(work, library):
    """`step(states, draws, parameters)` gives the next states, and the series before the step."""
    equations = work.equations
    series = with_draws(equations, [equations.series[name] for name in recorded(work)])
    moved = list(next_states(equations, work.scheme).values())
    moved, series = (substitute(roots, {"dt": work.dt}) for roots in (moved, series))
    names = {}
    groups = {"states": equations.states, "draws": draw_names(equations), "p": equations.parameters}
    for group, members in groups.items():
        names |= {name: f"{group}[{i}]" for i, name in enumerate(members)}
    lines, known = ["def step(states, draws, p):"], {}
    for node in nodes([*moved, *series]):
        args = [known[arg.key] for arg in node.args]
        if not args:
            value = repr(node.value) if node.op == "constant" else names[node.value]
        elif node.op == "negative":
            value = f"-{args[0]}"
        elif node.op in _INFIX:
            value = f" {_INFIX[node.op]} ".join(args)
        else:
            value = f"library.{node.op}({', '.join(args)})"
        known[node.key] = f"v{len(known)}"
        lines.append(f"    {known[node.key]} = {value}")
    tuples = ("".join(f"{known[root.key]}, " for root in roots) for roots in (moved, series))
    scope = {"library": library}
    exec("\n".join([*lines, "    return ({}), ({})".format(*tuples)]), scope)
    return scope["step"]


def numba_step(work):
    """The step, and a function that takes its draws from a Generator."""
    step = numba.njit(step_function(work, np), inline="always", error_model="numpy")
    draws = "".join("generator.standard_normal(), " for _ in draw_names(work.equations))
    return step, numba.njit(eval(f"lambda generator: ({draws})"), inline="always")


def bin_scales(work):
    """The origin and the bins per unit of each series, which the peers are given for nothing."""
    parameters = dict(zip(work.equations.parameters, work.parameters, strict=True))
    path = Model(work.equations).trajectory(**parameters, duration=2000)
    ends = [(float(path[name].min()), float(path[name].max())) for name in recorded(work)]
    return tuple((low, BINS / (high - low)) for low, high in ends)


def scalar_seconds(work):
    """A step of one cell in numba, with its own Generator."""
    (equations, parameters, _, stride, *_), (step, draw) = work, numba_step(work)
    count, scales = len(recorded(work)), bin_scales(work)

    @numba.njit(error_model="numpy", fastmath={"contract"})
    def path(states, parameters, samples, generator):
        moments, histograms = np.zeros((count, 4)), np.zeros((count, BINS), np.int64)
        for _ in range(samples):
            for _ in range(stride - 1):
                states = step(states, draw(generator), parameters)[0]
            states, series = step(states, draw(generator), parameters)
            for i, value in enumerate(series):
                power = 1.0
                for order in range(4):
                    power *= value
                    moments[i, order] += power
                histograms[
                    i, min(max(int((value - scales[i][0]) * scales[i][1]), 0), BINS - 1)
                ] += 1
        return moments, histograms

    arguments = tuple(equations.starts.values()), tuple(map(float, parameters)), 2**21 // stride
    return cpu_seconds(lambda: path(*arguments, np.random.default_rng(0))) / 2**21


def jax_seconds(work, *, shares_seed):
    """A step of one cell in JAX, in the best of several arrangements."""
    import jax
    import jax.numpy as jnp

    equations, parameters, _, stride, *_ = work
    step, motions = step_function(work, jnp), len(draw_names(equations))
    count, scales = len(recorded(work)), bin_scales(work)

    def bins(series):
        places = ((x - low) * scale for x, (low, scale) in zip(series, scales, strict=True))
        return [jnp.clip(place.astype(jnp.int32), 0, BINS - 1) for place in places]

    def one_cell(p, draws, unroll, counts_in_loop):
        def sample(carry, own):
            states, moments, histograms = carry
            states, series = step(states, own[0], p)
            states = jax.lax.scan(
                lambda s, d: (step(s, d, p)[0], None), states, own[1:], unroll=unroll
            )[0]
            moments = [
                [m + x**k for k, m in enumerate(sums, 1)]
                for x, sums in zip(series, moments, strict=True)
            ]
            if not counts_in_loop:
                return (states, moments, histograms), bins(series)
            histograms = [h.at[i].add(1) for h, i in zip(histograms, bins(series), strict=True)]
            return (states, moments, histograms), None

        empty = [jnp.zeros(BINS, jnp.int32)] * count * counts_in_loop
        start = tuple(equations.starts.values()), [[0.0] * 4] * count, empty
        (_, moments, histograms), places = jax.lax.scan(sample, start, draws)
        return moments, histograms if counts_in_loop else [
            jnp.bincount(x, length=BINS) for x in places
        ]

    def timed(cells, unroll, counts_in_loop):
        steps = 2**21 // cells
        shape = steps // stride, stride, motions

        @jax.jit
        def run(table, key):
            draws = jax.random.normal(key, shape if shares_seed else (*shape, cells))
            axes = 1, None if shares_seed else 3
            return jax.vmap(lambda p, d: one_cell(p, d, unroll, counts_in_loop), axes)(table, draws)

        table = jnp.asarray(np.outer(parameters, np.linspace(0.99, 1.01, cells)))
        return cpu_seconds(lambda: jax.block_until_ready(run(table, jax.random.key(0)))) / 2**21

    unrolls = (1, 3) if stride > 1 else (1,)
    tried = (
        itertools.product((256, 2048), unrolls, (True, False)) if shares_seed else [(512, 1, True)]
    )
    return min(timed(*arrangement) for arrangement in tried)


def fastest_with_own_seeds(work):
    """The name of the faster peer when each cell has its own noise, and its seconds a step."""
    peers = {"scalar numba": scalar_seconds(work), "JAX": jax_seconds(work, shares_seed=False)}
    return min(peers.items(), key=lambda peer: peer[1])


def jax_hessian(work, skipped=0):
    """`hessian(parameters, draws)` of the one recorded series, by `jax.jacfwd`."""
    import jax
    import jax.numpy as jnp

    step, starts = step_function(work, jnp), tuple(work.equations.starts.values())

    def hessian(p, draws):
        def path(p):
            return (jax.lax.scan(lambda s, d: step(s, d, p), starts, draws)[1][0][skipped:],) * 2

        slopes, values = jax.jacfwd(path, has_aux=True)(p)
        return 2 * jnp.outer(p, p) * (slopes.T @ slopes) / (len(values) * values.var())

    return hessian


def jax_hessian_seconds(work, steps):
    """`jax.jacfwd` under `vmap`, a cell, handed its noise and stopping at the matrix."""
    import jax
    import jax.numpy as jnp

    run = jax.jit(jax.vmap(jax_hessian(work), (0, None)))
    shape = steps, len(draw_names(work.equations))
    draws = jnp.asarray(np.random.default_rng(0).standard_normal(shape))

    def timed(cells):
        table = jnp.tile(jnp.asarray(work.parameters), (cells, 1))
        return cpu_seconds(lambda: run(table, draws).block_until_ready()) / cells

    return min(timed(64), timed(256))


def jax_exponents(equations, table, steps):
    """Return a call that gives a map's largest exponent for each column of parameters in `table`.

    It rescales its tangent every 16th step, as we do, and leaves out the first fifth as a
    transient.
    """
    import jax
    import jax.numpy as jnp

    step, count = step_function(Work(equations, [], 1.0), jnp), len(equations.states)

    def exponent(p):
        def move(pair, _):
            return jax.jvp(lambda s: step(s, (), p)[0], pair[:1], pair[1:]), None

        def block(_, carry):
            states, probe = jax.lax.scan(move, carry[:2], length=16, unroll=4)[0]
            size = sum(map(abs, probe))
            return states, tuple(x / size for x in probe), carry[2] + jnp.log(size)

        start = tuple(equations.starts.values()), (1 / math.sqrt(count),) * count, 0.0
        warm = jax.lax.fori_loop(0, steps // 80, block, start)
        return jax.lax.fori_loop(0, steps // 20, block, (*warm[:2], 0.0))[2] / (steps // 20 * 16)

    # Blocks that fit in the cache are faster than the whole map at once.
    run = jax.jit(lambda columns: jax.lax.map(jax.vmap(exponent, 1), columns))
    blocks = jnp.asarray(table.reshape(len(table), -1, 512).swapaxes(0, 1))
    return lambda: np.asarray(run(blocks)).ravel()
