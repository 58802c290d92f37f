"""Everything is killed at a random moment of a real transaction. The next run must converge."""

import random
from contextlib import closing

from containers import images
from containers.debian_packages import SMALL, with_archives
from tests.support.host import Host
from tests.support.plans import state

STATES = [state(name) for name in ("msmtp-mta", "jq", "lsof", "whois", "rlwrap", *SMALL[1:4])]
KILLS_A_SEED = 2

# Runs in the container's agent. Each process is stopped first, so that none sees another die.
KILL = """
import contextlib, glob, os, signal, subprocess, time

def children(parent):
    for path in glob.glob("/proc/[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"PPid:\\t{{parent}}\\n" in open(path).read():
                yield int(path.split("/")[2])

run = subprocess.Popen({command!r}, shell=True, stdin=-3, stdout=-3, stderr=-3)
while run.poll() is None and open("/var/log/dpkg.log").read().count("\\n") < {lines}:
    time.sleep(0.001)
time.sleep({delay})
family = [run.pid]
for pid in family:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    family.extend(children(pid))
for pid in reversed(family):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
result = run.wait()
"""


def new_host():
    image = images.with_pkgbatch(
        "bookworm-archives", with_archives("bookworm", images.system("bookworm"))
    )
    host = Host(image, "apt")
    host.sh(": > /var/log/dpkg.log")
    return closing(host)


def test_the_next_run_converges(seed):
    with new_host() as host:
        host.sh(host.command(STATES))
        whole = host.installed(), host.manager.automatic(host)
        length = int(host.sh("wc -l < /var/log/dpkg.log"))
    chance = random.Random(seed)
    for _ in range(KILLS_A_SEED):
        moment = {"lines": chance.randrange(1, length - 5), "delay": chance.uniform(0, 0.01)}
        with new_host() as host:
            assert host.evaluate(KILL.format(command=host.command(STATES), **moment)) < 0, moment
            outcome = host.apply(STATES, balanced=False)
            assert outcome.report["ok"], (moment, outcome)
            assert host.sh("dpkg --audit; apt-get -qq check; ls /var/lib/dpkg/updates") == "", (
                moment
            )
            assert (host.installed(), host.manager.automatic(host)) == whole, moment
            assert host.apply(STATES).report["warnings"] == []
