"""Before the commit: only the guilty state fails, and the rest are one transaction."""

import pytest

from tests.support.plans import new, pin, state


def between_innocents(host, guilty, reason):
    outcome = host.apply([state("alpha"), {**guilty, "id": "guilty"}, state("bravo")])
    assert outcome.statuses == {"alpha": "changed", "guilty": "failed", "bravo": "changed"}, outcome
    assert (outcome.difference, outcome.transactions) == ({"alpha": new(), "bravo": new()}, 1)
    assert len(outcome.report["transactions"]) == 1
    assert outcome.reason("guilty") == reason
    return outcome.comment("guilty")


def test_an_unsolvable_dependency(host):
    assert "nowhere" in between_innocents(host, state("needs-nothing-there"), "unsolvable")


@pytest.mark.only("apt")
def test_packages_that_cannot_be_put_in_order(host):
    assert "configure" in between_innocents(host, state("hen"), "unsolvable")


def test_an_upgrade_may_not_take_away_a_virtual_name_that_a_state_has(host):
    host.have("retiring=1.0-1")
    outcome = host.apply([state("service"), state("retiring", ensure="latest")])
    assert (outcome.reason("retiring"), outcome.difference) == ("conflict", {})


@pytest.mark.only("apt")
def test_a_satisfied_state_is_marked_though_the_default_release_has_no_lists(host):
    host.have("app")
    host.native("forget")
    host.write("/etc/apt/apt.conf.d/zz", 'APT::Default-Release "main";')
    assert host.apply([state("libx")]).comment("libx").endswith("marked libx as wanted")


def test_a_dependency_may_not_match_a_pattern_that_a_state_removes(host):
    outcome = host.apply([state("none", "*ibx", ensure="removed"), state("app")])
    assert (outcome.reason("app"), outcome.difference) == ("conflict", {})


@pytest.mark.parametrize(("earlier", "later"), [("rival-a", "rival-b"), ("rival-b", "rival-a")])
def test_of_two_conflicting_states_the_earlier_wins(host, earlier, later):
    outcome = host.apply(
        [state("alpha"), state("early", earlier), state("bravo"), state("late", later)]
    )
    assert set(outcome.difference) == {"alpha", "bravo", earlier}
    assert "'early'" in outcome.comment("late")
    assert outcome.reason("late") == "conflict"


@pytest.mark.parametrize(
    "remover", [state("vital", ensure="removed"), state("usurper")], ids=["named", "rival"]
)
def test_an_essential_package_is_never_removed(host, remover):
    host.have("vital")
    assert "vital" in between_innocents(host, {**remover, "allow_remove": True}, "would_remove")


@pytest.mark.parametrize("spoil", ["echo nonsense >", "truncate -s -40", "rm"])
def test_a_corrupt_local_file(host, spoil):
    path = f"/tmp/loose.{'deb' if host.apt else 'rpm'}"
    host.sh(f"cp {host.file('loose')} {path}; {spoil} {path}")
    reason = "not_found" if spoil == "rm" else "error"
    assert path in between_innocents(host, state("s", {"file": path}), reason)


def test_a_package_of_an_untrusted_repository(host):
    host.sh(host.manager.add_repository("untrusted"))
    if host.apt:  # or apt would not even keep its lists
        host.sh(
            "sed -i 's/signed-by=[^]]*/allow-insecure=yes/' /etc/apt/sources.list.d/untrusted.list"
        )
    comment = between_innocents(host, state("stranger"), "untrusted")
    assert "stranger" in comment
    assert "key" in comment.lower()


@pytest.mark.only("dnf", "dnf5", "yum")
def test_an_unsigned_package(host):
    assert "not signed" in between_innocents(host, state("unsigned"), "untrusted")


@pytest.mark.only("dnf", "dnf5", "yum")
def test_the_configured_key_is_imported_as_by_the_native_command(host):
    host.sh("rpm -e --allmatches gpg-pubkey")
    assert host.apply([state("alpha")]).difference == {"alpha": new()}


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_state_that_needs_a_neighbours_pin_is_not_blamed(host):
    outcome = host.apply(
        [state("needs-old"), state("needs-nothing-there"), state("pin", pin("libx", "1.0"))]
    )
    assert outcome.statuses == {
        "needs-old": "changed",
        "needs-nothing-there": "failed",
        "pin": "changed",
    }
    assert outcome.transactions == 1


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (state("earlier", pin("libx", "1.0")), state("later", "needs-new")),
        (state("earlier", "rival-a"), state("later", "rival-b", allow_remove=True)),
        (state("earlier", "libx", ensure="removed"), state("later", "app")),
    ],
    ids=["pin", "presence", "absence"],
)
@pytest.mark.only("apt", "dnf", "dnf5")
def test_no_state_undoes_an_earlier_one(host, earlier, later):
    outcome = host.apply(
        [earlier, {**later, "require": ["earlier"]}, state("alpha", require=["earlier"])]
    )
    assert [outcome.statuses[name] for name in ("later", "alpha")] == ["failed", "changed"]
    assert "'earlier'" in outcome.comment("later")


@pytest.mark.only("apt", "dnf", "dnf5")
@pytest.mark.parametrize(
    ("banned", "other"), [("provider-a", "provider-b"), ("provider-b", "provider-a")]
)
def test_the_solver_is_steered_around_an_earlier_state(host, banned, other):
    outcome = host.converge([state(banned, ensure="removed"), state("wants-any")])
    assert outcome.dependencies("wants-any") == {other: new()}


def test_in_a_large_batch_the_solver_names_the_hopeless_states(host):
    many = [state(f"again{number}", "alpha") for number in range(20)]
    rivals = [state("rival-a"), state("rival-b")]
    outcome = host.apply([*many, state("needs-nothing-there"), *rivals, state("app")])
    failures = {name: outcome.reason(name) for name in outcome.states if outcome.reason(name)}
    assert failures == {"needs-nothing-there": "unsolvable", "rival-b": "conflict"}
    assert ("nowhere" in outcome.comment("needs-nothing-there"), outcome.transactions) == (True, 1)
