"""The figures on screen, which stay while what they show is drawn again.

A figure that was replaced would lose its zoom, a drag in progress, and any click on its way to the
server. So a new drawing is sent along with the old figure, which takes over its parts.
"""

from collections.abc import Callable, Hashable
from typing import Any

import panel as pn
from bokeh.events import DoubleTap, Tap
from bokeh.models import CustomJS, SaveTool

from sweeplab.views.drawing.charts import WIDTH

# This is done in the browser, where all the parts can change at once. BokehJS builds a part's view
# twice if two lists of parts change in a row, so only the last change here is announced.
_TAKE_OVER = """
export default async (args, figure) => {
  const here = {sync: false}, is_hover = (tool) => tool.type == "HoverTool"
  const [drawn] = figure.tags, {left, right, below, center, renderers, frame_height} = drawn
  const tools = figure.toolbar.tools.filter((tool) => !is_hover(tool))
  figure.toolbar.setv({tools: [...tools, ...drawn.toolbar.tools.filter(is_hover)]}, here)
  await new Promise((resolve) => setTimeout(resolve))
  if (figure.tags[0] != drawn) return
  for (const side of ["x_range", "y_range"]) {
    const range = figure[side], {start, end} = drawn[side]
    const is_zoomed = range.start != range.reset_start || range.end != range.reset_end
    range.setv({reset_start: start, reset_end: end, ...(is_zoomed ? {} : {start, end})})
  }
  figure.title.setv({text: drawn.title.text}, here)
  figure.setv({left, right, below, center, frame_height}, {...here, silent: true})
  figure.setv({renderers}, here)
  figure.properties.inner_width.change.emit()  // which wraps the new title
}
"""
_SAVER = "saves the plot"
SAVE = f"cb_obj.origin.document.get_model_by_name({_SAVER!r})?.do.emit('save')"


class Stage:
    """One figure, or two that share their horizontal axis. `clicked` hears of a point in one."""

    def __init__(self, clicked: Callable[[float, float], None]) -> None:
        self._clicked = clicked
        self._scene: Hashable = None
        self.panes = [pn.pane.Bokeh(sizing_mode="stretch_width", margin=0) for _ in range(2)]

    def clear(self) -> None:
        self._scene = None
        for pane in self.panes:
            pane.param.update(object=None, visible=False)

    def show(self, figures: list[Any], scene: Hashable, filename: str) -> None:
        """The zoom lasts as long as the `scene` is the same."""
        if scene != self._scene:
            self._set_up(figures)
            self._scene = scene
        else:
            for pane, figure in zip(self.panes, figures, strict=False):
                pane.object.tags = [figure]
        for tool in self.panes[0].object.tools:
            if isinstance(tool, SaveTool):
                tool.update(name=_SAVER, filename=filename)

    def spans(self) -> tuple[float, float]:
        """About how much of each axis a pixel takes, at the present zoom."""
        figure = self.panes[0].object
        x, y = figure.x_range, figure.y_range
        return abs(x.end - x.start) / WIDTH, abs(y.end - y.start) / figure.frame_height

    def _set_up(self, figures: list[Any]) -> None:
        for figure in figures:
            figure.x_range = figures[0].x_range
            for click in (Tap, DoubleTap):  # which is any click soon after another
                figure.on_event(click, lambda event: self._clicked(event.x, event.y))
            figure.js_on_change("tags", CustomJS(code=_TAKE_OVER))
        for pane, figure in zip(self.panes, [*figures, None], strict=False):
            pane.param.update(object=figure, visible=figure is not None)
