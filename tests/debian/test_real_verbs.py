"""`list` and `remove` on a real Debian."""

from contextlib import closing

import pytest

from containers import images
from tests.support.host import Host
from tests.support.native_listing import candidates, listed, native_upgrades


@pytest.mark.long
@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_it_equals_apts_list(suite):
    with closing(Host(images.behind(suite), "apt")) as host:
        upgrades = listed(host, "--upgradable", user="65534")
        assert (candidates(upgrades), bool(upgrades)) == (native_upgrades(host), True)
        lines = host.sh("apt list --upgradable").splitlines()
        fixes = {line.partition("/")[0] for line in lines if "-security" in line}
        assert {name for name, row in upgrades.items() if row["security"]} == fixes
        assert {upgrades[name]["repository"] for name in fixes} == {f"{suite}-security"}


def test_a_removal_that_essential_packages_rule_out_says_so_in_a_line():
    with closing(Host(images.with_pkgbatch("bookworm", images.system("bookworm")), "apt")) as host:
        outcome = host.observe(lambda: host.pkgbatch("remove", "libc6", "--allow-remove", "--json"))
    assert (outcome.reason("remove"), outcome.difference) == ("would_remove", {})
    assert len(outcome.comment("remove")) < 200
