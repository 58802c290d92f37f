"""Repository states and URLs, with signed fixtures."""

import pytest

from tests.support.plans import new, state

SETTINGS = "find /etc/apt /etc/yum.repos.d /etc/pki -type f -exec md5sum {} + | sort"


def repository(name="acme", root="file:///fixtures", repo="extra", priority=None, **source):
    apt = {"uris": f"{root}/apt/{repo}", "suites": "./", "priority": priority}
    rpm = {"baseurl": f"{root}/rpm/{repo}"}
    trust = {} if "trusted" in source else {"key": "/fixtures/key.asc"}
    return {"id": name, "repository": {"apt": apt, "rpm": rpm, **trust, **source}}


def refused(host, written, *flags):
    """The state's reason and comment. It must leave the host's settings as they were."""
    before = host.run(SETTINGS).out
    states = [written, state("extra-one", require=[written["id"]]), state("alpha")]
    outcome = host.apply(states, *flags)
    assert list(outcome.statuses.values())[:2] == ["failed", "blocked"], outcome
    assert (host.run(SETTINGS).out, outcome.statuses["alpha"] != "failed") == (before, True)
    return outcome.reason(written["id"]), outcome.comment(written["id"])


def test_a_dry_run_sees_into_a_repository_that_is_not_there_yet(host):
    root, fingerprint = host.serve(), host.sh("cat /fixtures/fingerprint")
    acme = repository(root=root, key=f"{root}/key.gpg", fingerprint=fingerprint)
    states = [acme, state("extra-one", require=["acme"]), state("alpha")]
    before = host.run(SETTINGS).out
    rehearsal = host.apply(states, "--dry-run")
    assert rehearsal.changes("extra-one") == {"extra-one": new()}
    assert not any(result["uncertain"] for result in rehearsal.states.values())
    assert host.run(SETTINGS).out == before

    host.converge(states)
    requests = host.requests("GET")
    assert set(host.apply(states).statuses.values()) == {"unchanged"}
    assert host.requests("GET") == requests
    host.have("extra-two")  # the native command reads what was written

    host.converge([{"id": "acme", "repository": None, "ensure": "removed"}], transactions=0)
    assert host.run(SETTINGS).out == before


def test_from_repo_names_a_repository_and_so_requires_it(host):
    host.sh("rm /etc/*/backports.repo /etc/apt/*/backports.list || true")
    ports = repository("ports", repo="backports")
    ports["repository"]["rpm"]["enabled"] = False
    states = [state("ported1", from_repo="ports"), state("ported2"), ports]
    outcome = host.converge(states, transactions=2)
    assert outcome.difference == {"ported1": new("2.0-1"), "ported2": new()}
    assert "not from" not in outcome.comment("ported1")


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_priority_lets_an_older_version_win(host):
    acme = repository(repo="files", priority=600)
    acme["repository"]["rpm"]["priority"] = 10
    assert host.converge([acme, state("multi")]).difference == {"multi": new("1.1-1")}


def test_a_bad_repository_fails_with_its_cause_and_changes_nothing(host):
    reason, comment = refused(host, repository(fingerprint="AB" * 20))
    assert (reason, host.sh("cat /fixtures/fingerprint") in comment) == ("untrusted", True)
    reason, comment = refused(host, repository(key="/fixtures/expiring.asc"))
    assert (reason, "give it the key" in comment) == ("untrusted", True)
    assert refused(host, repository(repo="nowhere"), "--dry-run")[0] == "repository"
    assert "not an OpenPGP public key" in refused(host, repository(key="/etc/passwd"))[1]
    missing = repository(key=f"{host.serve()}/no.asc", fingerprint="AB" * 20)
    assert refused(host, missing)[0] == "download"


def test_only_the_key_of_the_fingerprint_is_trusted(host):
    both = repository(key="/fixtures/both.gpg", fingerprint=host.sh("cat /fixtures/fingerprint"))
    host.converge([both], transactions=0)
    assert host.sh("cat /etc/apt/keyrings/acme.asc /etc/pki/*/*-acme || true").count("BEGIN") == 1


def test_a_bad_change_leaves_the_working_repository_in_place(host):
    host.converge([repository()], transactions=0)
    assert refused(host, repository(repo="nowhere"))[0] == "repository"
    assert host.apply([repository(), state("extra-one")]).statuses["acme"] == "unchanged"


def test_a_file_that_pkgbatch_did_not_write_is_neither_replaced_nor_removed(host):
    path = "/etc/apt/sources.list.d/acme.sources" if host.apt else "/etc/yum.repos.d/acme.repo"
    host.write(path, "# mine\n")
    for written in (repository(), {**repository(), "ensure": "removed"}):
        assert f"{path} is there, and pkgbatch did not write it" in refused(host, written)[1]


def test_a_repository_that_would_clash_with_one_of_the_hosts_is_refused(host):
    name = "acme" if host.apt else "fixtures"
    comment = refused(host, repository(name, repo="main", key="/fixtures/expiring.asc"))[1]
    assert (
        "main.list also has" if host.apt else "main.repo has a repository of this id"
    ) in comment


@pytest.mark.only("apt")
def test_a_changed_release_fails_with_the_cure(host):
    host.sh("mkdir /tmp/apt; cp -r /fixtures/apt/extra /tmp/apt; rm /tmp/apt/extra/InRelease")
    host.sh("sed -i '1i Origin: Old' /tmp/apt/extra/Release")
    root = host.serve(folder="/tmp")
    host.converge([repository(root=root, trusted=True), state("extra-two")])
    host.sh("cd /tmp/apt/extra; sed -i s/Old/New/ Release; touch -d '+1 hour' Release")
    reason, comment = refused(host, repository(root=root, trusted=True, priority=600))
    assert (reason, "--allow-releaseinfo-change" in comment) == ("repository", True)


def test_a_url_is_checked_installed_and_not_downloaded_again(host):
    url = host.serve() + host.file("loose").removeprefix("/fixtures")
    wrong = host.apply([state("loose", {"url": url, "sha256": "0" * 64}), state("alpha")])
    checksum = host.sh(f"sha256sum {host.file('loose')}").split()[0]
    assert (wrong.reason("loose"), list(wrong.difference)) == ("untrusted", ["alpha"])
    assert checksum in wrong.comment("loose")

    states = [state("loose", {"url": url, "sha256": checksum}), state("bravo")]
    assert host.converge(states).changes("loose") == {"loose": new()}
    assert host.requests("GET.*loose") == 3  # the wrong one, the dry run and the real run
