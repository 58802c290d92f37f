"""A repository state meets the default streams of a host that is like RHEL 8."""

import pytest

from tests.support.plans import state


@pytest.mark.parametrize(("hotfixes", "version"), [(True, "2:1.26.2"), (None, "1:1.22")])
def test_module_hotfixes_lets_a_vendor_win_over_a_default_stream(new_host, hotfixes, version):
    host = new_host(default_streams=True)
    rpm = {"baseurl": "file:///vendors/rpm/nginx", "module_hotfixes": hotfixes, "repo_gpgcheck": 1}
    vendor = {"id": "vendor", "repository": {"rpm": rpm, "key": "/vendors/key.asc"}}
    host.converge([vendor, state("nginx", require=["vendor"])])
    assert host.installed()["nginx"].startswith(version)
