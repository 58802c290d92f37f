"""`--undoable`, `undo --only` and what a run says of its undo, against the manager in memory."""

import shutil
from types import SimpleNamespace

import pytest

import pkgbatch
from pkgbatch import Plan, PlanError
from pkgbatch.cli.display.wording import afterwards
from pkgbatch.features.history import run_files
from tests.support.memory import Build, Machine
from tests.support.memory_archives import ArchivingProvider
from tests.support.plans import reasons, state

OLD = [Build(name) for name in ("alone", "base", "dropped")]
PAIRED = [Build("tool", version, requires=f"base={version}") for version in "12"]
NEW = [*(Build(build.name, "2") for build in OLD), Build("fresh")]
PATCHES = [state(name, ensure="latest") for name in ("alone", "tool", "base", "dropped")]
NO_REPACKER = {"lack": "the repacker is not installed"}


@pytest.fixture
def machine():
    """The repository has lost the installed version of `dropped`."""
    machine = Machine([*OLD, *PAIRED, *NEW]).have("alone=1", "base=1", "tool=1", "dropped=1")
    machine.repository.remove(Build("dropped"))
    machine.metadata = list(machine.repository)
    return machine


@pytest.fixture
def run(machine):
    def apply(states=PATCHES, abilities=None, **options):
        provider = ArchivingProvider(machine, **(abilities or {}))
        return pkgbatch.apply(Plan(states=states), provider=provider, **options)

    return apply


def undo(machine, number=None, **options):
    return pkgbatch.undo(number, provider=ArchivingProvider(machine), **options).states[0]


def kept():
    paths = run_files.folder().glob("*.archives/*")
    return sorted((int(path.parent.stem), path.name.split("_")[0]) for path in paths)


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_run_says_which_old_versions_are_out_of_reach(run, dry_run):
    report = run(dry_run=dry_run)
    assert (report.undoable, report.not_undoable) == (False, {"dropped": "out_of_reach"})
    assert "be undone for dropped: the old versions are out of reach" in next(afterwards(report))


@pytest.mark.parametrize(
    ("states", "options", "verdict"),
    [
        ([state("fresh")], {}, (None, {})),
        (PATCHES[:1], {}, (True, {})),
        ([state("dropped", ensure="removed")], {}, (False, {"dropped": "out_of_reach"})),
        ([state("alone", ensure="purged")], {"dry_run": True}, (False, {"alone": "purged"})),
        ([state("alone", ensure="purged")], {}, (False, {"alone": "purged"})),
        (
            [state("fresh"), state("go", "fresh", ensure="purged", require=["fresh"])],
            {},
            (None, {}),
        ),
        (PATCHES, {"abilities": {"cache": [Build("dropped")]}}, (True, {})),
        (PATCHES[:1], {"history": False}, (False, {"alone": "unrecorded"})),
        (PATCHES, {"dry_run": True, "undoable": True}, (True, {})),
    ],
)
def test_the_verdict_on_an_undo(run, states, options, verdict):
    report = run(states, **options)
    assert ((report.undoable, report.not_undoable), kept()) == (verdict, [])


def test_an_undoable_run_is_undone_without_any_repository(machine, run):
    before = machine.versions
    report = run([*PATCHES, state("fresh")], undoable=True)
    assert (report.undoable, len(report.transactions), len(kept())) == (True, 1, 4)
    machine.repository[:] = machine.metadata[:] = []
    result = undo(machine)
    assert (result.status, machine.versions) == ("changed", before)
    assert "dropped came from dpkg-repack" in result.comment


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_version_that_cannot_be_kept_fails_its_state_alone(machine, run, dry_run):
    report = run(abilities=NO_REPACKER, undoable=True, dry_run=dry_run)
    assert (reasons(report), machine.versions["dropped"]) == ({"dropped": "not_undoable"}, "1")
    assert "the repacker is not installed" in report.state("dropped").comment
    assert (report.state("alone").status, report.undoable) == ("changed", True)


def test_nothing_moves_if_the_disk_is_nearly_full(machine, run, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    report = run(undoable=True)
    assert (set(reasons(report).values()), machine.commits) == ({"not_undoable"}, [])


def test_what_is_kept_is_bounded_and_goes_with_its_record(run, monkeypatch):
    monkeypatch.setattr(run_files, "MAX_KEPT_BYTES", 20)
    for patch in (PATCHES[:1], PATCHES[3:]):
        run(patch, undoable=True)
    assert kept() == [(1, "alone"), (2, "dropped")]
    monkeypatch.setattr(run_files, "MAX_KEPT_BYTES", 1)
    run(PATCHES[1:3], undoable=True)
    assert kept() == [(3, "base"), (3, "tool")]
    monkeypatch.setattr(run_files, "MAX_RUNS", 1)
    run([state("fresh")])
    assert (kept(), run_files.numbers()) == ([], [4])


def test_a_version_that_stays_after_all_is_not_kept(machine, run):
    machine.repository.append(Build("alone", "3", fault="untrusted"))
    assert reasons(run(PATCHES[:1], undoable=True)) == {"alone": "untrusted"}
    assert kept() == []


def test_only_takes_back_some_when_another_is_gone(machine, run):
    run()
    refusal = undo(machine)
    assert (refusal.reason, "dropped 1" in refusal.comment) == ("not_found", True)
    assert "--only" in refusal.advice
    part = undo(machine, only="alone")
    assert list(part.changes) == ["alone"]
    assert "left as run 1 made them: base, dropped, tool" in part.comment
    with pytest.raises(PlanError, match="`undo 1 --only` goes on"):
        undo(machine, only="alone")
    assert sorted(undo(machine, 1, only=["to*"]).changes) == ["base", "tool"]
    assert machine.versions == {"alone": "1", "base": "1", "tool": "1", "dropped": "2"}


@pytest.mark.parametrize(
    ("only", "cause"), [(["alnoe"], "did you mean 'alone'"), ([], "must name")]
)
def test_only_refuses_what_the_run_did_not_change(machine, run, only, cause):
    run()
    with pytest.raises(PlanError, match=cause):
        undo(machine, only=only)


def test_an_undo_that_only_removes_reads_no_repository(machine, run):
    run([state("fresh")])
    machine.dead["main"] = "required"
    assert list(undo(machine).changes) == ["fresh"]


def test_an_undo_and_its_redo_are_judged_and_served_by_all_that_the_host_has(machine, run):
    run(undoable=True)
    assert pkgbatch.undo(provider=ArchivingProvider(machine)).undoable
    assert (undo(machine).status, machine.versions["dropped"]) == ("changed", "2")
    assert (undo(machine).status, machine.versions["dropped"]) == ("changed", "1")


def test_a_run_that_is_killed_while_it_keeps_is_not_mistaken_for_the_one_before(machine, run):
    class Killed(ArchivingProvider):
        def cached(self, package, version):
            assert run_files.numbers() == [1, 2]
            raise KeyboardInterrupt

    run([state("fresh")])
    with pytest.raises(KeyboardInterrupt):
        pkgbatch.apply(Plan(states=PATCHES), provider=Killed(machine), undoable=True)
    with pytest.raises(PlanError, match="moved no package"):
        undo(machine)


def test_a_damaged_kept_file_is_named(machine, run):
    run(PATCHES[3:], undoable=True)
    (path,) = run_files.kept_by(1).iterdir()
    path.write_text("dropped 1 evil")
    report = pkgbatch.undo(provider=ArchivingProvider(machine))
    assert (report.ok, report.warnings) == (False, [f"{path} is damaged"])
