"""A progress bar for terminals and notebooks, and an occasional line for log files."""

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_LOG_SECONDS = 30


@contextlib.contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the numbers of cells that were just done and that just failed."""
    console = Console(stderr=True, quiet=not shown)
    is_live = shown and (console.is_terminal or console.is_jupyter)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TextColumn("{task.fields[text]}"),
    )
    start = logged = time.monotonic()
    counts = [0, 0]

    def advance(done: int, failed: int) -> None:
        nonlocal logged
        counts[:] = counts[0] + done + failed, counts[1] + failed
        finished, now = min(counts[0], total), time.monotonic()
        rate = finished / max(now - start, 1e-9)
        left = datetime.timedelta(seconds=round((total - finished) / rate)) if rate else "?"
        text = (
            f"{finished:,}/{total:,} cells, {rate:,.{0 if rate >= 10 else 2}f} cells/s, {left} left"
        )
        text += f", {counts[1]:,} failed" if counts[1] else ""
        bar.update(row, completed=finished, text=text)
        if not is_live and now - logged > _LOG_SECONDS:
            console.print(f"{title}: {text}", markup=False, highlight=False)
            logged = now

    with Progress(*columns, console=console, disable=not is_live, refresh_per_second=4) as bar:
        row = bar.add_task(title, total=total, text="starting")
        yield advance
