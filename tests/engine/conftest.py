import pytest

import pkgbatch
from tests.support.memory import Build, Machine, MemoryProvider

BUILDS = [
    *(Build(name) for name in ("alpha", "bravo", "charlie", "friend", "left", "right")),
    *(Build(name, version) for name in ("lib", "multi") for version in "123"),
    Build("app", requires="lib"),
    Build("app2", requires="lib"),
    Build("needs-new", requires="lib>=3"),
    Build("needs-old", requires="lib<2"),
    Build("either", requires="left | right"),
    Build("hopeless", requires="nowhere"),
    Build("sociable", recommends="friend"),
    Build("mail-a", provides="mta", conflicts="mail-b"),
    Build("mail-b", provides="mta", conflicts="mail-a"),
    Build("vital", essential=True),
    Build("usurper", conflicts="vital"),
    Build("bad", fault="script"),
    Build("needs-bad", requires="bad"),
    Build("stranger", fault="untrusted"),
    Build("lost", fault="gone"),
]


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("pkgbatch.engine.host.waiting.RETRY_DELAYS", (0, 0, 0, 0))


@pytest.fixture
def machine():
    return Machine(list(BUILDS))


@pytest.fixture
def provider(machine):
    return MemoryProvider(machine)


@pytest.fixture
def apply(machine, provider):
    """Also checks that no lock is left, and that the credited changes are the difference."""

    def run(*states, provider=provider, **options):
        before = machine.versions
        report = pkgbatch.apply(pkgbatch.Plan(states=states), provider=provider, **options)
        after = machine.versions
        moved = [(name, before.get(name, ""), after.get(name, "")) for name in {*before, *after}]
        credited = {}
        for result in (result for result in report.states if result.kind == "packages"):
            for name, change in (*result.changes.items(), *result.dependencies.items()):
                assert credited.get(name, before.get(name, "")) == change.old
                credited[name] = change.new
        if not options.get("dry_run"):
            assert all(credited.get(name, old) == new for name, old, new in moved), report
        assert (provider.locked, provider.closed) == (False, True)
        return report

    return run
