"""The script that sets up a machine for the tests must remove nothing from it."""

import re
from contextlib import closing

import pytest

from containers import images
from containers.packages import Fixture
from tests.support.host import Host, Target, image_for

REAL = (images.ROOT / "containers/run-tests").read_text().partition("/usr/bin/python3")[0]
LISTED = re.search(r"\\\n(.*?) \$runc", REAL, re.DOTALL)[1]
# The script is given a fixture in the place of each package that it needs.
NEEDED = [f"mock-{name}" for name in LISTED.replace("\\", "").split()]
SCRIPT = REAL.replace(LISTED, " ".join(NEEDED)).replace("runc=runc", "runc=mock-runc")
FIXTURES = [
    *(Fixture(name, repo="own", only="apt") for name in [*NEEDED, "mock-runc"]),
    Fixture("mock-docker", repo="own", only="apt", provides="mock-runc", conflicts="mock-runc"),
    Fixture("rival", repo="own", only="apt", conflicts="mock-podman"),
]


@pytest.mark.parametrize(("present", "goes_on"), [("mock-docker", True), ("rival", False)])
def test_it_removes_nothing(present, goes_on):
    with closing(Host(image_for(Target("bookworm", "apt")), "apt", FIXTURES)) as host:
        host.subscribe("own").have(present)
        host.sh("ln -s /bin/true /usr/bin/runc")
        host.write("/src/containers/run-tests", SCRIPT)
        done = host.run("sh /src/containers/run-tests")
        installed = host.installed()
    assert (present in installed, "mock-podman" in installed) == (True, goes_on), done.err
    assert (done.code == 0, "remove is disabled" in done.err) == (goes_on, not goes_on)
