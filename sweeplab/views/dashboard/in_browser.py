"""The few parts of the page that Panel's own widgets do not offer."""

from typing import Any

import param
from panel.custom import JSComponent


class Component(JSComponent):
    def __init__(self, **values: Any) -> None:
        super().__init__(**values)  # type: ignore[no-untyped-call]


class Slider(Component):
    """Positions from 0 to `end`. A screen reader hears the axis's name and the position's label."""

    value = param.Integer(0)
    end = param.Integer(1)
    axis = param.String()
    text = param.String()

    _esm = """
    export function render({model}) {
      const input = Object.assign(document.createElement("input"), {type: "range", max: model.end})
      Object.assign(input, {ariaLabel: model.axis, style: "accent-color: #0072b2; width: 98%"})
      const show = () => Object.assign(input, {value: model.value, ariaValueText: model.text})
      show()
      model.on(["value", "text"], show)
      input.addEventListener("input", () => { model.value = input.valueAsNumber })
      return input
    }
    """


class Connection(Component):
    """Keeps the view in the browser's history, and says when the server is gone.

    `address` holds the URL's query, and the choice that led to it. `returned` is the query that
    Back or Forward has led to.
    """

    address = param.List(["", ""])
    returned = param.List()

    _esm = """
    const GONE = "The server has stopped or cannot be reached, so this page no longer " +
      "responds. Run sweeplab show again on the same port, and reload."
    const LOOK = "background: #cc3311; color: white; font: 15px/1.4 system-ui; " +
      "padding: 10px 16px; position: sticky; top: 0; z-index: 1000"

    export function render({model, view}) {
      let last = {choice: "", time: 0}
      const remember = () => {
        const [query, choice] = model.address, time = Date.now()
        if (`?${query}` == location.search) return
        // One drag of a slider is one step back.
        const is_step = choice && !(choice == last.choice && time - last.time < 1000)
        history[is_step ? "pushState" : "replaceState"](null, "", `?${query}`)
        last = {choice: choice.startsWith("at.") ? choice : "", time}
      }
      remember()
      model.on("address", remember)
      addEventListener("popstate", () => (model.returned = [location.search.slice(1), Date.now()]))

      const notice = Object.assign(document.createElement("div"), {role: "alert", style: LOOK})
      notice.textContent = GONE
      view.model.document.on_event("connection_lost", () => {
        document.body.prepend(notice)
        view.root.el.style.opacity = 0.5
      })
    }
    """
