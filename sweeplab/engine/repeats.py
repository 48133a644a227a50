"""Computing new cells again: to learn which results repeat, and that nothing else sways them.

A result may be swayed by the cells before it, by the others in its batch, or by its worker.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from sweeplab.engine.compare import (
    ROUNDING,
    Values,
    differing,
    first_difference,
    noise,
    scatter,
    succeeded,
)
from sweeplab.engine.dispatch import Block, Dispatcher
from sweeplab.engine.ledger import Ledger
from sweeplab.engine.probe import thinned
from sweeplab.engine.task import Report
from sweeplab.errors import InputError, some
from sweeplab.store.kinds import Array
from sweeplab.store.layout import DONE

_QUICK_SECONDS, _SHARE = 1.0, 0.02
_BATCH_SIZES, _MOST_BATCHES, _BATCH_SECONDS = (4, 32, 256), 16, 0.05
UNCHECKED = "If that result is not meant to repeat, name it in unchecked= (--unchecked)."


def note_scatter(ledger: Ledger, shares: Mapping[str, float], say: Callable[[str], None]) -> None:
    """Rounding widens a result's tolerance. A result that scatters more is left out."""
    notes = ledger.plan.notes
    for name, share in shares.items():
        if share < ROUNDING:
            known = notes.setdefault("scatter", {})
            known[name] = max(share, known.get(name, 0))
    if noisy := sorted(name for name, share in shares.items() if share >= ROUNDING):
        notes["unchecked"] = [*notes.get("unchecked", ()), *noisy]
        if ledger.plan.is_stored:
            say(
                f"A cell gives another {some(noisy)} each time it is computed, as timings and "
                "unseeded noise do. Later runs cannot check such a result."
            )
    ledger.note()


def naming_worker(values: Values, names: list[str], report: Report) -> dict[str, float]:
    """Those of the results that are just the process's id, the host's name or a clock's reading."""
    scalars = {n: values[n].item() for n in names if n in values and not values[n].ndim}
    return {
        name: math.inf
        for name, value in scalars.items()
        if value in report.whereabouts
        or (isinstance(value, float) and any(a <= value <= b for a, b in report.clocks))
    }


class Repeats:
    def __init__(self, dispatcher: Dispatcher, ledger: Ledger, say: Callable[[str], None]) -> None:
        self.dispatcher, self.ledger, self._say = dispatcher, ledger, say
        self.plan, self.grid, self._caller = ledger.plan, dispatcher.grid, ledger.runner.caller
        self._is_own = not self._caller.spec.is_built_in
        self.has_unchecked_batches = self._is_own and self._caller.is_batched and self.plan.left > 0

    @property
    def needs_example(self) -> bool:
        plan = self.plan
        is_new = not plan.notes.get("is_repeated") and (plan.is_stored or plan.code.holds_objects)
        return self._is_own and (is_new or not self.dispatcher.pool.is_uniform)

    def _ask(self, trials: list[Array], patience: float = math.inf) -> Report:
        reports: list[Report] = []
        self.dispatcher.again.appendleft(Block(trials, then=reports.append, patience=patience))
        self.dispatcher.run(until=lambda: bool(reports), is_probing=True)
        return reports[0]

    def check_batches(self) -> None:
        """Compute some new cells together, and then in reverse order without the first."""
        pace, start = self.dispatcher.pace, time.monotonic()
        for size in _BATCH_SIZES if self.has_unchecked_batches else ():
            batches = [batch for batch in self._batches(size) if len(batch) > 1]
            if not batches:
                break
            # A cell that never ends must not hold up the others. Without a pace, one cannot tell.
            is_known = pace.typical or size > _BATCH_SIZES[0]
            patience = pace.patience + 2 * (time.monotonic() - start) if is_known else math.inf
            report = self._ask([trial for b in batches for trial in (b, b[:0:-1])], patience)
            for batch, *trials in zip(
                batches, report.trials[::2], report.trials[1::2], strict=True
            ):
                self._compare_batches(batch, *map(succeeded, trials))
            if not 0 < report.trial_seconds < _BATCH_SECONDS or max(map(len, batches)) < size:
                break
        self.has_unchecked_batches = False

    def _batches(self, size: int) -> Iterator[Array]:
        """Of cells that are left, where possible. A small size takes only one batch."""
        grid, status = self.grid, self.plan.status.ravel(order="F")
        spread = thinned(grid.size, 4096)
        is_left = status[spread] != DONE
        first = int(np.argmax(status != DONE))
        cells = np.unique(
            [*(spread[is_left] if is_left.sum() > 1 else spread), *self._beside(first)]
        )
        batches = self._caller.batches(cells[grid.reasons(cells) == ""])
        batches = [batch for batch in batches if len(batch) > 1][::-1]
        for i in thinned(len(batches), _MOST_BATCHES)[: 1 if size == _BATCH_SIZES[0] else None]:
            yield batches[i][thinned(len(batches[i]), size)]

    def _beside(self, cell: int) -> Iterator[int]:
        grid = self.grid
        for (name, stride), length in zip(grid.strides.items(), grid.shape, strict=True):
            here = int(grid.index(np.array(cell), name))
            yield from (cell + (i - here) * stride for i in (0, here, length - 1))

    def _compare_batches(
        self, batch: Array, one: dict[int, Values], other: dict[int, Values]
    ) -> None:
        cells, plan = [cell for cell in other if cell in one], self.plan
        if not cells or not (
            shares := scatter(_stacked(one, cells), _stacked(other, cells), plan.tolerances)
        ):
            return
        if max(shares.values()) >= ROUNDING:
            first, second = map(succeeded, self._ask([batch, batch]).trials)
            both = [cell for cell in first if cell in second]
            noisy = noise(_stacked(first, both), _stacked(second, both), plan.tolerances)
            for name in (n for n in shares if shares[n] >= ROUNDING > noisy.get(n, 0)):
                cell = next(
                    c for c in cells if name in differing(one[c], other[c], {name: ROUNDING})
                )
                what, was, now = first_difference(name, one[cell][name], other[cell][name])
                raise InputError(
                    f"This batched function's cells depend on their batch: at "
                    f"{self.grid.describe(cell)}, {what} is {was} in one batch, and {now} in "
                    "another. Compute each row from its own arguments, with one generator for "
                    "each seed, or remove @batched."
                )
        # In a cell whose values are all small, the same error is a larger share.
        for cell in cells:
            for name, share in scatter(one[cell], other[cell], plan.tolerances).items():
                shares[name] = max(shares[name], min(share, ROUNDING / 2))
        note_scatter(self.ledger, shares, self._say)

    def check_cell(self) -> None:
        """Other cells do not wait for a slow one."""
        ledger, pool, pace = self.ledger, self.dispatcher.pool, self.dispatcher.pace
        if not self.needs_example or ledger.example is None:
            return
        is_quick = pace.typical < _QUICK_SECONDS
        is_cheap = is_quick or ledger.left > pool.slots() / _SHARE
        if not (is_cheap or self.plan.is_stored):
            return
        cells, ended = self.grid.leaders(ledger.example.cells), list[bool]()
        ((cell, original),) = succeeded([ledger.example]).items()

        def again(report: Report) -> None:
            if differing(original, succeeded(report.trials[0]).get(cell, {}), self.plan.tolerances):
                self.dispatcher.again.appendleft(Block([cells] * 4, then=twice, clones=2))
            else:
                settle({})

        def twice(report: Report) -> None:
            one, other, *clones = (succeeded(trial).get(cell, {}) for trial in report.trials)
            shares = noise(one, other, self.plan.tolerances)
            self._refuse_shared_state(cell, one, other, clones)
            if not pool.is_uniform:
                self._refuse_other_worker(cell, original, one, shares, report)
            shares = noise(original, one, self.plan.tolerances) | shares
            settle(shares | naming_worker(one, [*shares], report))

        def settle(shares: dict[str, float]) -> None:
            self.plan.notes["is_repeated"] = True
            note_scatter(ledger, shares, self._say)
            ended.append(True)
            if is_cheap and not pool.is_uniform:
                ledger.canary, ledger.on_canary = cells, compare_canary

        def compare_canary(report: Report) -> None:
            self._refuse_other_worker(
                cell, original, succeeded(report.trials[0]).get(cell, {}), {}, report
            )

        self.dispatcher.again.appendleft(Block([cells], then=again))
        if is_quick:
            self.dispatcher.run(until=lambda: bool(ended), is_probing=True)

    def _refuse_shared_state(
        self, cell: int, one: Values, other: Values, clones: list[Values]
    ) -> None:
        """Two copies of a function that keeps state agree, and two of a noisy one do not."""
        for name, share in scatter(one, other, self.plan.tolerances).items():
            is_twin = all(name in clone for clone in clones) and name not in differing(
                clones[0], clones[1], {}
            )
            is_moving = is_twin and name in differing(other, clones[0], {})
            if share >= ROUNDING and is_moving and self.plan.code.holds_objects:
                what, was, now = first_difference(name, one[name], other[name])
                where = f"at {self.grid.describe(cell)}, " if self.grid.axes else ""
                raise InputError(
                    f"This function's cells affect each other: {where}{what} is {was}, and {now} "
                    "at the next call. It changes an object outside itself, such as a random "
                    f"generator. Make that inside the function, or pass it in the grid. {UNCHECKED}"
                )

    def _refuse_other_worker(
        self, cell: int, original: Values, found: Values, noisy: dict[str, float], report: Report
    ) -> None:
        """Another processor may round differently, and chaos makes much of that."""
        if {*self.plan.notes.get("processors", ())} - {report.processor}:
            return
        shares = scatter(original, found, self.plan.tolerances)
        names = [n for n, share in shares.items() if share >= ROUNDING > noisy.get(n, 0)]
        for name in names - naming_worker(found, names, report).keys():
            what, one, other = first_difference(name, original[name], found[name])
            self.ledger.dispute(
                f"Workers disagree: at {self.grid.describe(cell)}, {what} is {one} on one, and "
                f"{other} on another. Give them the same files, libraries and environment. "
                + UNCHECKED
            )


def _stacked(found: dict[int, Values], cells: list[int]) -> Values:
    return (
        {name: np.stack([found[c][name] for c in cells]) for name in found[cells[0]]}
        if cells
        else {}
    )
