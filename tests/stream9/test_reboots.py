import pytest

from tests.support.plans import state


@pytest.mark.parametrize(("package", "required"), [("tmux", False), ("glibc", True)])
def test_only_a_core_package_calls_for_a_reboot(host, package, required):
    before = host.apply([state("tar")])
    after = host.apply([state(package, ensure="latest")])
    assert after.statuses == {package: "changed"}
    assert (before.report["reboot_required"], after.report["reboot_required"]) == (False, required)
