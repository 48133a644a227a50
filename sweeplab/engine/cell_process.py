"""The process in which a worker computes a user's cells. See `supervisor`."""

import gc
import mmap
import os
import pickle
import signal
import sys
import traceback
from multiprocessing import connection
from typing import Any


def serve(parent: int, handle: int, shared: str) -> None:
    pipe: Any
    if sys.platform == "win32":
        pipe = connection.PipeConnection(handle)
    else:
        pipe = connection.Connection(handle)
        os.set_inheritable(handle, False)
    orders, task = pipe.recv()
    sys.path[:] = orders[0]
    from sweeplab.engine import lifeline, marker

    lifeline.end_with(parent)
    if sys.platform == "win32":
        seen = marker.Marker(mmap.mmap(-1, marker.BYTES, shared))
    else:
        seen = marker.Marker(mmap.mmap(int(shared), marker.BYTES))
    from sweeplab.engine.installed import own_module_dates
    from sweeplab.engine.parcel import unpack
    from sweeplab.errors import ClusterError, SweeplabError

    imported: dict[str, float] = {}
    while True:
        reply: object = None
        try:
            if not orders or imported.items() <= own_module_dates().items():
                if orders:
                    sys.path[:], environment, folder, parcel = orders
                    os.environ.clear()
                    os.environ.update(environment)
                    os.chdir(folder)
                    runner = unpack(parcel, seen)
                reply = pickle.dumps(runner.run(pickle.loads(task)), protocol=5)
                imported = own_module_dates() if orders else imported
        except SweeplabError as error:
            reply = error
        except Exception:
            reply = ClusterError(f"A worker cannot run this sweep.\n{traceback.format_exc()}")
        sys.stdout.flush()
        pipe.send(reply)
        orders, task = pipe.recv()


if __name__ == "__main__":
    gc.set_threshold(100_000)  # the default spends a fifth of the start-up among imports
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the driver's to handle
    try:
        serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
    except (EOFError, ConnectionError):
        os._exit(0)
