"""Repositories that are dead, stale or unreadable."""

import json

import pytest

from containers.repositories import SECURITY
from tests.support.plans import new, state

DEAD = "http://deploy:hunter2@127.0.0.1:9"
PATCH = {"id": "patch", "upgrade": "security"}
FIXED = {"leaky": ("1.0-1", "1.1-1")}


@pytest.fixture
def host(host):
    host.write("/etc/apt/apt.conf.d/hasty", 'Acquire::Retries "0";')
    return host


def set_skipping(host, value):
    """For all repositories, in the main section."""
    if not host.apt:
        host.set_option(f"skip_if_unavailable={value}")


def source_file(host, repo):
    return f"/etc/apt/sources.list.d/{repo}.list" if host.apt else f"/etc/yum.repos.d/{repo}.repo"


def check_as_nobody(host, *states):
    host.write("/tmp/plan.json", json.dumps({"states": states}))
    command = f"pkgbatch check --provider {host.provider} --plan /tmp/plan.json"
    return host.run(f"setpriv --reuid=65534 --clear-groups --regid=65534 {command}")


def test_a_vendor_that_was_never_read_lets_no_other_package_take_its_place(host):
    host.have("alpha", "bravo")
    host.sh(host.manager.add_repository("extra", DEAD))
    set_skipping(host, False)
    states = [state("charlie"), state("alpha"), state("bravo", ensure="removed")]
    outcome = host.apply(states)
    assert (outcome.reason("charlie"), list(outcome.difference)) == ("repository", ["bravo"])
    assert "--ignore-repository extra" in outcome.comment("charlie")
    assert "hunter2" not in repr(outcome) + outcome.err
    outcome = host.apply([*states, state("extra-one")], "--ignore-repository", "extra")
    assert (outcome.difference, outcome.reason("extra-one")) == ({"charlie": new()}, "not_found")
    assert outcome.report["warnings"]


@pytest.mark.only("dnf", "dnf5", "yum")
def test_the_hosts_skip_if_unavailable_decides_in_any_section(host):
    host.sh(host.manager.add_repository("extra", DEAD))
    set_skipping(host, True)
    outcome = host.apply([state("alpha"), state("extra-one"), state("bravo", ensure="latest")])
    assert outcome.difference.keys() == {"alpha", "bravo"}
    assert [outcome.reason(name) for name in outcome.states] == [None, "repository", "repository"]
    host.sh("echo skip_if_unavailable=False >> /etc/yum.repos.d/extra.repo")
    assert host.apply([state("golf")]).reason("golf") == "repository"
    set_skipping(host, False)
    host.sh("sed -i s/False/True/ /etc/yum.repos.d/extra.repo")
    outcome = host.apply([state("golf", ensure="latest")])
    assert (outcome.reason("golf"), outcome.difference) == ("repository", {"golf": new()})


@pytest.mark.parametrize("skipping", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_security_archive_that_cannot_be_refreshed_fails_the_upgrade_afterwards(host, skipping):
    host.have("leaky")
    set_skipping(host, skipping)
    host.sh("cp -a /fixtures /tmp/mirror")
    host.subscribe(SECURITY, root=host.serve(folder="/tmp/mirror"))
    host.apply([PATCH], "--dry-run")
    host.apply([state("nowhere")])  # yum fetches its indexes only when it needs them
    host.apply([{**PATCH, "exclude": "leaky"}])
    host.sh(f"rm -r /tmp/mirror/*/{SECURITY}/repodata /tmp/mirror/apt/{SECURITY}/*Release")
    outcome = host.apply([PATCH, state("alpha"), state("bravo", ensure="latest")])
    assert outcome.difference == {**FIXED, "alpha": new(), "bravo": new()}
    assert [outcome.reason(name) for name in outcome.states] == ["repository", None, "repository"]
    assert host.apply([PATCH]).reason("patch") == "repository"
    assert check_as_nobody(host, PATCH).code == 1
    assert host.apply([PATCH], "--ignore-repository", SECURITY).code == 0


@pytest.mark.long
def test_a_security_archive_that_was_never_read_fails_the_upgrade(host):
    host.have("leaky")
    host.sh(host.manager.add_repository(SECURITY, DEAD))
    set_skipping(host, True)
    assert host.apply([PATCH]).reason("patch") == "repository"


@pytest.mark.only("apt")
@pytest.mark.long
def test_an_expired_release_or_key_fails_latest_in_every_run(host):
    host.sh("mkdir /tmp/apt; cp -r /fixtures/apt/extra /tmp/apt; rm /tmp/apt/extra/InRelease")
    host.write(
        source_file(host, "extra"), f"deb [trusted=yes] {host.serve(folder='/tmp')}/apt/extra ./"
    )
    host.sh(host.manager.add_repository("expiring").replace("key.asc", "expiring.asc"))
    host.native("refresh")
    host.sh("sed -i s/expiring.asc/expired.asc/ /etc/apt/sources.list.d/expiring.list")
    expired = "Date: Wed, 01 Jan 2020 00:00:00 UTC\\nValid-Until: Thu, 02 Jan 2020 00:00:00 UTC"
    host.sh(
        f"sed -i 's/^Date:.*/{expired}/' /tmp/apt/extra/Release /var/lib/apt/lists/*extra*Release"
    )
    host.write("/etc/apt/apt.conf.d/zz", 'Acquire::Check-Valid-Until "true";')
    host.sh("touch -d '+1 hour' /tmp/apt/extra/Release")
    for ignored, cause in (("extra", "expiring"), ("expiring", "expired")):
        outcome = host.apply([state("alpha", ensure="latest")], "--ignore-repository", ignored)
        assert outcome.reason("alpha") == "repository", outcome
        assert cause in outcome.comment("alpha")


def test_a_fix_that_came_after_the_last_refresh_is_found(host):
    host.have("leaky")
    host.sh("cp -a /fixtures /tmp/mirror")
    host.sh(f"for d in /tmp/mirror/*/; do cd $d; mv {SECURITY} later; mv monday {SECURITY}; done")
    # yum refuses metadata with an earlier stamp, and the fixtures are built in any order.
    stamp = "s/<timestamp>[0-9]*/<timestamp>$(date -d '+1 hour' +%s)/"
    host.sh(f'sed -i "{stamp}" /tmp/mirror/rpm/later/repodata/repomd.xml')
    host.sh("find /tmp/mirror/*/later -exec touch -d '+1 hour' {} +")
    host.sh("rm /tmp/mirror/apt/*/InRelease /tmp/mirror/apt/*/Release")
    root = host.serve(folder="/tmp/mirror")
    host.sh(host.manager.add_repository(SECURITY, root).replace("signed-by=", "trusted=yes x="))
    assert host.apply([state("leaky", ensure="latest")]).report["changed"] is False
    host.sh(
        f"cd /tmp/mirror; for d in apt rpm; do rm -r $d/{SECURITY}; mv $d/later $d/{SECURITY}; done"
    )
    assert check_as_nobody(host, state("leaky", ensure="latest")).code == 4
    assert host.apply([state("leaky", ensure="latest")]).difference == FIXED


def test_check_without_root_gives_roots_answer_or_fails(host):
    host.have("leaky", "app")
    host.subscribe(SECURITY, root="file:///fixtures")
    assert check_as_nobody(host, state("app")).code == 0
    assert check_as_nobody(host, state("libx")).code == 4  # it is marked as a dependency
    host.sh(f"chmod 600 {source_file(host, SECURITY)}")
    done = check_as_nobody(host, state("leaky", ensure="latest"))
    assert (done.code in (1, 3), SECURITY in done.out + done.err) == (True, True), done

    host.sh(f"chmod 644 {source_file(host, SECURITY)}")
    variables = "/etc/yum/vars" if host.provider == "yum" else "/etc/dnf/vars"
    settings = "/etc/apt/preferences.d/secret" if host.apt else f"{variables}/secret"
    host.write(settings, "")
    host.sh(f"chmod 600 {settings}")
    done = check_as_nobody(host, state("app", ensure="latest"))
    assert (done.code in (1, 3), "secret" in done.out + done.err) == (True, True), done


@pytest.mark.long
def test_a_source_file_that_cannot_be_parsed_fails_an_upgrade(host):
    host.write(source_file(host, SECURITY), "[broken\n")
    done = host.run(host.command([{"id": "patch", "upgrade": "all"}]))
    assert (done.code in (1, 3), SECURITY in done.out + done.err) == (True, True), done


@pytest.mark.only("apt")
def test_a_security_source_that_yields_no_packages_for_this_host_fails_the_upgrade(host):
    host.have("leaky")
    host.sh(f"""
        mkdir -p /tmp/r/dists/{SECURITY}/main; cd /tmp/r; cp /fixtures/apt/{SECURITY}/* .
        cd dists/{SECURITY}; mkdir main/binary-amd64 main/binary-arm64 main/source
        cd main; tee binary-amd64/Packages binary-arm64/Packages source/Sources </tmp/r/Packages
        cd ..
        printf '%s\\n' 'Suite: {SECURITY}' 'Components: main' 'Architectures: amd64 arm64' > Release
        echo SHA256: >> Release
        for f in main/*/*; do echo " $(sha256sum < $f | cut -c-64) $(wc -c < $f) $f"; done >>Release
    """)
    for kind, options, component, reason in (
        ("deb", "", "mian", "repository"),
        ("deb", "arch=arm64", "main", "unsupported"),
        ("deb-src", "", "main", "unsupported"),
        ("deb", "", "main", None),
    ):
        line = f"{kind} [trusted=yes {options}] file:/tmp/r {SECURITY} {component}\n"
        host.write(source_file(host, SECURITY), line)
        outcome = host.apply([PATCH])
        assert (outcome.reason("patch"), outcome.difference) == (reason, {} if reason else FIXED), (
            outcome.comment("patch")
        )


@pytest.mark.only("dnf", "dnf5")
@pytest.mark.long
def test_a_repository_without_an_address_is_named(host):
    host.write(source_file(host, "vendor"), "[vendor]\nname=Vendor\nbasurl=file:///nowhere\n")
    outcome = host.apply([state("alpha", ensure="latest")])
    assert "--ignore-repository vendor" in outcome.comment("alpha")


@pytest.mark.only("apt")
@pytest.mark.long
def test_a_frozen_mirror_fails_latest_once_its_signed_release_has_expired(host):
    host.sh("""
        cp -r /fixtures/apt/extra /tmp; cd /tmp/extra
        sed -i 's/^Date:.*/Date: Wed, 01 Jan 2020 00:00:00 UTC/' Release
        sed -i '1i Valid-Until: Thu, 02 Jan 2020 00:00:00 UTC' Release
        gpg --batch --passphrase= --quick-generate-key frozen; gpg --armor --export > key.asc
        gpg --yes --output InRelease --clearsign Release
    """)
    line = f"deb [signed-by=/tmp/extra/key.asc] {host.serve(folder='/tmp')}/extra ./"
    host.write(source_file(host, "extra"), line)
    host.write("/etc/apt/apt.conf.d/zz", 'Acquire::Check-Valid-Until "false";')
    assert host.apply([state("extra-one", ensure="latest")]).code == 0
    host.write("/etc/apt/apt.conf.d/zz", 'Acquire::Check-Valid-Until "true";')
    assert host.apply([state("extra-one", ensure="latest")]).reason("extra-one") == "repository"
    assert host.requests(" 304 ") > 0


@pytest.mark.only("apt")
def test_a_removal_that_brings_another_package_needs_every_source(host):
    host.have("likes-either", "provider-a", "golf")
    host.write("/etc/apt/sources.list.d/dead.list", "deb [trusted=yes] file:///nowhere ./\n")
    outcome = host.apply([state(name, ensure="removed") for name in ("provider-a", "golf")])
    assert (outcome.reason("provider-a"), list(outcome.difference)) == ("repository", ["golf"])
    assert "it would move provider-b" in outcome.comment("provider-a")
    host.sh("rm /etc/apt/sources.list.d/main.*")  # Now the missing source may have the only other.
    outcome = host.apply([state("provider-a", ensure="removed", allow_remove=True)])
    assert (outcome.reason("provider-a"), outcome.difference) == ("repository", {})
