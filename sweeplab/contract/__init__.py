"""What an analysis is, and what a grid may hold."""

from sweeplab.contract.docstrings import documented
from sweeplab.contract.entries import Cases, Fixed, fixed
from sweeplab.contract.functions import (
    Check,
    Spec,
    analysis,
    batched,
    check_arguments,
    one_blas_thread,
    spec_of,
)
from sweeplab.contract.results import Result

__all__ = [
    "Cases",
    "Check",
    "Fixed",
    "Result",
    "Spec",
    "analysis",
    "batched",
    "check_arguments",
    "documented",
    "fixed",
    "one_blas_thread",
    "spec_of",
]
