"""Computing a new cell again: to learn which results repeat, and that nothing else sways them.

A result may be swayed by the other cells of its batch, or by the worker that computes it.
"""

from collections.abc import Callable, Collection

import numpy as np

from sweeplab.engine.compare import Values, by_cell, differing, first_difference, is_fractional
from sweeplab.engine.dispatch import Block, Dispatcher
from sweeplab.engine.evaluate import Outcome
from sweeplab.engine.ledger import Ledger
from sweeplab.engine.task import Report
from sweeplab.errors import ClusterError, InputError, some
from sweeplab.store.kinds import Array

_QUICK_SECONDS, _SHARE = 1.0, 0.02
UNCHECKED = "If that result is not meant to repeat, name it in unchecked= (--unchecked)."


def leave_out(ledger: Ledger, names: Collection[str], say: Callable[[str], None]) -> None:
    known = ledger.plan.notes.setdefault("unchecked", [])
    if new := sorted({*names} - {*known}):
        known += new
        if ledger.plan.is_stored:
            say(
                f"A cell gives another {some(new)} each time it is computed, as timings, unseeded "
                "noise and shared state do. Later runs cannot check such a result."
            )
        ledger.note()


class Repeats:
    def __init__(self, dispatcher: Dispatcher, ledger: Ledger, say: Callable[[str], None]) -> None:
        self.dispatcher, self.ledger, self._say = dispatcher, ledger, say
        self.plan, self.grid, caller = ledger.plan, dispatcher.grid, ledger.runner.caller
        self._is_own = not caller.spec.is_built_in
        self.is_unchecked = (
            self._is_own and caller.is_batched and "unchecked" not in self.plan.notes
        )

    @property
    def needs_example(self) -> bool:
        is_new = self.plan.is_stored and "unchecked" not in self.plan.notes
        return self._is_own and (is_new or not self.dispatcher.pool.is_uniform)

    def ask(self, trials: list[Array]) -> Report:
        reports: list[Report] = []
        self.dispatcher.again.appendleft(Block(trials, then=reports.append))
        self.dispatcher.run(until=lambda: bool(reports), is_probing=True)
        return reports[0]

    def check_batches(self) -> None:
        """Compute a few cells together, twice, and then the last of them alone."""
        if self.is_unchecked and (example := self.ledger.example):
            together = self._batch_around(int(example.cells[0]))
            trials = self.ask([together, together, together[-1:], together[:1]]).trials
            first, second, *alone = map(_succeeded, trials)
            noisy = {
                name
                for c in first.keys() & second.keys()
                for name in differing(first[c], second[c])
            }
            for cell, values in (alone[0] | alone[1]).items():
                for name in differing(values, first.get(cell, {}), self.plan.unchecked | noisy):
                    what, one, other = first_difference(name, values[name], first[cell][name])
                    raise InputError(
                        f"This batched function's cells depend on their batch: at "
                        f"{self.grid.describe(cell)}, {what} is {one} alone, and {other} among "
                        "other cells. Compute each row from its own arguments, with one generator "
                        "for each seed, or remove @batched."
                    )
            leave_out(self.ledger, noisy, self._say)
        self.is_unchecked = False

    def _batch_around(self, cell: int) -> Array:
        grid, cells = self.grid, [cell]
        for (name, stride), length in zip(grid.strides.items(), grid.shape, strict=True):
            here = int(grid.index(np.array(cell), name))
            cells += [cell + (i - here) * stride for i in (0, length // 2, length - 1)]
        unique = np.unique(cells)
        batches = self.ledger.runner.caller.batches(unique[grid.reasons(unique) == ""])
        return next(batch for batch in batches if cell in batch)

    def check_cell(self) -> None:
        """Other cells do not wait for a slow one."""
        ledger, pool = self.ledger, self.dispatcher.pool
        if not self.needs_example or ledger.example is None:
            return
        cells = self.grid.leaders(ledger.example.cells)
        ((cell, original),) = _succeeded([ledger.example]).items()
        pace, ended = self.dispatcher.pace, list[bool]()
        seconds = pace.typical * (pace.smallest if pace.is_batched else 1)
        is_cheap = seconds < max(_QUICK_SECONDS, _SHARE * ledger.left * pace.typical / pool.slots())

        def again(report: Report) -> None:
            if differing(original, _succeeded(report.trials[0]).get(cell, {}), self.plan.unchecked):
                self.dispatcher.again.appendleft(Block([cells, cells], then=twice))
            else:
                settle([])

        def twice(report: Report) -> None:
            one, other = (_succeeded(trial).get(cell, {}) for trial in report.trials)
            noisy = differing(one, other)
            if not pool.is_uniform:
                self._refuse_other_worker(cell, original, one, noisy, report)
            settle(noisy + differing(original, one))

        def settle(names: list[str]) -> None:
            leave_out(ledger, names, self._say)
            ended.append(True)
            if is_cheap and not pool.is_uniform:
                ledger.canary, ledger.on_canary = cells, sung

        def sung(report: Report) -> None:
            found = _succeeded(report.trials[0]).get(cell, {})
            self._refuse_other_worker(cell, original, found, [], report)

        self.dispatcher.again.appendleft(Block([cells], then=again))
        if seconds < _QUICK_SECONDS and not pool.is_uniform:
            self.dispatcher.run(until=lambda: bool(ended), is_probing=True)

    def _refuse_other_worker(
        self, cell: int, original: Values, found: Values, noisy: list[str], report: Report
    ) -> None:
        """Whole numbers and text may just name the worker, and processors may round differently."""
        if {*self.plan.notes.get("processors", ())} - {report.processor}:
            return
        for name in differing(original, found, [*self.plan.unchecked, *noisy]):
            if is_fractional(original[name]) or is_fractional(found[name]):
                what, one, other = first_difference(name, original[name], found[name])
                raise ClusterError(
                    f"Workers disagree: at {self.grid.describe(cell)}, {what} is {one} on one, and "
                    f"{other} on another. Give them the same files, libraries and environment. "
                    + UNCHECKED
                )


def _succeeded(outcomes: list[Outcome]) -> dict[int, Values]:
    return {cell: found for cell, found in by_cell(outcomes).items() if not isinstance(found, str)}
