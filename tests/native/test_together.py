"""Different kinds of work in one transaction; removals; marks."""

import pytest

from tests.support.plans import gone, new, pin, state


def test_every_kind_of_change_shares_one_transaction(host):
    host.have("libx=1.0-1", "multi", "bravo")
    outcome = host.converge(
        [
            state("install", "alpha"),
            state("upgrade", "libx", ensure="latest"),
            state("downgrade", pin("multi", "1.0")),
            state("remove", "bravo", ensure="removed"),
            state("file", {"file": host.file("loose")}),
        ]
    )
    assert [outcome.changes(name) for name in outcome.states] == [
        {"alpha": new()},
        {"libx": ("1.0-1", "2.0-1")},
        {"multi": ("2.0-1", "1.0-1")},
        {"bravo": gone()},
        {"loose": new()},
    ]


def twins(host):
    host.have("twin-a")
    return [state(name, {"file": host.file(name, "2.0-1")}) for name in ("twin-a", "twin-b")]


def test_local_files_are_upgraded_in_step_and_pull_from_repositories(host):
    outcome = host.converge(twins(host))
    assert outcome.changes("twin-b") == {"twin-b": ("1.0-1", "2.0-1")}
    assert outcome.dependencies("twin-a") == {"libx": new("2.0-1")}


def test_files_in_step_survive_a_bad_neighbour(host):
    first, second = twins(host)
    outcome = host.apply([first, state("needs-nothing-there"), second])
    assert list(outcome.statuses.values()) == ["changed", "failed", "changed"]


def test_a_local_file_wins_over_a_newer_version_in_a_repository(host):
    odd = "/tmp/my files/%(id) [1]*.package"
    host.sh(f"mkdir '/tmp/my files'; cp {host.file('multi', '1.1-1')} '{odd}'")
    outcome = host.converge([state("s", {"file": odd.removeprefix("/tmp/")})])
    assert outcome.changes("s") == {"multi": new("1.1-1")}


def test_a_failed_states_file_is_not_offered_to_its_neighbours(host):
    outcome = host.apply([state("file", {"file": host.file("alpha", "9.0-1")}), state("alpha")])
    assert outcome.statuses == {"file": "failed", "alpha": "changed"}
    assert outcome.difference == {"alpha": new()}


def test_a_mail_server_makes_way_for_its_rival(host):
    host.have("mail-a", "mail-user")
    outcome = host.converge([state("mail-a", ensure="removed"), state("mail-b")])
    assert outcome.difference == {"mail-a": gone(), "mail-b": new()}
    assert outcome.changes("mail-a") == {"mail-a": gone()}


def test_an_undeclared_removal_fails_and_is_named(host):
    host.have("rival-a", "app")
    outcome = host.apply([state("rival-b"), state("libx", ensure="removed"), state("alpha")])
    assert outcome.statuses == {"rival-b": "failed", "libx": "failed", "alpha": "changed"}
    assert "rival-a" in outcome.comment("rival-b")
    assert "would remove app" in outcome.comment("libx")


@pytest.mark.only("apt", "dnf", "dnf5")
def test_allow_remove_lets_a_rival_go(host):
    host.have("rival-a")
    outcome = host.converge([state("alpha"), state("rival-b", allow_remove=True)])
    assert outcome.dependencies("rival-b") == {"rival-a": gone()}


def test_allow_remove_takes_dependants_and_does_not_reach_a_neighbour(host):
    host.have("rival-a", "app")
    outcome = host.apply(
        [state("alpha"), state("libx", ensure="removed", allow_remove=True), state("rival-b")]
    )
    assert outcome.statuses == {"alpha": "changed", "libx": "changed", "rival-b": "failed"}
    assert (outcome.dependencies("libx"), outcome.transactions) == ({"app": gone()}, 1)


def test_a_removal_leaves_unused_dependencies(host):
    host.have("app")
    assert host.converge([state("app", ensure="removed")]).difference == {"app": gone()}


def test_purged_takes_the_configuration_too(host):
    host.have("configured")
    host.converge([state("configured", ensure="removed" if host.apt else "purged")])
    assert host.exists("/etc/configured.conf") == host.apt
    outcome = host.converge(
        [state("configured", ensure="purged")], transactions=int(host.apt), balanced=False
    )
    assert outcome.statuses == {"configured": "changed" if host.apt else "unchanged"}
    assert not host.exists("/etc/configured.conf")


def without_app(host):
    host.converge([state("app", ensure="removed")])
    host.native("autoremove")
    return host.installed()


def test_a_declared_dependency_is_marked_as_wanted(host):
    host.have("app")
    outcome = host.converge([state("libx")], transactions=0)
    assert outcome.statuses == {"libx": "unchanged"}
    assert "marked libx as wanted" in outcome.comment("libx")
    assert "libx" in without_app(host)


def test_an_upgraded_dependency_is_marked_as_wanted(host):
    host.converge([state("app"), state("libx", pin("libx", "1.0"))])
    host.sh(
        {
            "apt": "apt-mark auto libx",
            "dnf": "dnf mark remove libx",
            "dnf5": "dnf5 -y mark dependency libx",
        }.get(host.provider, "echo -n dep | tee /var/lib/yum/yumdb/l/*-libx-*/reason")
    )
    host.converge([state("libx", ensure="latest")])
    assert "libx" in without_app(host)


def test_a_dry_run_leaves_the_mark_and_dependencies_stay_automatic(host):
    host.converge([state("app")])
    assert "would mark" in host.apply([state("libx")], "--dry-run").comment("libx")
    assert "libx" not in without_app(host)
