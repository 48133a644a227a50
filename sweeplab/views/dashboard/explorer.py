"""One cube on screen: a slice that follows the controls and the sweep, and the chosen cell."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import panel as pn
import xarray as xr

from sweeplab.store.layout import DONE, FAILED, PENDING
from sweeplab.views.dashboard import taking_away
from sweeplab.views.dashboard.cell_card import CellCard
from sweeplab.views.dashboard.choices import Choices
from sweeplab.views.dashboard.clicked_cell import reminders
from sweeplab.views.dashboard.controls import Controls
from sweeplab.views.dashboard.panes import card, explaining, pane
from sweeplab.views.dashboard.pictures import Picture
from sweeplab.views.dashboard.stage import SAVE, Stage
from sweeplab.views.reading.slices import Slice, read_slice
from sweeplab.views.reading.wording import count
from sweeplab.views.subjects.assets import calibrated_assets
from sweeplab.views.subjects.parameters import held_note
from sweeplab.views.summary.html import part


class Explorer:
    """The study's other cubes lend a phase diagram their boundaries and assets.

    `changed` hears the name of each choice that the visitor makes.
    """

    def __init__(
        self,
        cube: xr.Dataset,
        study: Mapping[str, xr.Dataset],
        *,
        address: str,
        query: Mapping[str, str],
        changed: Callable[[str], None],
    ) -> None:
        self.cube, self._address, self._changed = cube, address, changed
        self._others = [other for other in study.values() if other is not cube]
        self._assets = calibrated_assets(study) if "hopf_margin" in cube else None
        self._drawn: object = None
        self.picture: Picture | None = None
        self.controls = Controls(Choices(cube, query), self._choose)
        self.cell = CellCard(self._others, self.controls.pointers)
        self.cell.layout.visible = "status" in cube
        self._stage = Stage(self._click)
        self._heading, self._notes, self._code = pane(), pane(), pane()
        self._caveats = pane()
        image = pn.widgets.Button(label="Save image", margin=(8, 8, 8, 0))
        image.js_on_click(code=SAVE)
        self._csv = pn.widgets.FileDownload(
            label="Save numbers as CSV", callback=self._numbers, filename="view.csv", margin=(8, 0)
        )
        self._saving = pn.Row(image, self._csv, margin=0)
        self.plot, below = self._stage.panes
        parts = (
            self._caveats,
            self._heading,
            self.plot,
            below,
            self._notes,
            self._saving,
            self._code,
        )
        self.layout = card(*parts)
        self.adopt(self.choices)

    @property
    def choices(self) -> Choices:
        return self.controls.choices

    def adopt(self, choices: Choices) -> None:
        """Take these choices, which the next `refresh` draws."""
        self.controls.show(choices)
        lacks = [f"This cube has no {what}, so another is shown." for what in choices.missing]
        caveats = lacks + reminders(self.cube, [choices.view.result])
        self._caveats.object = "".join(part("text", caveat, "caveat") for caveat in caveats)

    def refresh(self) -> None:
        """Draw again if the view has changed, or the state of a cell in it."""
        choices, view = self.choices, self.choices.view
        with pn.io.hold(), explaining(self._fail):
            drawn, self._drawn = self._drawn, None
            view.check(self.cube)
            region = view.region(self.cube)
            status = region["status"].to_numpy() if "status" in region else np.zeros(0)
            wanted = view, choices.draw, choices.against, status.tobytes()
            piece = read_slice(self.cube, view, status) if wanted != drawn else None
            self._drawn = wanted  # a read that failed is tried again, but not a drawing
            if piece is not None:
                self._draw(piece, status)
            if self.picture:
                self.picture.mark(choices.cell)
                self.cell.follow(choices)

    def _choose(self, choices: Choices, key: str) -> None:
        with pn.io.hold():
            self.adopt(choices)
            self.refresh()
            self._changed(key)

    def _click(self, x: float, y: float) -> None:
        if self.picture and (cell := self.picture.cell_at(x, y, self._stage.spans())):
            self._choose(self.choices.moved(cell), "cell")

    def _numbers(self) -> Any:
        return taking_away.csv_of(read_slice(self.cube, self.choices.view))

    def _fail(self, message: str) -> None:
        self._heading.object, self._notes.object = "", message
        self.picture, self._saving.visible = None, False
        self._stage.clear()

    def _draw(self, piece: Slice, status: Any) -> None:
        cube, choices, view = self.cube, self.choices, self.choices.view
        self._code.object = part("code", taking_away.code_of(cube, view, self._address))
        self.picture = picture = Picture(piece, choices, self._others, self._assets)
        self._heading.object = part("heading", picture.heading, "")
        notes = [_progress(status), *held_note(piece.region), *picture.piece.notes(cube)]
        self._notes.object = part("text", " ".join(notes + picture.notes), "caption")
        scene = view.result, view.x, view.y, tuple(view.reduce.items()), *choices.against
        stem = taking_away.file_stem(piece)
        self._stage.show(picture.figures, (picture.kind, *scene), f"{stem}.png")
        self._csv.filename, self._saving.visible = f"{stem}.csv", True


def _progress(status: Any) -> str:
    if not status.size:
        return ""
    done, pending, failed = (np.count_nonzero(status == state) for state in (DONE, PENDING, FAILED))
    rest = [
        f"{cells:,} {word}" for cells, word in ((pending, "pending"), (failed, "failed")) if cells
    ]
    return ", ".join([f"In this view, {done:,} of {count(status.size, 'cell')} done", *rest]) + "."
