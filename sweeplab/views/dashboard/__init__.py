"""`sweeplab show`: a page on which to slice any cube or study."""

from sweeplab.views.dashboard.page import app
from sweeplab.views.dashboard.server import serve

__all__ = ["app", "serve"]
