"""Each change goes to one state."""

import pkgbatch
from tests.support.memory import Build
from tests.support.plans import state, statuses, step


def credited(report):
    return {r.id: (list(r.changes), list(r.dependencies)) for r in report.states}


def test_a_shared_dependency_goes_to_the_first_that_needs_it(apply):
    assert credited(apply(state("alpha"), state("app2"), state("app"))) == {
        "alpha": (["alpha"], []),
        "app2": (["app2"], ["lib"]),
        "app": (["app"], []),
    }


def test_a_declared_dependency_is_the_change_of_the_state_that_names_it(apply):
    assert credited(apply(state("app"), state("lib"))) == {
        "app": (["app"], []),
        "lib": (["lib"], []),
    }


def test_of_two_states_for_one_package_only_the_first_fires_its_handler(apply):
    handlers = [step(f"on-{name}", onchanges=[name]) for name in ("one", "two")]
    report = apply(state("one", "alpha"), state("two", "alpha"), *handlers)
    assert statuses(report) == ["changed", "unchanged", "changed", "skipped"]


def test_weak_dependencies_rivals_and_dependants_go_to_their_cause(apply, machine):
    machine.have("mail-a", "app", "lib")
    states = [state("sociable"), state("mail-b"), state("lib", ensure="removed")]
    assert credited(apply(state("alpha"), *({**s, "allow_remove": True} for s in states))) == {
        "alpha": (["alpha"], []),
        "sociable": (["sociable"], ["friend"]),
        "mail-b": (["mail-b"], ["mail-a"]),
        "lib": (["lib"], ["app"]),
    }


def test_what_another_process_did_while_we_waited_is_nobodys(machine, provider):
    machine.busy["lock"] = 1
    plan = pkgbatch.Plan(states=[state("alpha"), state("bravo")])

    def meanwhile(event):
        if isinstance(event, pkgbatch.events.Notice):
            machine.have("alpha")

    report = pkgbatch.apply(plan, provider=provider, on_event=meanwhile)
    assert credited(report) == {"alpha": ([], []), "bravo": (["bravo"], [])}


def test_what_a_repair_finishes_is_credited(apply, machine):
    machine.interrupted = [Build("alpha"), Build("lib")]
    report = apply(state("alpha"))
    assert (credited(report), machine.commits) == ({"alpha": (["alpha"], ["lib"])}, [])
    assert report.warnings == ["an earlier transaction was interrupted; it was finished first"]


def test_a_repair_does_not_change_a_state_that_was_met_before_it(provider, machine):
    machine.have("bravo").interrupted = [Build("alpha")]
    report = pkgbatch.apply(pkgbatch.Plan(states=[state("bravo")]), provider=provider)
    assert report.state("bravo").status == "unchanged"
    assert "the interrupted transaction moved alpha" in report.warnings
