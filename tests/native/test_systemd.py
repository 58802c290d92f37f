"""Under a real systemd, as when pkgbatch upgrades the agent that runs it."""

from contextlib import closing

import pytest

from containers import images
from tests.support.host import Host, Target, image_for
from tests.support.plans import pin, state


# Debian unstable's systemd will not boot on a host with cgroup v1, so the targets are fixed.
@pytest.mark.parametrize("where", [Target("bookworm", "apt"), Target("trixie", "dnf")], ids=str)
def test_a_transaction_outlives_the_unit_that_started_it(where):
    base = images.with_systemd(where.system, images.system(where.system))
    image = image_for(where._replace(system=base))
    with closing(Host(image, where.provider, systemd=True)) as host:
        command = host.command([state("slow", pin("slow", "2.0")), state("alpha")])
        host.sh(f"systemd-run --unit=agent --property=TimeoutStopSec=1 {command}")
        host.wait_until("[ -e /tmp/waiting ]")
        host.sh("systemctl stop agent; touch /tmp/go")
        host.wait_until("! pgrep -f 'workers/launch[.]py'")
        assert {"slow", "alpha"} <= host.installed().keys()
        assert host.exists("/tmp/went")
        assert host.run(f"pkgbatch doctor --provider {host.provider}").code == 0


def test_a_systemd_that_does_not_answer_stops_nothing(host):
    host.sh("mkdir -p /run/systemd/system; ln -sf /bin/false /usr/bin/systemd-run")
    assert host.apply([state("alpha")]).report["ok"]
