"""`--archives`, against the manager in memory."""

from dataclasses import replace

import pytest

import pkgbatch
from pkgbatch import LockError, Plan, PlanError, StartError
from tests.support.memory import Build, Machine
from tests.support.memory_archives import ArchivingProvider
from tests.support.memory_locks import LockingProvider, checksum, contents
from tests.support.plans import pin, reasons, state

STATES = [state("app"), state("alpha")]
INSTALLED = {"app": "1", "lib": "3", "alpha": "1"}
SERVER = "http://files.test/archives"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "archives"


@pytest.fixture
def lock(machine, folder):
    def make(*states, previous=None, **abilities):
        provider = ArchivingProvider(machine, **abilities)
        return pkgbatch.lock(Plan(states=states), previous, provider=provider, archives=folder)

    return make


def install(provider, locked, archives, states=STATES, **options):
    plan = Plan(states=states)
    return pkgbatch.apply(plan, provider=provider, locked=locked, archives=archives, **options)


def file_of(folder, name):
    (path,) = folder.glob(f"{name}_*")
    return path


def withdraw(machine, name, version):
    machine.repository[:] = [
        b for b in machine.repository if (b.name, b.version) != (name, version)
    ]


def test_a_host_without_repositories_installs_the_lock(lock, folder):
    locked = lock(*STATES)
    bare = Machine()
    provider = ArchivingProvider(bare)
    report = install(provider, locked, folder, refresh="always")
    assert (report.ok, report.warnings, provider.read_repositories) == (True, [], False)
    assert (bare.versions, bare.automatic) == (INSTALLED, {"lib"})


def test_locks_share_a_folder_and_locking_again_mends_it(lock, folder):
    first = lock(*STATES)
    stamps = {path: path.stat().st_ino for path in folder.iterdir()}
    file_of(folder, "alpha").write_text("damaged")
    file_of(folder, "app").unlink()
    lock(state("app2"))
    assert lock(*STATES, previous=first) == first
    assert len(list(folder.iterdir())) == 4
    assert file_of(folder, "lib").stat().st_ino == stamps[file_of(folder, "lib")]
    assert file_of(folder, "alpha").read_bytes() == contents(Build("alpha"))


@pytest.mark.parametrize("harm", ["not there", "damaged"])
def test_a_bad_archive_falls_back_or_fails_only_its_own_state(machine, lock, folder, harm):
    locked = lock(*STATES)
    if harm == "damaged":
        file_of(folder, "alpha").write_bytes(contents(Build("alpha", requires="evil")))
    else:
        file_of(folder, "alpha").unlink()
    cut_off = Machine(dead={"main": "required"})
    report = install(ArchivingProvider(cut_off), locked, folder)
    assert (reasons(report), cut_off.versions) == (
        {"alpha": "repository"},
        {"app": "1", "lib": "3"},
    )

    withdraw(machine, "lib", "3")
    report = install(ArchivingProvider(machine), locked, folder, refresh="always")
    assert (report.ok, machine.versions) == (True, INSTALLED)
    assert report.warnings == [f"cannot take alpha 1 from {folder} ({harm})"]


def test_a_server_supplies_them_and_a_dead_one_is_asked_once(machine, lock, folder):
    locked = lock(*STATES)
    bare = Machine()
    assert install(ArchivingProvider(bare, served={SERVER: folder}), locked, f"{SERVER}/").ok
    assert bare.versions == INSTALLED
    provider = ArchivingProvider(machine)
    assert (install(provider, locked, SERVER).ok, len(provider.asked)) == (True, 1)


def test_a_converged_run_reads_no_archive(machine, lock):
    locked = lock(*STATES)
    provider = ArchivingProvider(machine.have("app", "lib=3", "alpha"))
    report = install(provider, locked, SERVER)
    assert (report.ok, report.changed, provider.asked) == (True, False, [])


def test_locking_again_keeps_a_version_that_only_the_folder_has(machine, lock, folder):
    first = lock(*STATES)
    withdraw(machine, "lib", "3")
    assert lock(*STATES, previous=first) == first
    file_of(folder, "lib").unlink()
    assert {p.name: p.version for p in lock(*STATES, previous=first).packages}["lib"] == "2"


def test_a_cached_archive_will_do_only_if_it_is_the_installed_build(machine, lock, folder):
    installed = machine.have("app", "lib=1").installed["lib"]
    withdraw(machine, "lib", "1")
    with pytest.raises(LockError, match="no repository has lib 1"):
        lock(state("app"), cache=[replace(installed, requires="evil")])
    locked = lock(state("app"), cache=[installed])
    assert locked.packages[1].checksum == checksum(installed)
    assert lock(state("app")) == locked  # By now the folder has it.
    bare = Machine()
    assert install(ArchivingProvider(bare), locked, folder, [state("app")]).ok
    assert bare.versions == {"app": "1", "lib": "1"}


def test_a_package_at_a_url_is_saved_too(machine, lock, folder):
    url = "https://vendor.test/agent.deb"
    states = [state("agent", {"url": url})]
    locked = lock(*states, urls={url: Build("agent", requires="lib")})
    bare = Machine()
    assert install(ArchivingProvider(bare), locked, folder, states).ok
    assert bare.versions == {"agent": "1", "lib": "3"}


def test_an_archive_that_is_not_authentic_is_not_saved(lock, folder):
    with pytest.raises(LockError, match="cannot save stranger 1: stranger is untrusted"):
        lock(state("stranger"), state("alpha"))
    assert [path.name.split("_")[0] for path in folder.iterdir()] == ["alpha"]


def test_an_undo_takes_an_earlier_locks_files_from_a_server(machine, lock, folder):
    old, new = ([state("multi", pin("multi", version))] for version in "12")
    locks = [lock(*states) for states in (old, new)]
    bare = Machine()
    for states, locked in zip((old, new), locks):
        report = install(ArchivingProvider(bare), locked, folder, states)
    assert (report.undoable, bare.versions) == (True, {"multi": "2"})
    undone = pkgbatch.undo(
        provider=ArchivingProvider(bare, served={SERVER: folder}), archives=SERVER
    )
    assert (undone.ok, bare.versions) == (True, {"multi": "1"})
    install(ArchivingProvider(bare), locks[1], folder, new)
    assert pkgbatch.undo(provider=ArchivingProvider(bare)).ok  # It knows the run's folder.


@pytest.mark.parametrize(("mode", "version"), [(0o755, "1"), (0o777, "2")])
def test_without_a_checksum_an_undo_trusts_only_roots_folder(machine, lock, folder, mode, version):
    lock(state("multi", pin("multi", "1")))
    withdraw(machine.have("multi=1"), "multi", "1")
    machine.metadata = list(machine.repository)
    pkgbatch.apply(Plan(states=[state("multi", "multi=2")]), provider=ArchivingProvider(machine))
    folder.chmod(mode)
    report = pkgbatch.undo(provider=ArchivingProvider(machine), archives=folder)
    assert (machine.versions["multi"], len(report.warnings)) == (version, int(version) - 1)


def test_misuse_is_refused_before_anything_runs(machine, lock, folder, tmp_path):
    locked = lock(*STATES)
    with pytest.raises(ValueError, match="archives needs locked"):
        install(ArchivingProvider(machine), None, folder)
    with pytest.raises(PlanError, match="must be a folder"):
        install(ArchivingProvider(machine), locked, file_of(folder, "app"))
    with pytest.raises(PlanError, match="is not an http"):
        install(ArchivingProvider(machine), locked, "s3://bucket/archives")
    with pytest.raises(StartError, match="does not support saved archives"):
        install(LockingProvider(machine), locked, folder)
    with pytest.raises(PlanError, match="only in a folder"):
        pkgbatch.lock(Plan(states=STATES), provider=ArchivingProvider(machine), archives=SERVER)
    assert machine.commits == []
