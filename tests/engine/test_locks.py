"""`lock` and `--locked`, against the manager in memory."""

import json

import pytest

import pkgbatch
from pkgbatch import Lock, LockError, Plan
from pkgbatch.cli.subcommands.write_lock import _differences
from pkgbatch.providers import ProviderError
from tests.support.memory import Build, Machine
from tests.support.memory_locks import LockingProvider, checksum
from tests.support.plans import pin, reasons, state

APP = state("app")
PATCH = {"id": "patch", "upgrade": "all"}


@pytest.fixture
def lock(machine):
    def make(*states, previous=None, upgrade=False, **abilities):
        provider = LockingProvider(machine, **abilities)
        return pkgbatch.lock(Plan(states=states), previous, provider=provider, upgrade=upgrade)

    return make


@pytest.fixture
def old(machine, lock):
    """A lock of `app` from the days of lib 1."""
    made = lock(APP, state("lib", pin("lib", "1")))
    return made.model_copy(update={"requests": {"app": ("app",)}})


def install(machine, locked, *states, urls=None, **options):
    provider = LockingProvider(machine, urls)
    return pkgbatch.apply(Plan(states=states), provider=provider, locked=locked, **options)


def versions(locked):
    return [f"{package.name} {package.version}" for package in locked.packages]


def edited(locked, edit):
    fields = json.loads(locked.model_dump_json())
    edit(fields["requests"], {package["name"]: package for package in fields["packages"]})
    fields["packages"] = [package for package in fields["packages"] if package]
    return Lock.model_validate(fields)


def withdraw(machine, name, version):
    """The host's own metadata still lists it."""
    machine.repository[:] = [
        b for b in machine.repository if (b.name, b.version) != (name, version)
    ]


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_lock_takes_no_fix_away_unless_it_is_allowed_to(machine, old, dry_run):
    machine.have("app", "lib=2")
    report = install(machine, old, APP, dry_run=dry_run)
    assert (reasons(report), machine.versions["lib"]) == ({"app": "drift"}, "2")
    assert "--allow-downgrades" in report.state("app").comment
    assert install(machine, old, APP, allow_downgrades=True).ok
    assert machine.versions["lib"] == "1"


@pytest.mark.parametrize(
    ("version", "ends_at"), [("1", "1"), ("<2", "1"), ("<3", "2"), (">=1", "2")]
)
def test_only_a_pin_that_rules_out_the_installed_version_is_leave_to_downgrade(
    machine, lock, version, ends_at
):
    states = [APP, state("lib", pin("lib", version), require="app")]
    locked = lock_on(Machine(machine.repository).have("lib=1"), *states)
    report = install(machine.have("lib=2"), locked, *states)
    assert (report.ok, machine.versions["lib"]) == (ends_at == "1", ends_at)


def lock_on(machine, *states):
    return pkgbatch.lock(Plan(states=states), provider=LockingProvider(machine))


def test_a_downgrade_in_passing_is_refused_too(machine, lock):
    locked = lock(state("needs-old"), APP)
    locked = edited(locked, lambda _, packages: packages["needs-old"].update(needs=[]))
    machine.have("lib=2")
    report = install(machine, locked, state("needs-old"), {**APP, "unless": "true"})
    assert (reasons(report), machine.versions) == ({"needs-old": "drift"}, {"lib": "2"})


def test_locking_again_takes_a_newer_installed_version_and_no_other(machine, lock, old):
    assert versions(lock(APP, previous=old)) == ["app 1", "lib 1"]
    machine.have("lib=2")
    assert versions(lock(APP, previous=old)) == ["app 1", "lib 2"]
    assert versions(lock(state("lib", ensure="latest"), previous=old)) == ["lib 2"]
    assert versions(lock(state("lib", pin("lib", "<2")), previous=old)) == ["lib 1"]


def test_locking_again_drops_a_package_that_would_take_a_fix_away(machine, lock):
    previous = lock(state("needs-old"))
    machine.repository.append(Build("needs-old", "2", requires="lib"))
    machine.have("lib=2")
    assert versions(lock(state("needs-old"), previous=previous)) == ["lib 2", "needs-old 2"]


@pytest.mark.parametrize("again", [True, False])
def test_a_version_that_no_repository_has_is_not_locked(machine, lock, old, again):
    withdraw(machine.have("app", "lib=1"), "lib", "1")
    with pytest.raises(LockError, match=r"no repository has lib 1.*--upgrade"):
        lock(APP, previous=old if again else None)
    assert versions(lock(APP, previous=old, upgrade=True)) == ["app 1", "lib 3"]


def test_a_locked_version_that_is_gone_and_not_installed_is_replaced(machine, lock):
    previous = lock(state("multi"), APP)
    withdraw(machine, "multi", "3")
    machine.repository.append(Build("lib", "4"))
    assert versions(lock(state("multi"), APP, previous=previous)) == ["app 1", "lib 3", "multi 2"]


def test_an_upgrade_leaves_out_a_local_package_but_not_an_outdated_one(machine, lock):
    machine.have("multi=1").installed["local"] = Build("local")
    previous = lock({**PATCH, "exclude": ["multi"]})
    assert versions(previous) == ["multi 1"]
    withdraw(machine, "multi", "1")
    with pytest.raises(LockError, match="no repository has multi 1,"):
        lock(PATCH, previous=previous)


def test_only_the_pins_that_the_solver_names_are_dropped(machine, lock):
    previous = lock_on(Machine(machine.repository).have("lib=1", "multi=1"), APP, state("multi"))
    # The name of a state is no package, even if it is spelt like one.
    again = lock(APP, state("m", "multi"), state("multi", "needs-new"), previous=previous)
    assert versions(again) == ["app 1", "lib 3", "multi 1", "needs-new 1"]


@pytest.mark.parametrize("load", [0, 1])
@pytest.mark.parametrize("reason", ["repository", "download", "locked", "error"])
def test_another_failure_drops_no_pin(lock, old, load, reason):
    faults = [ProviderError("lib.example.org: connection refused for app").because(reason)]

    def fail_once(number):
        if number == load and faults:
            raise faults.pop()

    with pytest.raises(LockError, match="connection refused"):
        lock(APP, previous=old, before_load=fail_once)


def test_every_try_ignores_the_same_repositories(machine, old, monkeypatch):
    seen, start = [], LockingProvider.start
    monkeypatch.setattr(
        LockingProvider,
        "start",
        lambda self, context: seen.append(context.ignore_repositories) or start(self, context),
    )
    plan = Plan(states=[APP, state("needs-new")])
    pkgbatch.lock(plan, old, provider=LockingProvider(machine), ignore_repositories=iter(["dead"]))
    assert seen == [{"dead"}, {"dead"}]


def test_a_package_that_another_process_removes_is_not_left_out(machine, lock):
    machine.have("alpha")
    with pytest.raises(LockError, match="another process changed alpha"):
        lock(state("alpha"), before_load=lambda _: machine.installed.pop("alpha", None))


def test_an_installed_package_that_the_plan_removes_again_is_locked(machine, lock):
    fresh = Machine(machine.repository)
    machine.have("app", "lib=2")
    states = [APP, state("tidy", "app", ensure="removed", require="app")]
    locked = lock(*states)
    assert versions(locked) == ["app 1", "lib 2"]
    assert install(fresh, locked, *states).ok
    assert fresh.commits == [["app", "lib"], ["app"]]


@pytest.mark.parametrize("installed", [(), ("one",), ("one", "two")])
def test_urls_that_differ_only_in_their_query_both_install(machine, lock, installed):
    urls = {f"https://example.org/get?file={name}&t=secret": Build(name) for name in ("one", "two")}
    states = [state(build.name, {"url": url}) for url, build in urls.items()]
    locked = lock(*states, urls=urls)
    assert "secret" not in locked.model_dump_json()
    machine.installed.update({name: Build(name) for name in installed})
    assert install(machine, locked, *states, urls=urls).ok
    assert machine.versions == {"one": "1", "two": "1"}

    urls[max(urls)] = Build("two", "2")
    assert reasons(install(machine, locked, *states, urls=urls)) == {"two": "drift"}


@pytest.mark.parametrize("installed", [(), ("app", "lib=1")], ids=["fresh", "installed"])
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda requests, _: requests["app"].clear(), "has no package for 'app'"),
        (lambda requests, _: requests.update(app=["lib"]), "which is another package"),
        (lambda _, packages: packages["lib"].clear(), "it needs lib"),
    ],
    ids=["emptied", "redirected", "deleted"],
)
def test_an_edited_lock_gives_no_false_success(machine, old, installed, edit, cause):
    before = machine.have(*installed).versions
    result = install(machine, edited(old, edit), APP).state("app")
    assert (result.reason, cause in result.comment, machine.versions) == ("drift", True, before)


def test_a_lock_cannot_overrule_the_plans_own_version(machine, lock):
    pinned = state("lib", pin("lib", ">=2"))
    first = {"version": "1", "checksum": checksum(Build("lib", "1"))}
    locked = edited(lock(pinned), lambda _, packages: packages["lib"].update(first))
    assert (reasons(install(machine, locked, pinned)), machine.versions) == ({"lib": "drift"}, {})
    assert versions(lock(pinned, previous=locked)) == ["lib 3"]


def test_a_provider_in_the_lock_must_provide_the_name(machine, lock):
    locked = lock(state("mta"), state("alpha"))
    assert install(Machine(machine.repository), locked, state("mta"), state("alpha")).ok
    locked = edited(locked, lambda requests, _: requests.update(mta=["alpha"]))
    locked = locked.model_copy(update={"packages": locked.packages[:1]})
    assert reasons(install(machine, locked, state("mta"), state("alpha"))) == {"mta": "drift"}


def test_a_dependency_is_held_to_the_lock_though_no_needs_lead_to_it(machine, lock):
    locked = edited(lock(APP), lambda _, packages: packages["app"].update(needs=[]))
    assert install(machine.have("app", "lib=1"), locked, APP).ok
    assert machine.versions["lib"] == "3"


def test_the_order_of_the_entries_does_not_matter(machine, lock):
    states = [state("first", pin("multi", "1")), state("multi", ensure="latest", require="first")]
    locked = lock(*states)
    assert versions(locked) == ["multi 1", "multi 3"]
    assert install(
        machine, locked.model_copy(update={"packages": locked.packages[::-1]}), *states
    ).ok
    assert machine.versions == {"multi": "3"}


def test_an_upgrade_under_a_lock_names_what_it_leaves_behind(machine):
    locked = lock_on(Machine(machine.repository).have("lib=3", "multi=3"), PATCH)
    machine.have("lib=1", "multi=1").held.add("lib")
    result = install(machine, locked, {**PATCH, "exclude": ["multi"]}).state("patch")
    assert "skipped lib (held); skipped multi (excluded)" in result.comment
    assert machine.commits == []


def test_an_upgrade_under_a_lock_does_not_move_an_excluded_dependency(machine):
    machine.repository.append(Build("app", "2", requires="lib>=3"))
    locked = lock_on(Machine(machine.repository).have("app=2", "lib=3"), PATCH)
    report = install(machine.have("app=1", "lib=1"), locked, {**PATCH, "exclude": ["lib"]})
    assert (reasons(report), machine.versions["lib"]) == ({"patch": "excluded"}, "1")


@pytest.mark.parametrize(
    ("earlier", "alarms"), [(None, 0), ("sha1:00", 0), ("sha256:00", 1)], ids=str
)
def test_only_another_checksum_of_the_same_kind_is_an_alarm(old, earlier, alarms):
    previous = edited(old, lambda _, packages: packages["lib"].update(checksum=earlier))
    assert list(_differences(previous, old)) == ["! lib 1 has another checksum"] * alarms
