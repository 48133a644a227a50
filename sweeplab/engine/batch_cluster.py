"""A cluster of batch jobs, set up by Dask's own configuration (`jobqueue.slurm` and the like)."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import dask
from distributed import Client, Security

from sweeplab.engine.cluster import QUIET_HTTP
from sweeplab.engine.interrupts import keeping_ctrl_c
from sweeplab.errors import ClusterError, InputError, unknown_name

_CLASSES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "oar": "OARCluster",
    "moab": "MoabCluster",
    "htcondor": "HTCondorCluster",
}


def _jobqueue() -> Any:
    """Its import makes Ctrl+C exit with status 0, as if the study had finished."""
    with keeping_ctrl_c():
        import dask_jobqueue
    return dask_jobqueue


def check_batch_system(system: str, jobs: int) -> None:
    _jobqueue()  # it adds its defaults to Dask's configuration
    if system not in _CLASSES:
        raise unknown_name("batch system", system, _CLASSES)
    if jobs < 1:
        raise InputError(f"A cluster needs at least one job, not {jobs}.")
    if missing := [
        k for k in ("cores", "memory") if not dask.config.get(f"jobqueue.{system}.{k}", None)
    ]:
        raise InputError(
            f"Dask's configuration does not say what a job gets. Set {' and '.join(missing)} under "
            f"jobqueue: {system}: in ~/.config/dask/jobqueue.yaml."
        )


@contextlib.contextmanager
def batch_cluster(system: str, jobs: int) -> Iterator[Client]:
    """Keep `jobs` jobs in the queue, replace those that end, and cancel them all at the end."""
    dask_jobqueue = _jobqueue()
    settings = dask.config.get(f"jobqueue.{system}")
    listening = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    options: dict[str, Any] = {
        "scheduler_options": listening | (settings.get("scheduler-options") or {}),
        # Other users can reach the scheduler's port, so it takes credentials.
        "security": Security() if dask.config.get("distributed.comm.tls.ca-file") else True,
        "shared_temp_directory": settings.get("shared-temp-directory") or os.getcwd(),
        "processes": settings.get("processes") or settings["cores"],
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET_HTTP))
        try:
            cluster = stack.enter_context(getattr(dask_jobqueue, _CLASSES[system])(**options))
            cluster.scale(jobs=jobs)
            cluster.sync(cluster._correct_state)  # so that a job that is refused raises here
            cluster.adapt(minimum_jobs=jobs, maximum_jobs=jobs)
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(f"Cannot start {system} jobs: {error}") from error
        yield stack.enter_context(Client(cluster, set_as_default=False))
