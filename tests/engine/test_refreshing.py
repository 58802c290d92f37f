"""When metadata is loaded and refreshed, and how long a run waits."""

import time
from types import SimpleNamespace

import pytest

import pkgbatch
from tests.support.memory import Build, MemoryProvider
from tests.support.plans import action, reasons, state, statuses, step


def test_a_converged_plan_loads_nothing_and_takes_no_lock(apply, machine, provider):
    machine.have("alpha").busy["lock"] = 99
    assert (apply(state("alpha")).ok, provider.loads, machine.busy["lock"]) == (True, 0, 99)


@pytest.mark.parametrize(
    ("states", "age", "policy", "refreshes"),
    [
        ([state("bravo")], 9999, "auto", 0),
        ([state("bravo", refresh=True)], 0, "auto", 1),
        ([state("alpha", refresh=True)], 0, "auto", 0),
        ([state("alpha", ensure="latest")], 0, "auto", 1),
        (
            [state("app", ensure="latest"), state("bravo", ensure="latest", require="app")],
            0,
            "auto",
            1,
        ),
        ([step("s", refresh=True), state("bravo"), state("app", require=["bravo"])], 0, "auto", 1),
        ([state("alpha")], 0, "always", 1),
        ([state("bravo")], 0, "always", 1),
        ([state("typo", refresh=True, ensure="latest")], 9999, "never", 0),
        ([state("typo"), state("another-typo"), state("lost")], 0, "auto", 1),
    ],
)
def test_refreshes(apply, machine, states, age, policy, refreshes):
    machine.have("alpha").metadata_age = age
    apply(*states, refresh=policy)
    assert machine.refreshes == refreshes


def test_an_unknown_name_is_looked_for_in_fresh_metadata(apply, machine):
    machine.repository.append(Build("new"))
    assert apply(state("new")).ok


def test_a_download_that_is_gone_is_looked_for_in_fresh_metadata(apply, machine):
    machine.repository.remove(Build("multi", "3"))
    assert (apply(state("multi")).ok, machine.versions) == (True, {"multi": "2"})


@pytest.mark.parametrize(("failures", "expected"), [(4, {}), (5, {"alpha": "download"})])
def test_a_busy_mirror_is_retried_four_times(apply, machine, failures, expected):
    machine.busy["fetch"] = failures
    assert reasons(apply(state("alpha"))) == expected


def test_each_refresh_has_retries_of_its_own(apply, machine, monkeypatch):
    monkeypatch.setattr("pkgbatch.engine.host.waiting._RETRY_SECONDS", 0.2)
    steps = {"busy": lambda *_: time.sleep(0.3) or machine.busy.update(mirror=3) or {"a": 1}}
    machine.busy["mirror"] = 3
    later = state("bravo", ensure="latest", require="busy")
    first = state("alpha", ensure="latest")
    assert apply(first, action("busy", require="alpha", refresh=True), later, steps=steps).ok


def test_only_waiting_draws_on_the_lock_timeout(apply, machine, monkeypatch):
    clock = [0]

    class Slow(MemoryProvider):
        def fetch(self):
            clock[0] += 3600
            return super().fetch()

    fake = SimpleNamespace(monotonic=lambda: clock[0])
    monkeypatch.setattr("pkgbatch.engine.host.waiting.time", fake)
    machine.busy["commit"] = 3
    assert apply(state("alpha"), provider=Slow(machine), lock_timeout=5).ok


def test_a_refresh_that_times_out_fails_only_the_state_that_needs_it(apply, machine):
    machine.have("alpha", "mail-a", "multi").metadata_age = 9999
    machine.busy["refresh"] = 99
    report = apply(state("alpha"), state("mta"), state("multi", ensure="latest"), lock_timeout=0)
    assert statuses(report) == ["unchanged", "unchanged", "failed"]
    assert reasons(report) == {"multi": "locked"}


def test_a_commit_that_meets_a_lock_is_solved_again(apply, machine, provider):
    machine.busy["commit"] = 1
    assert (apply(state("alpha")).ok, provider.solves, len(machine.commits)) == (True, 2, 1)


def test_later_batches_are_downloaded_ahead_unless_they_are_conditional(apply, provider):
    later = {"require": ["alpha"]}
    apply(state("alpha"), state("bravo", **later), state("charlie", onlyif="true", **later))
    assert provider.prefetched == [["alpha", "bravo"]]


def test_nothing_is_downloaded_for_a_state_that_is_declared_below_a_new_source(provider):
    steps = [{"id": "first", "run": "true"}, {"id": "source", "run": "true", "refresh": True}]
    states = [steps[0], state("alpha"), steps[1], state("bravo")]
    assert pkgbatch.apply(pkgbatch.Plan(states=states, order="declared"), provider=provider).ok
    assert provider.prefetched == [["alpha"]]


def test_later_batches_are_downloaded_in_the_order_of_need(apply, provider):
    apply(state("charlie", require=["bravo"]), state("bravo", require=["alpha"]), state("alpha"))
    assert provider.prefetched[0] == ["alpha", "bravo", "charlie"]


@pytest.mark.parametrize(
    ("first", "second", "options", "early"),
    [
        ({}, {}, {}, [["bravo"]]),
        ({"creates": "/"}, {}, {}, []),
        ({"refresh": True}, {}, {}, []),
        ({"run": "test -n /etc/apt/apt.conf.d/proxy"}, {}, {}, []),
        ({}, {"ensure": "latest"}, {}, []),
        ({}, {"onlyif": "true"}, {}, []),
        ({}, {}, {"prefetch": False}, []),
        ({}, {}, {"dry_run": True}, []),
    ],
    ids=[
        "a step",
        "an idle one",
        "a new source",
        "a proxy",
        "a refresh",
        "a gate",
        "off",
        "a dry run",
    ],
)
def test_the_download_starts_before_a_leading_step(
    apply, machine, provider, first, second, options, early
):
    machine.have("alpha")
    step = {"id": "first", "run": "true", **first}
    apply(step, state("alpha"), state("bravo", require=["first"], **second), **options)
    assert provider.prefetched == early


@pytest.mark.parametrize(("spelt_out", "transactions"), [(True, 2), (False, 1)])
def test_the_hosts_recommends_is_read_after_the_step_that_changes_it(
    apply, machine, spelt_out, transactions
):
    states = [state("sociable"), state("alpha", recommends=spelt_out)]
    steps = {"lean": lambda *_: vars(machine).update(recommends=False) or {"lean": True}}
    apply(action("lean"), *({**s, "require": ["lean"]} for s in states), steps=steps)
    assert (set(machine.installed), len(machine.commits)) == ({"sociable", "alpha"}, transactions)
