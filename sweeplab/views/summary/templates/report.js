// Sorting by a click on a heading, and fitting charts and tables to paper.
"use strict"

const PAPER = 700  // the pixels between the margins of A4; Letter is wider
const CHART_ZOOM = 0.875  // which prints a tick's label at 7 pt
const LEAST_ZOOM = 0.8  // of a table's text, below which its columns continue in a second block
const collator = new Intl.Collator("en", { numeric: true })
const plots = () => [...Bokeh.index.query(view => view.model.type == "Figure")]

// The number that a text such as "−1,200", "over 99%" or "0.2 (0.1 to 0.3)" starts with.
function numberIn(text) {
  const plain = text.replaceAll("−", "-").replaceAll(",", "").replace("∞", "Infinity")
  return parseFloat(plain.replace(/^(under|over|[<>≤≥]) ?/, "").replace(/^(-?)inf$/, "$1Infinity"))
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0]
  const sign = heading.getAttribute("aria-sort") == "ascending" ? -1 : 1
  const keyed = [...body.rows].map(row => {
    const text = row.cells[heading.cellIndex].textContent
    return { row, text, number: numberIn(text), isEmpty: text == "" || text == "–" }
  })
  const isNumeric = keyed.every(key => key.isEmpty || !isNaN(key.number))
  const order = (a, b) => (isNumeric && a.number - b.number) || collator.compare(a.text, b.text)
  keyed.sort((a, b) => a.isEmpty - b.isEmpty || sign * order(a, b))
  body.append(...keyed.map(key => key.row))
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort")
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending")
}

// Copies of a table that each fit the paper. Each repeats the columns that tell the rows apart.
function blocksOf(table) {
  const whole = table.cloneNode(true)
  whole.className = "paper"
  whole.style.width = "min-content"
  // Chromium leaves a button out of a heading that it repeats on the next page.
  for (const button of whole.querySelectorAll("button")) button.replaceWith(...button.childNodes)
  table.after(whole)
  const widths = [...whole.rows[0].cells].map(cell => cell.getBoundingClientRect().width)
  whole.remove()
  const width = columns => columns.reduce((sum, column) => sum + widths[column], 0)
  const names = count => [...table.rows].map(row => [...row.cells].slice(0, count).map(cell => cell.textContent).join("\n"))
  const labels = [0]
  while (labels.length < Math.min(3, widths.length) && new Set(names(labels.length)).size < table.rows.length) {
    labels.push(labels.length)
  }
  const blocks = [[...labels]]
  for (let column = labels.length; column < widths.length; column++) {
    const last = blocks.at(-1)
    if (last.length == labels.length || width([...last, column]) <= PAPER / LEAST_ZOOM) last.push(column)
    else blocks.push([...labels, column])
  }
  return blocks.map((columns, turn) => {
    const block = whole.cloneNode(true)
    for (const row of block.rows) row.replaceChildren(...columns.map(column => row.cells[column]))
    const isBlank = row => [...row.cells].slice(labels.length).every(cell => !cell.textContent)
    if (turn) [...block.tBodies[0].rows].filter(isBlank).forEach(row => row.remove())
    Object.assign(block.style, { width: "", zoom: Math.min(1, PAPER / width(columns)) })
    return block
  })
}

addEventListener("click", event => {
  const heading = event.target.closest("th")
  if (heading) sortBy(heading)
})

// A chart that was only scaled to the paper would have tiny text, so it is drawn again at that width.
// The printer waits for promises, by which titles are wrapped, but for no timer or frame.
async function fitCharts() {
  for (const holder of document.querySelectorAll(".charts > div")) {
    const isWide = holder.matches(".wide .charts > :only-child")
    holder.style.width = `${(isWide ? PAPER : PAPER / 2) / CHART_ZOOM}px`
    holder.style.setProperty("--zoom", CHART_ZOOM)
  }
  for (const plot of plots()) plot.compute_layout()
  for (let turn = 0; turn < 20; turn++) await null
  for (const plot of plots()) {
    plot.invalidate_layout()
    plot.repaint()
    // Chromium prints a fresh canvas as its strokes, and an erased one as white over the chart.
    plot.canvas_view.overlays.el.style.visibility = "hidden"
  }
}

addEventListener("beforeprint", () => {
  fitCharts()
  for (const table of document.querySelectorAll("table:not(.paper, :has(+ .paper))")) {
    table.after(...blocksOf(table))
  }
})

addEventListener("afterprint", () => {
  for (const block of document.querySelectorAll(".paper")) block.remove()
  for (const holder of document.querySelectorAll(".charts > div")) holder.removeAttribute("style")
  for (const plot of plots()) plot.canvas_view.overlays.el.style.visibility = ""
})
