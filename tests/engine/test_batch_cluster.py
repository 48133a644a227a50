import subprocess
import sys

INTERRUPTED = """
import contextlib, signal
import sweeplab as sl
from sweeplab.engine.batch_cluster import check_batch_system

signal.signal(signal.SIGINT, signal.default_int_handler)
with contextlib.suppress(sl.InputError):
    check_batch_system("slurm", 1)
signal.raise_signal(signal.SIGINT)
"""


def test_an_interrupt_is_no_success_once_a_batch_system_is_chosen():
    run = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, check=False)
    assert run.returncode
    assert b"KeyboardInterrupt" in run.stderr
