"""Autoremove, export, version locks and packages by URL work against the manager in memory."""

import pytest

import pkgbatch
from pkgbatch.providers import Standing, Want
from tests.support.memory import Build
from tests.support.memory_locks import LockingProvider, checksum
from tests.support.plans import pin, reasons, state, statuses

TIDY = {"id": "tidy", "autoremove": True}
URL = "https://example.org/tool.deb"


class Tidying(LockingProvider):
    def _unused(self, want):
        needs = ",".join(build.requires for build in self._seen.values())
        needed = {build.name for build in self._answering(needs, self._seen.values())}
        return sorted(self.machine.automatic - needed - dict(want.left_alone).keys())

    def _inspect(self, want):
        if want.kind != "autoremove":
            return super()._inspect(want)
        return Standing("unmet" if self._unused(want) else "met", self._unused(want))

    def solve(self, wants, keep):
        if wants[0].kind != "autoremove":
            return super().solve(wants, keep)
        unused = self._unused(wants[0])
        removals = [Want("name", name, "removed") for name in unused]
        return super().solve(removals, keep)._replace(targets=[unused])


def test_autoremove_runs_last_and_leaves_what_a_state_names_or_it_excludes(apply, machine):
    machine.have("app").have("lib", "alpha", "bravo", automatic=True)
    plan = [
        {**TIDY, "exclude": "bravo"},
        state("app", ensure="removed"),
        state("alpha", mark="keep"),
    ]
    report = apply(*plan, provider=Tidying(machine))
    assert (list(report.state("tidy").changes), machine.commits) == (["lib"], [["app"], ["lib"]])
    assert apply(*plan, provider=Tidying(machine)).state("tidy").comment == "nothing to remove"


def test_an_export_has_the_wanted_and_the_held_packages(machine, provider):
    machine.have("app", "alpha").have("lib=2", "bravo", automatic=True)
    machine.held = {"lib"}
    plan = pkgbatch.export(provider=provider)
    assert [(s.id, s.hold, s.mark) for s in plan.states] == [
        ("alpha", None, "manual"),
        ("app", None, "manual"),
        ("lib", True, "auto"),
    ]
    assert (plan.states[2].packages[0].version, provider.closed) == ("2", True)


class VersionLocking(LockingProvider):
    """As on rpm, a hold is a line that names a version."""

    family = "rpm"

    def __init__(self, machine, lines):
        super().__init__(machine)
        self._lines = lines

    def version_locks(self, packages):
        return {key: self._lines.get(key, ()) for key in packages}

    def set_version_locks(self, locks):
        self._lines.update(locks)
        self.machine.held = {key for key, lines in self._lines.items() if lines}

    def mark(self, wanted, hold, release):
        super().mark(wanted, hold, release)
        self._lines.update({key: (f"{key}-{self.machine.versions[key]}",) for key in hold})
        self._lines.update(dict.fromkeys(release, ()))


@pytest.fixture
def lines(apply, machine):
    """A run has moved `lib` from a lock on a range to a lock on version 3."""
    machine.have("lib=1").held = {"lib"}
    lines = {"lib": ("lib-1*",)}
    apply(state("lib", pin("lib", "3"), hold=True), provider=VersionLocking(machine, lines))
    assert lines == {"lib": ("lib-3",)}
    return lines


def test_undo_brings_back_a_version_lock_as_it_was_written(machine, lines):
    assert pkgbatch.undo(provider=VersionLocking(machine, lines), dry_run=True).ok
    assert lines == {"lib": ("lib-3",)}
    assert pkgbatch.undo(provider=VersionLocking(machine, lines)).ok
    assert (lines, machine.versions) == ({"lib": ("lib-1*",)}, {"lib": "1"})


def test_undo_refuses_a_package_that_was_locked_anew(machine, lines):
    lines["lib"] = ("lib-3*",)
    assert reasons(pkgbatch.undo(provider=VersionLocking(machine, lines))) == {"undo 1": "held"}


@pytest.fixture
def by_url(apply, machine, tmp_path, monkeypatch):
    monkeypatch.setattr("pkgbatch.engine.batches.downloads._IDENTITIES", tmp_path / "known")

    def install(named, served):
        item = {"url": URL, "sha256": checksum(named).removeprefix("sha256:")}
        urls = {URL: served} if served else {}
        return apply(state("tool", item), provider=LockingProvider(machine, urls))

    return install


def test_a_url_whose_build_is_installed_is_not_downloaded_again(by_url):
    tool = Build("tool")
    assert statuses(by_url(tool, served=tool)) == ["changed"]
    assert statuses(by_url(tool, served=None)) == ["unchanged"]


def test_a_download_with_another_checksum_is_refused(by_url, machine):
    report = by_url(Build("tool"), served=Build("tool", "2"))
    assert (reasons(report), machine.commits) == ({"tool": "untrusted"}, [])
