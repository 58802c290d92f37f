"""Hosts that are broken already, or that pkgbatch must not touch."""

import pytest

from tests.support.plans import new, state


def test_doctor_names_a_broken_dependency(host):
    host.have("app")
    host.sh("dpkg --force-depends -r libx" if host.apt else "rpm -e --nodeps libx")
    done = host.run(f"pkgbatch doctor --provider {host.provider}")
    assert done.code == 1
    assert "the dependencies of app" in done.out


@pytest.mark.only("apt")
@pytest.mark.parametrize("allow_remove", [False, True])
def test_a_broken_dependency_is_named_with_its_cure(host, allow_remove):
    host.have("app")
    host.sh("dpkg --force-depends -r libx")
    outcome = host.apply([state("alpha", allow_remove=allow_remove)])
    assert (outcome.reason("alpha"), outcome.difference) == ("unsolvable", {})
    assert "dependencies of app are broken" in outcome.comment("alpha")
    assert "`apt-get install --fix-broken`" in outcome.comment("alpha")
    assert host.converge([state("alpha"), state("libx")]).difference == {
        "alpha": new(),
        "libx": new("2.0-1"),
    }


@pytest.mark.only("apt", "dnf", "dnf5")
def test_another_root_is_refused_at_the_start(host):
    host.sh("mkdir -p /other/var/lib/dpkg; touch /other/var/lib/dpkg/status")
    host.write("/tmp/apt.conf", 'Dir "/other/";')
    host.sh("echo installroot=/other >> /etc/dnf/dnf.conf")
    if host.provider == "dnf5" and "/other" not in host.run("dnf5 --dump-main-config").out:
        return  # it takes that setting only from its command line
    done = host.run(f"APT_CONFIG=/tmp/apt.conf {host.command([state('alpha')])}")
    assert (done.code, done.out) == (3, "")
    assert "another root" in done.err


def test_a_read_only_usr_is_refused_at_the_start(new_host):
    host = new_host(options=["--read-only"])
    done = host.run(host.command([state("alpha")]))
    assert (done.code, done.out) == (3, "")
    assert "/usr is read-only" in done.err
