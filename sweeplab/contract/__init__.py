"""What an analysis is, and what a grid may hold."""

from sweeplab.contract.entries import Cases, Fixed, fixed
from sweeplab.contract.functions import (
    Check,
    Result,
    Spec,
    analysis,
    batched,
    check_arguments,
    one_blas_thread,
    spec_of,
)

__all__ = [
    "Cases",
    "Check",
    "Fixed",
    "Result",
    "Spec",
    "analysis",
    "batched",
    "check_arguments",
    "fixed",
    "one_blas_thread",
    "spec_of",
]
