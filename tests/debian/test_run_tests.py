"""The script that sets up a machine for the tests must remove nothing from it."""

import re
from contextlib import closing

import pytest

from containers import images
from containers.packages import Fixture
from tests.support.host import Host, Target, image_for

SCRIPT = (images.ROOT / "containers/run-tests").read_text()
NEEDED = re.search(r"\\\n(.*?)\$runc", SCRIPT, re.DOTALL)[1].replace("\\", "").split()
FIXTURES = [
    *(Fixture(name, repo="own", only="apt") for name in [*NEEDED, "runc"]),
    Fixture("containerd.io", repo="own", only="apt", provides="runc", conflicts="runc"),
    Fixture("rival", repo="own", only="apt", conflicts="podman"),
]


@pytest.mark.parametrize(("present", "goes_on"), [("containerd.io", True), ("rival", False)])
def test_it_removes_nothing(present, goes_on):
    with closing(Host(image_for(Target("bookworm", "apt")), "apt", FIXTURES)) as host:
        host.sh(": > /var/lib/dpkg/status")  # The fixtures go by the names of real packages.
        host.subscribe("own").have(present)
        host.sh("ln -s /bin/true /usr/bin/runc")
        host.write("/src/containers/run-tests", SCRIPT.partition("/usr/bin/python3")[0])
        done = host.run("sh /src/containers/run-tests")
        installed = host.installed()
    assert (present in installed, "podman" in installed) == (True, goes_on), done.err
    assert (done.code == 0, "remove is disabled" in done.err) == (goes_on, not goes_on)
