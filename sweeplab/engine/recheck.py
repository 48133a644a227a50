"""Computing finished cells again, since reading a function's code cannot see every change."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sweeplab.engine.compare import (
    ROUNDING,
    Values,
    by_cell,
    differing,
    first_difference,
    is_fractional,
    noise,
)
from sweeplab.engine.dispatch import Block, Dispatcher, is_timeout
from sweeplab.engine.ledger import Ledger
from sweeplab.engine.repeats import UNCHECKED, naming_worker, note_scatter
from sweeplab.engine.task import Report
from sweeplab.engine.versions import differences
from sweeplab.engine.witnesses import Witnesses
from sweeplab.errors import InputError, some
from sweeplab.store.failure import message_of
from sweeplab.store.kinds import Array, blank, recast
from sweeplab.store.root import VERSION

_COIN_FLIPS = 10  # a count or a truth value can repeat by chance


class Recheck:
    def __init__(
        self,
        witnesses: Witnesses,
        dispatcher: Dispatcher,
        ledger: Ledger,
        say: Callable[[str], None],
    ) -> None:
        self.witnesses, self.dispatcher, self.ledger, self._say = witnesses, dispatcher, ledger, say
        self.plan, self.grid = ledger.plan, witnesses.grid
        self._reports: list[Report] = []

    def run(self, keep: bool) -> None:
        """Refuse unless the cells agree, and unless `keep` accepts any edits."""
        plan, ledger, stored = self.plan, self.ledger, self.ledger.schema
        assert stored is not None
        ledger.schema = replace(stored, may_grow=bool(plan.edits))
        cells = np.array(list(self.witnesses.stored))
        calls = self.grid.leaders(cells)
        parts = np.array_split(calls, min(len(calls), 2 * self.dispatcher.pool.slots()))
        found = {
            c: v for trial in self._compute([[part] for part in parts]) for c, v in trial.items()
        }
        changed = {c: names for c in cells.tolist() if (names := self._changed(c, found[c]))}
        while changed and self._is_noise(*next(iter(changed.items())), found):
            changed = {c: names for c in changed if (names := self._changed(c, found[c]))}
        if changed:
            self._refuse(changed, found)

        agree = "The one cell that was computed again agrees"
        if len(cells) > 1:
            agree = f"All {len(cells)} cells that were computed again agree"
        gained = [name for name in ledger.schema.fields if name not in stored.fields]
        skipped = [name for name in stored.fields if plan.tolerances.get(name) == math.inf]
        if plan.edits and len(skipped) == len(stored.fields):
            plan.refuse(plan.edits, "No result repeats, so nothing can show that this is harmless.")
        if plan.edits and (noisy := [name for name in skipped if name not in plan.unchecked]):
            plan.refuse(
                plan.edits,
                f"A cell gives another {some(noisy)} each time, so nothing can show that this is "
                "harmless. To keep such a result unchecked, name it in unchecked= (--unchecked), "
                "with keep=True (--keep).",
            )
        agree += f" ({some(skipped)} not compared)" if skipped else ""
        if plan.edits and not keep:
            plan.refuse(
                plan.edits,
                f"{agree}, so try keep=True (--keep), which goes on if a larger sample does too.",
            )
        ledger.schema = replace(ledger.schema, may_grow=False)
        plan.notes["checks"] = plan.notes.get("checks", 0) + 1
        if plan.edits:
            plan.accept_edits(gained)
            lacking = f" They lack {some(gained)}, which only new cells get." if gained else ""
            self._say(f"{agree}, so the finished cells are kept.{lacking}")

    def _compute(self, tasks: list[list[Array]]) -> list[dict[int, Values | str]]:
        reports: list[Report] = []
        self.dispatcher.run(
            Block([*map(self.grid.leaders, trials)], then=reports.append, is_of_witnesses=True)
            for trials in tasks
        )
        for report in reports:
            self._reports.append(report)
            if self.ledger.schema and self.ledger.schema.may_grow and report.schema:
                self.ledger.schema = self.ledger.schema.with_results_of(report.schema)
        return [by_cell(trial) for report in reports for trial in report.trials]

    def _stored(self, cell: int) -> Values:
        """In today's shapes, and without results that came after the cell's version."""
        schema, stored = self.ledger.schema, self.witnesses.stored[cell]
        assert schema is not None
        found = {}
        for name in self.plan.results_of_version(stored.get(VERSION)):
            kind = schema.fields[name].kind
            found[name] = blank(kind, schema.shape(name))
            extent: Any = (*map(slice, stored[name].shape), ...)
            found[name][extent] = recast(stored[name], kind)
        return found

    def _changed(self, cell: int, now: Values | str) -> list[str]:
        if isinstance(now, str):
            return ["failure"]
        return differing(self._stored(cell), now, self.plan.tolerances)

    def _is_noise(self, cell: int, names: list[str], found: dict[int, Values | str]) -> bool:
        """Note which of the results differ even between calls today. Return whether that is all."""
        now, was, plan = found[cell], self._stored(cell), self.plan
        if isinstance(now, str):
            return False
        is_smooth = any(is_fractional(now[name]) or is_fractional(was[name]) for name in names)
        is_quick = plan.notes.get("seconds", 0) < 1 and not is_smooth
        trials = self._compute([[np.array([cell])] * (_COIN_FLIPS if is_quick else 1)])
        today = [now, *(other for trial in trials if not isinstance(other := trial[cell], str))]
        shares: dict[str, float] = {}
        for other in today[1:]:
            shares |= noise(now, other, plan.tolerances)
        if plan.notes.get("is_repeated"):
            # New noise is a change like any other, unless a count had repeated by chance.
            shares = {n: s for n, s in shares.items() if s < ROUNDING or _is_within(was, today, n)}
        for report in self._reports:
            shares |= naming_worker(now, names, report)
        note_scatter(self.ledger, shares, self._say)
        return not self._changed(cell, now)

    def _refuse(self, changed: dict[int, list[str]], found: dict[int, Values | str]) -> None:
        plan = self.plan
        assert plan.stored is not None
        changed = {c: names for c, names in changed.items() if not is_timeout(found[c])}
        if not changed:
            raise InputError(
                f"A finished cell of {plan.location.address} ran out of time when it was computed "
                "again, so the cube could not be checked, and is left as it is. Raise timeout= "
                "(--timeout) above the time that the finished cells take."
            )
        cell = next(iter(changed))
        now, where = found[cell], f"at {self.grid.describe(cell)}, " if self.grid.axes else ""
        if isinstance(now, str):
            example = f"a cell that was done now fails with {message_of(now).removesuffix('.')}"
        else:
            name = self._changed(cell, now)[0]
            what, old, new = first_difference(name, self._stored(cell)[name], now[name])
            example = f"{what} was {old}, and is {new}"
        count = len(self.witnesses.stored)
        finding = (
            f"{len(changed)} of {count} finished cells came out differently when computed again"
        )
        causes = []
        if others := {*plan.notes.get("processors", ())} and {
            report.processor for report in self._reports
        } - {*plan.notes["processors"]}:
            causes.append(
                f"The processor has changed, from {some(plan.notes['processors'])} to "
                f"{some(sorted(others))}, and may round differently."
            )
        if upgrades := differences(plan.stored.attrs["versions"], plan.attrs["versions"]):
            causes.append(f"This run has {upgrades}.")
        if not plan.edits:
            causes.append(
                "The function's own code is the same, so look at what it uses: files, environment "
                "variables, libraries, programs, or a value that numba or a cache had kept. "
                + UNCHECKED
            )
        plan.refuse([*plan.edits, f"{finding}: {where}{example}"], " ".join(causes))


def _is_within(was: Values, today: list[Values], name: str) -> bool:
    """Whether a discrete result's old value is one that today's calls could give."""
    values = np.stack([found[name] for found in today])
    if name not in was or is_fractional(values) or values.dtype.kind != "f":
        return values.dtype.kind != "f"
    spread = np.ptp(values, axis=0)
    return bool((np.abs(was[name] - values.mean(axis=0)) <= 2 * spread + 1).all())
