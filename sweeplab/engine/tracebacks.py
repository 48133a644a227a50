"""What a cube records of an exception."""

import functools
import linecache
import traceback
from pathlib import Path, PurePath

from sweeplab.engine.installed import is_library
from sweeplab.errors import SweeplabError
from sweeplab.store.failure import TRACEBACK

_LONGEST_MESSAGE, _MOST_FRAMES, _LAST_FRAMES = 2000, 20, 3
_Frame = tuple[str, int, str]


def failure_text(error: BaseException) -> str:
    """Its message, and then the frames from the analysis down."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")[:_LONGEST_MESSAGE]
    frames, is_expected = [], isinstance(error, SweeplabError)
    for frame, line in traceback.walk_tb(error.__traceback__):
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        if not module.startswith("sweeplab.engine."):
            is_users = not module.startswith("sweeplab.") and not is_library(module.split(".")[0])
            frames.append((is_users, (code.co_filename, line, code.co_name)))
    if frames and (not is_expected or any(is_users for is_users, _ in frames)):
        last = len(frames) - _LAST_FRAMES
        kept = [frame for i, (is_users, frame) in enumerate(frames) if is_users or i >= last]
        text += TRACEBACK + "".join(map(_frame_text, kept[-_MOST_FRAMES:]))
    return text.encode(errors="replace").decode()


def _frame_text(frame: _Frame) -> str:
    file, line, function = frame
    source = linecache.getline(file, line).strip()[:200]
    return f'\n  File "{_short(file)}", line {line}, in {function}' + (source and f"\n    {source}")


@functools.cache
def _short(file: str) -> str:
    """Cubes are shared, so they do not name the folders of a user's home."""
    return PurePath(*Path(file).parts[-2:]).as_posix()
