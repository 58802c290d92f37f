"""`--archives`: locks that outlive their repositories."""

import json

import pytest

from containers.packages import Fixture
from tests.support.plans import state

pytestmark = pytest.mark.only("apt", "dnf", "dnf5")

LOCK, FOLDER = "/tmp/plan.lock", "/tmp/archives"
SAVED = ("--locked", LOCK, "--archives", FOLDER)
SOURCES = "$(ls /etc/apt/sources.list.d/* /etc/yum.repos.d/* 2>/dev/null)"


def try_to_lock(host, states, *flags):
    host.write("/tmp/plan.json", json.dumps({"states": states}))
    files = ("--plan", "/tmp/plan.json", "--output", LOCK, "--archives", FOLDER)
    return host.pkgbatch("lock", *files, *flags)


def lock(host, states, *flags):
    before = host.snapshot(), keys(host)
    done = try_to_lock(host, states, *flags)
    assert (done.code, (host.snapshot(), keys(host))) == (0, before), done


def keys(host):
    return "" if host.apt else host.sh("rpm -qa gpg-pubkey")


def carry(first, second):
    second.sh("base64 -d | tar -xC /", stdin=first.sh(f"tar -c {LOCK} {FOLDER} 2>&- | base64"))
    return second


def cut_off(host):
    """Leaves the host its repository files and their keys, but no server and no metadata."""
    host.sh(f"sed -i 's,file:///fixtures/{host.manager.family},http://localhost:9,' {SOURCES}")
    host.native("forget")
    return host


def test_a_host_without_any_repository_installs_what_the_first_one_would(new_host):
    staging, production = new_host(), cut_off(new_host())
    states = [
        *(state("app"), state("sociable1"), state("virtual", "lone-virtual")),
        *(state("epochal", ensure="latest"), state("ported1", from_repo="backports")),
        state("loose", {"url": f"file://{staging.file('loose')}", "sha256": sha256(staging)}),
    ]
    lock(staging, states)
    staging.apply(states, "--locked", LOCK)
    if not production.apt:
        production.sh("rpm -e --allmatches gpg-pubkey")
    outcome = carry(staging, production).converge(states, *SAVED, transactions=2)
    assert (production.snapshot(), outcome.report["warnings"]) == (staging.snapshot(), [])
    assert production.pkgbatch("check", "--plan", "/tmp/plan.json", *SAVED).code == 0


def sha256(host):
    return host.sh(f"sha256sum {host.file('loose')}").split()[0]


def test_a_damaged_archive_is_downloaded_or_fails_its_state_alone(new_host):
    host, states = new_host(), [state("app"), state("alpha")]
    lock(host, states)
    host.sh(f"echo x | tee -a {FOLDER}/alpha_*")
    outcome = carry(host, cut_off(new_host())).apply(states, *SAVED)
    assert outcome.statuses == {"app": "changed", "alpha": "failed"}, outcome

    host.sh(host.manager.add_repository("main", host.serve()))
    outcome = host.apply(states, *SAVED, "--refresh", "always")
    assert (outcome.code, "damaged" in outcome.report["warnings"][0]) == (0, True), outcome
    assert [host.requests(f"GET .*/{name}[-_]") for name in ("alpha", "app", "libx")] == [1, 0, 0]


@pytest.mark.long
def test_a_web_server_can_carry_the_folder(host):
    states = [state("app"), state("gx++"), state("epochal")]
    lock(host, states)
    url = cut_off(host).serve(folder=FOLDER)
    outcome = host.converge(states, "--locked", LOCK, "--archives", url)
    assert (len(outcome.difference), outcome.report["warnings"]) == (4, [])


@pytest.mark.long
def test_a_version_that_the_mirror_drops_stays_locked_and_can_be_undone_to(new_host):
    host, states = new_host(), [state("mon-app")]
    host.subscribe("monday", root="file:///fixtures")
    lock(host, states)
    monday = host.sh(f"cat {LOCK}")
    host.sh("rm -f /etc/apt/sources.list.d/monday.list /etc/yum.repos.d/monday.repo")
    host.subscribe("friday", root="file:///fixtures")
    lock(host, states)
    assert host.sh(f"cat {LOCK}") == monday
    assert host.apply(states, *SAVED).code == 0
    before = host.snapshot()
    lock(host, states)
    assert host.sh(f"cat {LOCK}") == monday

    lock(host, states, "--upgrade")
    outcome = host.apply(states, *SAVED)
    assert (outcome.difference["mon-app"], outcome.report["undoable"]) == (("1.0-1", "2.0-1"), True)
    assert host.undo("--dry-run").code == 0
    host.sh(f"mv {FOLDER} /tmp/served")
    assert host.undo().reason("undo 2") == "not_found"
    assert (host.undo("--archives", host.serve(folder="/tmp/served")).code, host.snapshot()) == (
        0,
        before,
    )


@pytest.mark.long
def test_a_cached_archive_will_do_for_an_installed_version_that_is_gone(new_host):
    host, states = new_host(), [state("mon-dropped"), state("alpha")]
    if not host.apt:
        host.set_option("keepcache=1")
    host.subscribe("monday", root=host.serve()).have("mon-dropped")
    host.sh("rm -f /etc/apt/sources.list.d/monday.list /etc/yum.repos.d/monday.repo")
    lock(host, states)
    outcome = carry(host, cut_off(new_host())).apply(states, *SAVED)
    assert (outcome.code, sorted(outcome.difference)) == (0, ["alpha", "mon-dropped"]), outcome


def test_a_repository_state_is_set_up_though_its_server_is_gone(new_host):
    staging, production = new_host(), cut_off(new_host())
    server = staging.serve()
    apt = {"uris": f"{server}/apt/extra", "suites": "./", "priority": 600}
    source = {"apt": apt, "rpm": {"baseurl": f"{server}/rpm/extra"}, "key": "/fixtures/key.asc"}
    plan = [{"id": "extra", "repository": source}, state("extra-one", require=["extra"])]
    lock(staging, plan)
    outcome = carry(staging, production).converge(plan, *SAVED)
    assert "without reading it" in outcome.comment("extra")
    production.serve()
    production.sh("cd /etc; rm -f apt/sources.list.d/*.list yum.repos.d/main.repo")
    assert production.apply([plan[0], state("extra-two")]).code == 0


@pytest.mark.long
def test_a_run_from_archives_knows_what_the_repositories_have_for_its_undo(host):
    states = [state("multi", "multi=2.0-1"), state("alpha")]
    lock(host, states)
    host.have("multi=1.0-1")
    assert host.apply(states, *SAVED, "--dry-run").report["undoable"] is True
    outcome = cut_off(host).apply(states, *SAVED, "--undoable")
    assert (outcome.reason("multi"), list(outcome.difference)) == ("not_undoable", ["alpha"])


def test_after_its_transaction_a_run_from_archives_still_finds_the_old_version(host):
    states = [state("multi", "multi=2.0-1")]
    lock(host, states)
    host.have("multi=1.0-1")
    report = host.apply(states, *SAVED).report
    assert (report["undoable"], report["undo_downloads"]) == (True, True)
    outcome = host.undo()
    assert outcome.difference == {"multi": ("2.0-1", "1.0-1")}, outcome.comment("undo 1")


def test_a_host_that_is_behind_loses_no_package_to_the_locked_versions(new_host):
    twins = [Fixture("twin", f"{n}.0-1", "own", requires=f"libx = {n}.0-1") for n in (1, 2)]
    host = new_host(fixtures=twins).subscribe("own")
    states = [state("app", allow_remove=True)]
    lock(host, states)
    host.have("libx=1.0-1", "twin=1.0-1")
    for flags in (SAVED, SAVED[:2]):
        outcome = host.apply(states, *flags)
        assert (outcome.reason("app"), outcome.difference) == ("drift", {}), outcome
        assert outcome.states["app"]["advice"].startswith("lock on this host")
    host.sh(f"rm {LOCK}")
    lock(host, states)
    assert host.apply(states, *SAVED).code == 0
    assert {"app", "twin"} <= host.installed().keys()


def test_what_is_not_authentic_is_not_saved(new_host):
    host = new_host(fixtures=[Fixture("forged", repo="forgery", signed=False)])
    host.write("/etc/apt/apt.conf.d/lax", "Acquire::AllowInsecureRepositories true;")
    done = try_to_lock(host.subscribe("forgery"), [state("forged")])
    assert (done.code, "signed by a" in done.err) == (1, True), done
    assert (host.exists(LOCK), host.exists(f"{FOLDER}/forged_*")) == (False, False)


@pytest.mark.only("dnf", "dnf5")
def test_a_lock_does_not_replace_rpms_signature_check(host):
    states = [state("unsigned"), state("alpha")]
    host.set_option("gpgcheck=0", "main")
    lock(host, states)
    host.set_option("gpgcheck=1", "main")
    outcome = cut_off(host).apply(states, *SAVED)
    assert (outcome.reason("unsigned"), list(outcome.difference)) == ("untrusted", ["alpha"])
    host.set_option("gpgcheck=0", "main")
    assert host.apply(states, *SAVED).code == 0


def test_the_hosts_own_rules_still_forbid_a_saved_archive(host):
    states = [state("alpha"), state("bravo")]
    lock(host, states)
    if host.apt:
        host.write(
            "/etc/apt/preferences.d/no", "Package: bravo\nPin: version *\nPin-Priority: -1\n"
        )
    else:
        host.set_option("excludepkgs=bravo")
    outcome = cut_off(host).apply(states, *SAVED)
    assert (outcome.reason("bravo"), list(outcome.difference)) == ("excluded", ["alpha"]), outcome


@pytest.mark.only("dnf", "dnf5")
@pytest.mark.long
def test_a_range_lock_still_forbids_a_saved_archive(host):
    if host.lacks_holds():
        return
    states = [state("multi")]
    lock(host, states)
    condition = '[[packages.conditions]]\nkey = "evr"\ncomparator = "<"\nvalue = "2"\n'
    toml = f'version = "1.0"\n[[packages]]\nname = "multi"\n{condition}'
    host.write("/etc/dnf/versionlock.toml", toml)
    host.write("/etc/dnf/plugins/versionlock.list", "multi-0:1.*\n")
    outcome = cut_off(host).apply(states, *SAVED)
    assert (outcome.code, outcome.difference) == (1, {}), outcome
