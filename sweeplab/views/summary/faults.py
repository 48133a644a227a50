"""A finding, figure or table that cannot be made costs only itself."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sweeplab.errors import StoreError
from sweeplab.views.reading.wording import shortened


@contextmanager
def contained(what: str, tell: Callable[[str], object] = str) -> Iterator[None]:
    """Warn, and give `tell` the sentence. Files that cannot be read or written are still errors."""
    try:
        yield
    except Exception as error:
        is_files = isinstance(error, StoreError | OSError) or isinstance(error.__context__, OSError)
        if is_files or "checksum" in str(error):
            raise
        sentence = f"{what} could not be made: {shortened(repr(error), 300)}."
        warnings.warn(sentence, RuntimeWarning, stacklevel=1)
        tell(sentence)
