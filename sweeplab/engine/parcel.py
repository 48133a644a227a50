"""A job as bytes, and back. Workers must run the very code that was fingerprinted."""

import functools
import importlib
import linecache
import pickle
import sys

from sweeplab.engine.fingerprint import Fingerprint, fingerprint_of
from sweeplab.engine.marker import Marker
from sweeplab.engine.pickling import pickled
from sweeplab.engine.task import Job, Runner
from sweeplab.engine.versions import require_versions, versions
from sweeplab.errors import ClusterError, InputError, SweeplabError, some
from sweeplab.store.location import Location


def pack(job: Job, code: Fingerprint, location: Location) -> bytes:
    """Workers import those of the user's modules that cannot be pickled, as with a C library."""
    try:
        payload, imported, folders = pickled(job, code.user_modules), code.imported, []
    except Exception:
        try:
            payload = pickled(job, code.user_modules & {"__main__"})
        except Exception as error:
            raise InputError(
                f"The analysis or its arguments cannot be sent to workers: {error}. Create such "
                "objects inside the function or in a module that it imports, or pass workers=1."
            ) from error
        imported, folders = set(code.parts), sys.path
    parts = {name: code.parts[name] for name in imported}
    locate = functools.partial(type(location), location.address)
    files = {f.__code__.co_filename for f in code.own_definitions() if hasattr(f, "__code__")}
    sources = {
        file: linecache.getlines(file) for file in files
    }  # a notebook's cells are on no disk
    return pickle.dumps((versions(), parts, folders, sources, payload, locate))


def unpack(parcel: bytes, marker: Marker | None = None) -> Runner:
    expected, imported, folders, sources, payload, locate = pickle.loads(parcel)
    require_versions(expected, versions(), "A worker")
    sys.path += [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()
    linecache.cache.update({file: (0, None, lines, file) for file, lines in sources.items()})
    try:
        job = pickle.loads(payload)
    except ImportError as error:
        raise ClusterError(f"A worker lacks a module: {error}. Install it there.") from None
    parts = fingerprint_of(job.analysis).parts if imported else {}
    if edited := sorted(n for n, digest in imported.items() if parts.get(n, digest) != digest):
        raise ClusterError(
            f"A worker has other code than this process for {some(edited)}. "
            "If it was edited after it was imported, restart Python; otherwise update the workers."
        )
    try:
        location = locate()
        location.write_for(job.token)
    except SweeplabError:
        location = None
    return Runner(job, location, marker)
