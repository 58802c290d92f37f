"""The oracles of the differential tests reject wrong results, and accept right ones.

The native commands are stubs, so each test says what they did. Each wrong result differs from
an accepted one in a single point, and the test names the objection that it must raise.
"""

import pytest

from containers.packages import Fixture
from containers.repositories import SECURITY
from tests.support.cases import Case, Outage, Setting
from tests.support.judge import Unexplained
from tests.support.native_command import Native, Policy
from tests.support.oracle import Oracle, check_as_nobody
from tests.support.twin import Snapshot
from tests.support.undo_oracle import UndoOracle
from tests.support.universe import GROUP, REPOSITORIES, Item, Universe
from tests.support.upgrade_oracle import UpgradeOracle

OLD, FIX, NEW = "1.0-1", "2.0-1", "3.0-1"
BUILDS = [
    *(Fixture(name, repo="base") for name in ("app", "web", "tool", "data", "libone", "libtwo")),
    Fixture("mail", repo="base", requires="libone"),
    Fixture("heir", repo="base", obsoletes="data"),
    Fixture("libone", FIX, SECURITY),
    Fixture("libone", NEW, "base"),
    Fixture("data", NEW, "base"),
]
HOST = Snapshot(dict.fromkeys(["mail", "libone", "data"], OLD), {"libone"})
HOLD = Setting("hold libone", holds="libone")
NO_SOLUTION = "The following packages have unmet dependencies:"
NOT_FOUND = "E: Unable to locate package app"

everywhere = pytest.mark.parametrize("provider", ["apt", "dnf"])


def after(moves, automatic=HOST.automatic):
    """Returns the host with these versions. "" is absent."""
    installed = {key: version for key, version in {**HOST.installed, **moves}.items() if version}
    return Snapshot(installed, automatic & installed.keys())


def ends(moves):
    return Native(True, after(moves))


def refuses(log):
    return Native(False, HOST, log)


def result(changes=(), dependencies=(), reason=None, comment="", before=HOST, **fields):
    def described(moves):
        old = before.installed
        return {key: {"old": old.get(key, ""), "new": new} for key, new in dict(moves).items()}

    status = "failed" if reason else "changed" if changes or dependencies else "unchanged"
    return {
        "status": status,
        "reason": reason,
        "comment": comment,
        "changes": described(changes),
        "dependencies": described(dependencies),
        **fields,
    }


def report(*states, **fields):
    ok = all(state["status"] != "failed" for state in states)
    return {"ok": ok, "states": list(states), "errors": [], "warnings": ["a warning"], **fields}


def as_reported(state):
    moves = {**state["changes"], **state["dependencies"]}
    return after({key: change["new"] for key, change in moves.items()})


class Stub:
    """`native` answers the case's own command, and `steered` one that names exact versions."""

    def __init__(self, provider, case, native, steered=None, candidate=NEW):
        releases = {repo: {"Origin": "Debian"} for repo in REPOSITORIES}
        group = {"web": "mandatory", "tool": "default", "app": "optional"}
        self.universe = Universe("apt" if provider == "apt" else "rpm", BUILDS, group, releases)
        self.provider, self.before, self.case = provider, HOST, case
        self.offered = {(build.name, build.version) for build in BUILDS}
        self.policies = {"libone": Policy(candidate, dict.fromkeys([OLD, FIX, NEW], 500))}
        self._native, self._steered = native, steered or refuses(NO_SOLUTION)

    def install(self, items, versions=None, **_):
        return self._steered if versions else self._native if items else ends({})

    def upgrade(self, keep=(), best=True, sees_installed=False):
        return self._native if best and not (keep or sees_installed) else self._steered

    def unattended_upgrade(self):
        return self._native

    def install_fixes(self, versions):
        return self._steered

    def go_back(self, now):
        return self._native

    def is_excluded(self, key):
        return key in self.case.options.get("exclude", ())


def rejected(objection):
    return pytest.raises(Unexplained, match=f"^[^\n]*{objection}")


def judge(provider, item, native, state, *, host=None, steered=None, run=(), **circumstances):
    case = Case((item,), {"allow_remove": False}, **circumstances)
    command = Stub(provider, case, native, steered)
    return Oracle(command, report(state, **dict(run)), host or as_reported(state)).verdict()


@everywhere
def test_the_outcome_must_be_the_native_one(provider):
    def verdict(dependencies):
        native = ends({"app": OLD, "libtwo": OLD})
        return judge(provider, Item("app"), native, result({"app": OLD}, dependencies))

    assert verdict({"libtwo": OLD}) == "same"
    for dependencies in ({}, {"libtwo": OLD, "tool": OLD}, {"libtwo": OLD, "libone": NEW}):
        with rejected("another outcome"):
            verdict(dependencies)


@everywhere
def test_an_undeclared_dependant_must_stay_though_the_command_removes_it(provider):
    removal, native = Item("libone", "removed"), ends({"libone": "", "mail": ""})
    assert judge(provider, removal, native, result(reason="would_remove")) == "Undeclared removals"
    with rejected("broke a promise: {'Undeclared removals'"):
        judge(provider, removal, native, result({"libone": ""}, {"mail": ""}))
    with rejected("wrong reason"):
        judge(provider, removal, native, result(reason="not_found"))


def test_only_an_obsoleted_rpm_may_go_undeclared():
    native, state = ends({"heir": OLD, "data": ""}), result({"heir": OLD}, {"data": ""})
    assert judge("dnf", Item("heir"), native, state) == "same"
    with rejected("broke a promise"):
        judge("apt", Item("heir"), native, state)


@everywhere
@pytest.mark.parametrize(
    ("extra", "objection"),
    [
        ({"data": ""}, "broke a promise"),
        ({"tool": OLD, "web": OLD}, "another outcome"),
        ({"data": NEW}, "another outcome"),
    ],
)
def test_a_steered_outcome_is_compared_too(provider, extra, objection):
    def verdict(dependencies):
        native, steered = ends({"app": OLD, "mail": ""}), ends({"app": OLD, "libtwo": OLD})
        state = result({"app": OLD}, {"libtwo": OLD, **dependencies})
        return judge(provider, Item("app"), native, state, steered=steered)

    assert verdict({}) == "Undeclared removals"
    with rejected(objection):
        verdict(extra)


@everywhere
def test_allow_remove_permits_only_the_native_removals(provider):
    def verdict(removed):
        case = Case((Item("app"),), {"allow_remove": True})
        state = result({"app": OLD}, dict.fromkeys(removed, ""))
        command = Stub(provider, case, ends({"app": OLD, "mail": ""}))
        return Oracle(command, report(state), as_reported(state)).verdict()

    assert verdict(["mail"]) == "same"
    with rejected("another outcome"):
        verdict(["mail", "data"])


@pytest.mark.parametrize(
    ("log", "right", "wrong"),
    [
        (NO_SOLUTION, "unsolvable", ["error", "not_found", "held", "excluded", "conflict"]),
        (NOT_FOUND, "not_found", ["error", "unsolvable", "repository", "script", "locked"]),
    ],
)
def test_a_shared_refusal_needs_the_native_reason(log, right, wrong):
    assert judge("apt", Item("app"), refuses(log), result(reason=right)) == "both refuse"
    for reason in wrong:
        state = result(reason=reason, comment="internal error in the worker")
        with rejected("wrong reason"):
            judge("apt", Item("app"), refuses(log), state)


@everywhere
@pytest.mark.parametrize("reason", ["unsolvable", "held", "would_remove", "repository"])
def test_a_refusal_of_what_the_command_does_is_rejected(provider, reason):
    state = result(reason=reason, comment="libone is held")
    with rejected("only pkgbatch refuses"):
        judge(provider, Item("app"), ends({"app": OLD}), state, settings=(HOLD,))


@everywhere
def test_a_hold_must_hold(provider):
    def verdict(state):
        native = ends({"app": OLD, "libone": NEW})
        return judge(provider, Item("app"), native, state, settings=(HOLD,))

    assert verdict(result(reason="held")) == "Holds"
    with rejected("broke a promise: {'Holds'"):
        verdict(result({"app": OLD}, {"libone": NEW}))


def test_a_group_is_met_only_with_its_members():
    members = {"web": OLD, "tool": OLD}
    assert judge("dnf", Item(GROUP), ends(members), result(members)) == "same"
    for some in ({}, {"web": OLD}):
        with rejected("broke a promise: {'Success means installed'"):
            judge("dnf", Item(GROUP), ends(some), result(some))


@everywhere
def test_success_means_installed(provider):
    with rejected("broke a promise: {'Success means installed'"):
        judge(provider, Item("app"), ends({}), result())


@pytest.mark.parametrize(
    ("state", "objection"),
    [
        (result({"app": OLD}), "not the database's"),
        (result({"app": NEW}, {"libtwo": OLD}), "not the database's"),
        (result({"app": OLD}, {"libtwo": OLD, "web": OLD}), "not the database's"),
        (result({"app": OLD}, {"app": OLD, "libtwo": OLD}), "not the database's"),
        (result({"app": OLD, "libtwo": OLD}), "does not stand for"),
        (result({"app": OLD}, {"libtwo": OLD}, status="unchanged"), "`unchanged` has changes"),
        (result({"app": OLD}, {"libtwo": OLD}, status="skipped"), "did not run"),
        (result({"app": OLD}, {"libtwo": OLD}, reason="unsolvable"), "failed, and has changes"),
    ],
)
def test_the_report_must_say_what_the_database_says(state, objection):
    native = ends({"app": OLD, "libtwo": OLD})
    with rejected(objection):
        judge("apt", Item("app"), native, state, host=native.after)


def test_the_run_must_be_sound_as_a_whole():
    native, state = ends({"app": OLD}), result({"app": OLD})
    with rejected("had errors"):
        judge("apt", Item("app"), native, state, run={"errors": ["it was interrupted"]})
    with rejected("`ok` is wrong"):
        judge("apt", Item("app"), native, state, run={"ok": False})
    with rejected("changed nothing"):
        judge("apt", Item("mail"), ends({}), result(status="changed"))


@pytest.mark.parametrize("automatic", [{"libone", "app"}, {"libone", "data"}, set()])
def test_marks_must_be_the_native_ones(automatic):
    host = after({"app": OLD}, automatic)
    with rejected("other marks"):
        judge("apt", Item("app"), ends({"app": OLD}), result({"app": OLD}), host=host)


@everywhere
def test_a_source_without_metadata_fails_an_install_unless_it_is_excused(provider):
    def verdict(state, item=Item("app"), **excuse):  # noqa: B008 - an item is a tuple
        outage = Outage("dead", "vendor", **excuse)
        return judge(provider, item, ends({"app": OLD}), state, outage=outage)

    installed, refused = result({"app": OLD}), result(reason="repository")
    assert verdict(refused) == "Unreadable repositories"
    assert verdict(installed, ignored_as="vendor") == verdict(installed, skippable=True) == "same"
    with rejected("installed without a source"):
        verdict(installed)
    with rejected("only pkgbatch refuses"):
        verdict(refused, ignored_as="vendor")
    with rejected("needed no source"):
        verdict(refused, Item("mail"))


@everywhere
def test_latest_does_what_it_can_beside_a_stale_source_and_then_fails(provider):
    def verdict(state):
        item, outage = Item("data", "latest"), Outage("stale", "vendor")
        return judge(provider, item, ends({"data": NEW}), state, outage=outage)

    assert verdict(result({"data": NEW}, reason="repository")) == "Unreadable repositories"
    with rejected("was not refreshed"):
        verdict(result({"data": NEW}))
    with rejected("did too little"):
        verdict(result(reason="repository"))


def test_latest_fails_without_a_security_fix():
    item, state = Item("libone", "latest"), result(reason="unsolvable", comment="a security fix")
    assert judge("dnf", item, ends({}), state) == "Fixes left out"
    with rejected("without the fix"):
        judge("dnf", item, ends({}), result())


def test_a_user_who_cannot_read_a_source_gets_roots_answer_or_none():
    root = report(result({"libone": FIX}))
    check_as_nobody(root, root)
    check_as_nobody(report(result(reason="repository")), root)
    for wrong in (result(), result({"libone": NEW}), result(reason="error")):
        with rejected("nobody gets"):
            check_as_nobody(report(wrong), root)


def judge_upgrade(provider, scope, native, state, *, host=None, exclude=(), stub=(), **more):
    case = Case((), {"upgrade": scope, "allow_remove": False, "exclude": exclude}, **more)
    command = Stub(provider, case, native, **dict(stub))
    return UpgradeOracle(command, report(state), host or as_reported(state)).verdict()


@everywhere
def test_an_upgrade_moves_what_the_command_moves_and_spares_what_it_must(provider):
    moves = {"libone": NEW, "data": NEW}
    native, state = ends(moves), result(moves)
    assert judge_upgrade(provider, "all", native, state) == "same"
    with rejected("another outcome"):
        judge_upgrade(provider, "all", native, result({"libone": NEW}))
    with rejected("a held package moved"):
        judge_upgrade(provider, "all", native, state, settings=(HOLD,))
    with rejected("an excluded package moved"):
        judge_upgrade(provider, "all", native, state, exclude=["data"])
    with rejected("a package was removed"):
        judge_upgrade(provider, "all", ends({**moves, "mail": ""}), result(moves, {"mail": ""}))
    with rejected("marks changed"):
        judge_upgrade(provider, "all", native, state, host=after(moves, set()))
    with rejected("failed without cause"):
        judge_upgrade(provider, "all", native, result(moves, reason="unsolvable"))


def test_more_than_dnf_upgrades_passes_only_if_dnf_does_so_when_it_sees_the_excluded():
    def verdict(moves, **options):
        stub = {"steered": ends({"libone": NEW, "tool": OLD})}
        return judge_upgrade("dnf", "all", ends({}), result(moves), stub=stub, **options)

    assert verdict({"libone": NEW, "tool": OLD}, exclude=["data"]) == "Excluded packages"
    with rejected("another outcome"):
        verdict({"libone": NEW, "tool": OLD})
    with rejected("another outcome"):
        verdict({"libone": NEW}, exclude=["data"])


def test_an_upgrade_that_dnf_refuses_is_compared_with_a_lenient_one():
    def verdict(moves):
        stub = {"steered": ends({"libone": NEW})}
        return judge_upgrade("dnf", "all", refuses("Problem:"), result(moves), stub=stub)

    assert verdict({"libone": NEW}) == "Partial upgrades"
    with rejected("another outcome"):
        verdict({})


@everywhere
@pytest.mark.parametrize("scope", ["all", "security"])
def test_a_fix_that_is_left_out_fails_the_upgrade_unless_it_is_spared(provider, scope):
    def verdict(state, **circumstances):
        return judge_upgrade(provider, scope, ends({}), state, **circumstances)

    assert verdict(result(reason="unsolvable", comment="libone")) == "Fixes left out"
    assert verdict(result(), settings=(HOLD,)) == verdict(result(), exclude=["libone"]) == "same"
    with rejected("without the fix"):
        verdict(result())
    with rejected("does not name"):
        verdict(result(reason="unsolvable"))


def test_a_security_upgrade_takes_what_unattended_upgrades_takes():
    native = ends({"libone": FIX})
    assert judge_upgrade("apt", "security", native, result({"libone": FIX})) == "same"
    for state in (result({"libone": NEW}), result(reason="unsolvable", comment="libone")):
        with rejected("unattended-upgrades takes"):
            judge_upgrade("apt", "security", native, state)
    with rejected("do not explain"):
        state = result({"libone": FIX, "data": NEW})
        judge_upgrade("apt", "security", native, state, stub={"steered": native})
    with rejected("pins do not allow"):
        judge_upgrade("apt", "security", ends({}), result({"libone": FIX}), stub={"candidate": OLD})


def test_a_fix_may_bring_what_it_needs_from_another_archive():
    def verdict(state):
        stub = {"steered": ends({"libone": FIX, "libtwo": OLD})}
        return judge_upgrade("apt", "security", ends({}), state, stub=stub)

    assert verdict(result({"libone": FIX}, {"libtwo": OLD})) == "Fixes that need more"
    with rejected("apt-get can install"):
        verdict(result(reason="unsolvable", comment="libone"))


@everywhere
@pytest.mark.parametrize(
    ("kind", "moves", "reason", "objection"),
    [
        ("dead", {}, "repository", "the reason is not"),
        ("absent", {}, "unsupported", "the reason is not"),
        ("stale", {"libone": FIX}, "repository", "not refreshed"),
    ],
)
def test_an_upgrade_that_could_not_look_fails(provider, kind, moves, reason, objection):
    def verdict(state):
        outage = Outage(kind, SECURITY)
        return judge_upgrade(provider, "security", ends(moves), state, outage=outage)

    assert verdict(result(moves, reason=reason)) in ("Unreadable repositories", "Fixes left out")
    with rejected(objection):
        verdict(result(moves))


def test_an_undo_goes_back_unless_the_command_cannot():
    patched = after({"libone": FIX})

    def verdict(native, host, changes=(), reason=None):
        state = result(changes, reason=reason, before=patched)
        command = Stub("apt", Case((Item("libone", "latest"),)), native)
        return UndoOracle(command, report(state), host).verdict(patched)

    gone = Native(False, patched, "E: Version '1.0-1' for 'libone' was not found")
    assert verdict(ends({}), HOST, {"libone": OLD}) == "as before"
    assert verdict(gone, patched, reason="not_found") == "both refuse"
    with rejected("only pkgbatch refuses"):
        verdict(ends({}), patched, reason="not_found")
    with rejected("the reason is not"):
        verdict(gone, patched, reason="drift")
    with rejected("not as before"):
        verdict(ends({}), patched)
    with rejected("not as before"):
        verdict(ends({}), after({}, set()), {"libone": OLD})
    with rejected("refused, and changed"):
        verdict(gone, HOST, {"libone": OLD}, reason="not_found")
