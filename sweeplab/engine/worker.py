"""A worker of the local cluster. It reads its orders from a pipe, and ends with its driver."""

import asyncio
import gc
import logging
import os
import pickle
import sys
import traceback

CANNOT_START = 78


async def serve() -> None:
    try:
        sys.path[:], settings, scheduler, security, scratch, driver = pickle.load(sys.stdin.buffer)
        from sweeplab.engine.lifeline import end_with

        end_with(driver)
        import dask
        from distributed import Worker

        dask.config.set(settings)
        logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
        worker = await Worker(
            scheduler,
            nthreads=1,
            host="127.0.0.1",
            dashboard=False,
            dashboard_address="127.0.0.1:0",
            security=security,
            memory_limit=0,
            local_directory=scratch,
        )
    except Exception:
        traceback.print_exc()
        os._exit(CANNOT_START)
    await worker.finished()
    os._exit(0)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # the default spends a fifth of the start-up among imports
    asyncio.run(serve())
