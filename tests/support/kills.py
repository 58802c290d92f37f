"""Kills a run on a throwaway host."""

import shlex
import time

# These run in the container's agent. Nothing else starts there, so a later process is the run's.
_FAMILY = """
import contextlib, os, signal, subprocess

def groups_of_processes_since(first):
    groups = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            state, _, group = open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[:3]
            if pid >= first and state != "Z":
                groups[pid] = group
    return groups
"""
# Each process is stopped first, so that none sees another die.
_KILL = """
def send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

run = subprocess.Popen({command!r}, stdin=-3, stdout=-3, stderr=-3)
subprocess.run(["timeout", "60", "sh", "-c", {wait!r}], check=True)
doomed = {{run.pid}}
send(doomed, signal.SIGSTOP)
while {everything} and (more := groups_of_processes_since(run.pid).keys() - doomed):
    send(more, signal.SIGSTOP)
    doomed |= more
send(doomed, signal.SIGKILL)
result = run.pid, run.wait() == -signal.SIGKILL
"""


class Killed:
    """Starts the command, and kills it once the shell has run `wait`."""

    def __init__(self, host, command, wait, *, everything=True):
        self._host = host
        source = _KILL.format(command=shlex.split(command), wait=wait, everything=everything)
        self._pid, self.was_running = host.evaluate(_FAMILY + source)

    def wait_for_survivors(self, process_groups=0):
        """Until no more than so many are left."""
        count = f"result = len(set(groups_of_processes_since({self._pid}).values()))"
        give_up = time.monotonic() + 60
        while self._host.evaluate(_FAMILY + count) > process_groups:
            assert time.monotonic() < give_up, self._host.sh("ps -ef")
            time.sleep(0.05)


def until(condition):
    return f"until {condition}; do sleep 0.02; done"
