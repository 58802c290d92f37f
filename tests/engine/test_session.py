"""`Session`, as an engine with its own loop uses it."""

import threading

import pydantic
import pytest

from pkgbatch import PackageState, PlanError, Session, StartError, events
from tests.support.memory import Build, MemoryProvider, PretendingProvider
from tests.support.plans import pin, reasons, state, statuses, step


@pytest.fixture
def session(provider):
    with Session(provider, lock_timeout=0.3) as session:
        yield session
        assert not provider.locked
    assert provider.closed


def outcomes(results):
    return {name: result.reason or result.status for name, result in results.items()}


def test_check_returns_only_the_states_that_need_no_transaction(session, machine):
    machine.have("alpha")
    states = [state("alpha"), state("bravo"), state("gone", "charlie", ensure="removed")]
    assert outcomes(session.check(states)) == {"alpha": "unchanged", "gone": "unchanged"}
    assert (machine.commits, statuses(session.report())) == ([], ["unchanged", "unchanged"])


def test_install_returns_all_in_order_from_one_transaction(session, machine):
    machine.have("bravo")
    results = session.install(
        [state("app"), PackageState(id="bravo", packages=["bravo"]), state("typo")]
    )
    assert list(outcomes(results).items()) == [
        ("app", "changed"),
        ("bravo", "unchanged"),
        ("typo", "not_found"),
    ]
    assert machine.commits == [["app", "lib"]]


def test_requisites_and_gates_are_the_callers_business(session, machine):
    states = [
        state("alpha", require=["elsewhere", "bravo"], onlyif="false"),
        state("bravo", require=["alpha"]),
    ]
    session.install(states)
    assert machine.commits == [["alpha", "bravo"]]


def test_only_options_split_a_call(session, machine):
    machine.have("charlie")
    session.install(
        [
            state("sociable", recommends=False),
            state("alpha"),
            state("left", batch=False),
            state("bravo", recommends=True),
            state("charlie", ensure="removed"),
            state("right", recommends=False),
        ]
    )
    assert machine.commits == [["charlie", "right", "sociable"], ["alpha", "bravo"], ["left"]]


def test_a_later_call_does_not_undo_an_earlier_one_in_passing(session):
    session.install([state("mail-a")])
    assert outcomes(session.install([state("mail-b", allow_remove=True)])) == {"mail-b": "conflict"}


def test_a_later_call_that_names_the_package_may_undo(session, machine):
    session.install([state("alpha")])
    assert outcomes(session.install([state("gone", "alpha", ensure="removed")])) == {
        "gone": "changed"
    }
    assert [transaction.number for transaction in session.report().transactions] == [1, 2]


@pytest.mark.parametrize("installed", [[], ["lib=1"]])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (state("a", "lib"), state("b", "lib", ensure="removed")),
        (state("a", "lib", hold=True), state("b", "lib", hold=False)),
        (state("a", pin("lib", "1")), state("b", pin("lib", "2"))),
    ],
)
def test_of_two_opposite_states_in_one_call_the_earlier_wins(
    session, machine, installed, first, second
):
    machine.have(*installed)
    session.install([first, second])
    assert reasons(session.report()) == {"b": "conflict"}


def test_one_refresh_serves_the_session_until_the_caller_changes_the_repositories(session, machine):
    machine.have("alpha", "bravo").metadata_age = 9999
    for name in ("alpha", "bravo"):
        session.check([state(name, ensure="latest")])
    session.host_changed(stale=False)
    session.install([state("charlie")])
    assert machine.refreshes == 1
    machine.repository.append(Build("multi", "4"))
    session.host_changed()
    session.install([state("multi")])
    assert (machine.refreshes, machine.versions["multi"]) == (2, "4")


def test_each_call_reads_the_database_afresh(session, machine):
    machine.have("alpha")
    session.check([state("alpha")])
    machine.installed.clear()
    assert session.check([state("again", "alpha")]) == {}


def test_the_calls_share_one_lock_budget(session, machine):
    machine.busy["lock"] = 99
    session.install([state("alpha")])
    left = machine.busy["lock"]
    assert outcomes(session.install([state("bravo")])) == {"bravo": "locked"}
    assert (left < 98, machine.busy["lock"]) == (True, left - 1)


def test_a_state_that_is_tried_again_is_judged_by_its_last_try(session, machine):
    session.install([state("new")])
    machine.repository.append(Build("new"))
    session.host_changed()
    session.install([state("new")])
    session.install([state("new")])
    report = session.report()
    assert (report.ok, statuses(report)) == (True, ["changed", "unchanged"])


@pytest.mark.parametrize("kind", [PretendingProvider, MemoryProvider])
def test_a_dry_run_remembers_what_it_pretended(machine, kind):
    with Session(kind(machine), dry_run=True) as session:
        session.install([state("app")])
        assert outcomes(session.install([state("lib"), state("typo")])) == {
            "lib": "unchanged",
            "typo": "not_found",
        }
        assert session.install([state("app2")])["app2"].dependencies == {}
        session.host_changed(stale=True)
        assert session.install([state("vendor-agent")])["vendor-agent"].uncertain
    assert machine.installed == {}


def test_nothing_starts_after_a_stop(machine, provider):
    stop = threading.Event()
    with Session(provider, stop=stop) as session:
        stop.set()
        assert outcomes(session.install([state("alpha")])) == {"alpha": "interrupted"}
    assert (machine.commits, session.report().errors) == ([], ["the run was interrupted"])


def test_an_exception_in_the_listener_leaves_no_lock(machine, provider):
    def listen(event):
        if isinstance(event, events.Notice):
            raise KeyboardInterrupt

    machine.busy["fetch"] = 1
    with Session(provider, on_event=listen) as session:
        with pytest.raises(KeyboardInterrupt):
            session.install([state("alpha")])
        assert not provider.locked


@pytest.mark.parametrize(
    ("states", "error"),
    [
        ([state("alpha"), state("alpha")], PlanError),
        ([state("alpha"), {"id": "bravo", "pakages": ["bravo"]}], pydantic.ValidationError),
        ([state("alpha"), step("s")], pydantic.ValidationError),
    ],
)
def test_bad_states_are_refused_with_nothing_changed(session, machine, states, error):
    with pytest.raises(error):
        session.install(states)
    assert (machine.commits, session.report().states) == ([], [])


def test_a_session_that_cannot_start_says_so_on_entering():
    with pytest.raises(StartError, match="no provider is named 'nope'"), Session("nope"):
        pytest.fail("it was entered")


def test_a_closed_session_only_reports(provider):
    with Session(provider) as session:
        session.install([state("alpha")])
    assert session.report().state("alpha").transaction == 1
    with pytest.raises(RuntimeError, match="closed"):
        session.install([state("bravo")])
