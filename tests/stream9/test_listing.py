"""`list --upgradable` on a server with three years of updates waiting."""

import pytest

from tests.support.native_listing import candidates, listed, native_upgrades


@pytest.mark.short
def test_it_equals_check_update(host):
    upgrades = listed(host, "--upgradable")
    assert (candidates(upgrades), len(upgrades) > 150) == (native_upgrades(host), True)
    fixes = {name for name, row in upgrades.items() if row["security"]}
    assert (fixes, len(fixes) > 5) == (native_upgrades(host, "--security").keys(), True)


def test_a_priority_an_exclude_and_a_vendors_newer_build_count_as_for_dnf(host):
    host.have("nginx")
    host.add_vendor("nginx", "module_hotfixes=1")
    assert "ngx" in listed(host, "nginx")["nginx"]["candidate"]
    for section, setting in (("appstream", "priority=10"), ("baseos", "exclude=kernel*")):
        host.sh(f"sed -i '/^.{section}.$/a {setting}' /etc/yum.repos.d/centos.repo")
        assert candidates(listed(host, "--upgradable")) == native_upgrades(host)
