"""A real SLURM of one node, on loopback."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from distributed import Client

import sweeplab as sl
from sweeplab.engine.batch_cluster import _jobqueue

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
MpiDefault=none
KillWait=2
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=all Nodes=node Default=YES State=UP
"""


def slurm_says(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def running_jobs():
    return slurm_says("squeue", "--noheader", "--states=RUNNING", "--format=%i")


@pytest.fixture(scope="module")
def slurm(free_port, wait_until):
    path = f"{os.environ['PATH']}:/usr/sbin"
    if not all(
        shutil.which(name, path=path) for name in ("munged", "slurmctld", "slurmd", "sbatch")
    ):
        pytest.skip("SLURM is not installed")
    host = socket.gethostname().split(".")[0]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for a socket
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        settings = {"host": host, "ports": [free_port(), free_port()], "user": getpass.getuser()}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, **settings))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", path)
        files = [f"--{n}-file={folder}/munge.{n}" for n in ("key", "pid", "seed")]
        daemons = []
        for command in (
            ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files],
            ["slurmctld", "-D"],
            ["slurmd", "-D", "-N", "node"],
        ):
            daemons.append(stack.enter_context(subprocess.Popen(command, cwd=folder)))
            stack.callback(daemons[-1].kill)
            wait_until((folder / "munge.socket").exists, 30)
        wait_until(lambda: slurm_says("sinfo", "--noheader", "--format=%T") == ["idle"], 60)
        connections = [c for d in daemons for c in psutil.Process(d.pid).net_connections()]
        assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}
        yield
        subprocess.run(["scancel", "--partition=all"], check=False)
        wait_until(lambda: not slurm_says("squeue", "--noheader"), 60)


def test_jobs_that_are_cancelled_or_run_out_of_time_are_replaced(
    slurm, store, tmp_path, monkeypatch, wait_until, log
):
    def model(x, path, gate):
        with open(path, "a") as file:
            print(os.environ["SLURM_JOB_ID"], file=file)
        time.sleep(0 if os.path.exists(gate) else 0.3)
        return {"y": x * x}

    def has_worked(count):
        return running.done() or len(set(Path(log.path).read_text().split())) >= count

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sweeplab.engine.ended_jobs.GRACE_SECONDS", 1.0)
    listening = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with (
        _jobqueue().SLURMCluster(
            cores=1, memory="2GB", scheduler_options=listening, worker_extra_args=local
        ) as cluster,
        ThreadPoolExecutor(1) as thread,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(maximum_jobs=2)
        grid = {"x": range(1500), "path": log.path, "gate": str(tmp_path / "gate")}
        running = thread.submit(sl.sweep, model, grid, store=store, client=client)
        wait_until(lambda: has_worked(2))
        cancelled, expiring = running_jobs()
        subprocess.run(["scancel", cancelled], check=True)
        subprocess.run(["scontrol", "update", f"JobId={expiring}", "EndTime=now+1"], check=True)
        wait_until(lambda: has_worked(4))
        (tmp_path / "gate").touch()
        cube = running.result()
    assert (cube.y == cube.x**2).all()
    assert "JobState=CANCELLED" in slurm_says("scontrol", "show", "job", cancelled)
    assert "JobState=TIMEOUT" in slurm_says("scontrol", "show", "job", expiring)


def test_the_command_starts_a_cluster_from_dasks_configuration(slurm, tmp_path, wait_until):
    (tmp_path / "model.py").write_text(
        "import os\ndef f(x): return {'y': 2 * x, 'is_job': 'SLURM_JOB_ID' in os.environ}"
    )
    (tmp_path / "study.toml").write_text('[sweeps.a]\nanalysis = "model.py:f"\ngrid.x = [1, 2, 3]')
    command = [
        sys.executable,
        "-m",
        "sweeplab",
        "run",
        "study.toml",
        "--no-report",
        "--cluster",
        "slurm",
    ]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 180}
    options["env"] = os.environ | {"DASK_CONFIG": str(tmp_path)}
    assert "Set cores and memory" in subprocess.run(command, **options).stderr
    (tmp_path / "jobqueue.yaml").write_text(
        "jobqueue:\n  slurm:\n    cores: 1\n    memory: 2GB\n    interface: lo\n"
        "    worker-extra-args: [--no-dashboard, --dashboard-address, '127.0.0.1:0']\n"
    )
    ran = subprocess.run([*command, "--jobs", "2"], **options)
    assert ran.returncode == 0, ran.stderr
    cube = sl.open(tmp_path / "storage/study/a.zarr")
    assert (cube.y * cube.is_job).values.tolist() == [2, 4, 6]
    wait_until(lambda: not slurm_says("squeue", "--noheader"), 30)
