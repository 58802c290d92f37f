"""CentOS Stream 9's real packages provide what pkgbatch's own .rpm asks for."""

import pytest

from tests.support import artefacts


@pytest.mark.only("dnf")  # Stream 9 has no packages of dnf5.
def test_the_rpm_brings_no_other_python_and_no_libraries(new_host):
    host = new_host(options=[f"--volume={artefacts.build()}:/dist:ro"])
    before = host.installed().keys()
    host.native("install", "/dist/*.rpm")
    assert host.installed().keys() - before - {"findutils"} == {"pkgbatch"}
