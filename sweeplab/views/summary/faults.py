"""A finding, figure or table that cannot be made costs only itself."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sweeplab.errors import StoreError
from sweeplab.views.reading.wording import shortened


@contextmanager
def contained(what: str, tell: Callable[[str], object]) -> Iterator[None]:
    """Give `tell` a sentence in place of an error. A cube that cannot be read is still an error."""
    try:
        yield
    except Exception as error:
        if isinstance(error, StoreError | OSError) or "checksum" in str(error):
            raise
        sentence = f"{what} could not be made: {shortened(repr(error), 300)}."
        warnings.warn(sentence, RuntimeWarning, stacklevel=1)
        tell(sentence)
