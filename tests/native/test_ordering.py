"""Order, fewest transactions, and each state's own result."""

from tests.support.plans import gone, new, once, pin, state, step


def around_a_step(command):
    return [
        state("first", "alpha"),
        once("requirement", command),
        state("second", "bravo", require=["requirement"]),
    ]


def test_a_package_waits_for_its_requirement_and_still_shares_the_transaction(host):
    outcome = host.converge(around_a_step(f"! {host.present('bravo')}"))
    assert outcome.changes("first") == {"alpha": new()}
    assert outcome.changes("second") == {"bravo": new()}
    assert outcome.report["transactions"][0]["states"] == ["first", "second"]


def test_a_failed_requirement_keeps_its_package_out(host):
    outcome = host.apply(around_a_step("false"))
    assert outcome.statuses == {"first": "changed", "requirement": "failed", "second": "blocked"}
    assert outcome.difference == {"alpha": new()}


def test_declared_order_lets_nothing_cross_a_step(host):
    between = once("between", f"{host.present('bravo')} && ! {host.present('charlie')}")
    states = [state("alpha"), state("bravo"), between, state("charlie")]
    outcome = host.converge({"order": "declared", "states": states}, transactions=2)
    assert [t["states"] for t in outcome.report["transactions"]] == [
        ["alpha", "bravo"],
        ["charlie"],
    ]


def test_a_satisfied_state_splits_nothing(host):
    host.have("alpha")
    host.converge([state("charlie"), state("alpha"), state("bravo", require=["alpha"])])


def test_dependencies_go_to_the_first_state_that_needs_them(host):
    outcome = host.converge([state("alpha"), state("app"), state("app2")])
    assert [outcome.dependencies(name) for name in outcome.states] == [
        {},
        {"libx": new("2.0-1")},
        {},
    ]


def test_a_declared_dependency_goes_to_the_state_that_declares_it(host):
    outcome = host.converge([state("app"), state("libx")])
    assert (outcome.dependencies("app"), outcome.changes("libx")) == ({}, {"libx": new("2.0-1")})


def test_a_package_that_an_earlier_batch_brings_needs_no_transaction(host):
    outcome = host.converge([state("app"), state("libx", require=["app"])])
    assert outcome.statuses == {"app": "changed", "libx": "unchanged"}


def test_handlers_and_gates_follow_each_states_own_result(host):
    host.have("bravo")
    outcome = host.converge(
        [
            state("alpha"),
            state("bravo"),
            state("charlie", onlyif="false"),
            state("dixie", onfail=["alpha"]),
            step("on-alpha", onchanges=["alpha"]),
            step("on-bravo", onchanges=["bravo"]),
        ]
    )
    assert outcome.difference == {"alpha": new()}
    assert [outcome.statuses[name] for name in ("charlie", "dixie", "on-alpha", "on-bravo")] == [
        "unchanged",
        "skipped",
        "changed",
        "skipped",
    ]


def test_install_then_a_step_then_removal(host):
    states = [
        state("borrow", "alpha"),
        step("use", host.present("alpha"), require=["borrow"]),
        state("return", "alpha", ensure="removed", require=["use"]),
    ]
    rehearsal, outcome = host.apply(states, "--dry-run"), host.apply(states, balanced=False)
    assert (outcome.changes("borrow"), outcome.changes("return")) == (
        {"alpha": new()},
        {"alpha": gone()},
    )
    assert (outcome.difference, outcome.transactions) == ({}, 2)
    assert rehearsal.essentials() == outcome.essentials()


def test_an_ordered_state_may_move_an_earlier_pin(host):
    states = [state("old", pin("multi", "1.0")), state("new", pin("multi", "2.0"), require=["old"])]
    rehearsal, outcome = host.apply(states, "--dry-run"), host.apply(states, balanced=False)
    assert outcome.changes("new") == {"multi": ("1.0-1", "2.0-1")}
    assert rehearsal.essentials() == outcome.essentials()


def test_a_dry_run_needs_no_root_and_an_install_does(host):
    as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    outcome = host.apply([state("app")], "--dry-run", prefix=as_nobody)
    assert outcome.credited() == [("app", new()), ("libx", new("2.0-1"))]
    done = host.run(f"{as_nobody} {host.command([state('app')])}")
    assert (done.code, done.out) == (3, "")
    assert "needs root" in done.err


def test_the_locale_changes_nothing(host):
    states = [state("größe", "alpha"), state("工具", "no-such-thing")]
    for number, locale in enumerate(
        ("LANGUAGE=de LANG=de_DE.UTF-8", "LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0")
    ):
        outcome = host.apply(states, prefix=locale)
        assert outcome.statuses == {"größe": "unchanged" if number else "changed", "工具": "failed"}
        plain = host.run(f"{locale} {host.command(states).replace('--json', '')}")
        assert (plain.code, plain.err) == (1, "")
