"""The one place that sets numba's options.

`reassoc` and the broader fast-math flags stay off: they delete the rounding trick in our tanh, and
make NaN look finite.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import get_host_cpu_features

from sweeplab.errors import SweeplabError
from sweeplab.numerics.compile.kernel_cache import KernelCache, sources_of

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}

if numba.config.DISABLE_JIT:
    raise SweeplabError("sweeplab's kernels run only when compiled. Unset NUMBA_DISABLE_JIT.")


def widest_lanes() -> int:
    """Four vectors of the processor that numba compiles for. More would spill to memory."""
    features = numba.config.CPU_FEATURES
    return 32 if "+avx512f" in (get_host_cpu_features() if features is None else features) else 16


def kernel(function: F) -> F:
    """Compile a function on its first call, and keep the machine code on disk."""
    return _cached(function, counts_references=True)


def lane_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    Each count is a call, and a call moves every vector out of its register.
    """
    return _cached(function, counts_references=False)


def inlined(function: F) -> F:
    """Compile a helper into its callers, so that their loops can use vector lanes."""
    sources_of(function)  # its callers' keys need the source as it is now
    return cast(F, numba.njit(forceinline=True, **_OPTIONS)(function))


def _cached(function: F, *, counts_references: bool) -> F:
    # numba takes an option that is left out from whichever caller happens to compile first.
    compiled = numba.njit(forceinline=False, _nrt=counts_references, **_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return cast(F, compiled)
