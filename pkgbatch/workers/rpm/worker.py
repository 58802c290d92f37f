"""This module has the rpm worker's operations. `pkgbatch.providers.Provider` documents each."""

import glob
import os

from pkgbatch.filesystem import leftovers
from pkgbatch.protocol.records import Commit, Layout, Metadata, Offers, Scripts, Transcript
from pkgbatch.workers.replies import LockHeld, NoSolution, WorkerError, download_fault, refused
from pkgbatch.workers.rpm.backend import UnreadableRepository
from pkgbatch.workers.rpm.database import dry_run_copy, queries
from pkgbatch.workers.rpm.database.inspection import inspect
from pkgbatch.workers.rpm.database.rpmdb import RpmDatabase
from pkgbatch.workers.rpm.installing import package_files, repair, saved_archives
from pkgbatch.workers.rpm.installing.transcript import CommitJournal
from pkgbatch.workers.rpm.metadata import keyrings, signing_keys, verification
from pkgbatch.workers.rpm.nevra import key, label, split_arch
from pkgbatch.workers.rpm.solving import exact_builds
from pkgbatch.workers.rpm.solving.offers import OfferFinder
from pkgbatch.workers.rpm.solving.solver import Solver
from pkgbatch.workers.runtime import file_locks, prefetch, system, unfinished
from pkgbatch.workers.runtime.prefetch import Download
from pkgbatch.workers.runtime.unfinished import Promise

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional, Sequence, Set

    from pkgbatch.protocol import records
    from pkgbatch.protocol.records import Fault, Folders, Scope, Solution, Standing, Want
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.nevra import Rpm


class RpmWorker(object):
    """Serves at most one transaction: `lock`, `load`, `solve`, `fetch` and `commit`, in order."""

    identify = staticmethod(queries.identify)
    has_build = staticmethod(queries.has_build)
    imported_keys = staticmethod(signing_keys.imported_keys)
    replace_key = staticmethod(signing_keys.replace_key)

    def __init__(self, backend):
        # type: (Backend) -> None
        self._backend = backend
        self._listing = queries.PackageListing()
        self._database = None  # type: Optional[RpmDatabase]
        self._just_automatic = {}  # type: Dict[str, bool]
        self._scripts = Scripts()
        self._journal = CommitJournal([])
        # The backend serves these operations by itself.
        self.overlap = backend.versions.overlap
        self.admits = backend.versions.admits
        self.expand = backend.expand
        self.close = backend.close
        self.groups = backend.groups

    def describe(self):
        # type: () -> str
        root = self._backend.setting("installroot")
        if os.path.realpath(root) != "/":
            raise WorkerError(
                "it is set up for another root (installroot is %s), and pkgbatch manages only the "
                "system that it runs on" % root
            )
        return self._backend.description

    def tidy(self, alone):
        # type: (bool) -> List[str]
        """Has nothing to do, since a killed run leaves nothing of ours in the manager's cache."""
        return []

    def remounts_usr(self):
        # type: () -> bool
        return False

    def recommends(self):
        # type: () -> bool
        backend = self._backend
        return not backend.why_no_recommends and bool(backend.setting("install_weak_deps"))

    def installed(self):
        # type: () -> records.Database
        self._database = None
        return unfinished.flag_interruption(self._snapshot().record(), "rpm")

    def reboot_required(self):
        # type: () -> bool
        return self._listing.reboot_is_due

    def inspect(self, wants):
        # type: (Sequence[Want]) -> List[Standing]
        return [inspect(want, self._snapshot(), self._backend) for want in wants]

    def automatic(self, packages):
        # type: (List[str]) -> List[str]
        unknown = self._present([name for name in packages if name not in self._just_automatic])
        found = set(map(key, self._backend.automatic(unknown) if unknown else []))
        return sorted(found.union(filter(self._just_automatic.get, packages)))

    def lock(self):
        # type: () -> None
        self._backend.lock()
        _require_idle_rpm()

    def repair(self):
        # type: () -> List[Fault]
        """Finishes only a killed run of our own, since rpm keeps no journal."""
        promise = unfinished.read("rpm")
        installed = self._present(list(self._snapshot().by_key))
        arrived = [package for package in installed if label(package) in promise.moving]
        with unfinished.promising("rpm", promise):
            with system.environment(dict(self._scripts.variables, **promise.scripts.variables)):
                faults = repair.finish_scripts(arrived, promise.new)
            self._set_reasons(arrived, promise)
        return faults

    def _set_reasons(self, arrived, promise):
        # type: (List[Rpm], Promise) -> None
        for wanted in (False, True):
            marked = set(promise.new) - set(promise.automatic) if wanted else promise.automatic
            packages = [package for package in arrived if label(package) in marked]
            if packages:
                self._backend.set_reason(packages, wanted)

    def diagnose(self):
        # type: () -> str
        broken = queries.with_broken_dependencies()
        cure = "the dependencies of %s are broken on this host; `rpm -Va --nofiles` says how"
        return cure % ", ".join(broken[:8]) if broken else ""

    def load(self, wants, scope, folders):
        # type: (Sequence[Want], Scope, Folders) -> Metadata
        """Loads the metadata and the local files, and reports each repository that is unusable."""
        leftovers.keep_while_alive(os.path.dirname(folders.scratch))
        local = [want for want in wants if want.kind == "file"]
        usable = {w.target for w, s in zip(local, self.inspect(local)) if s.verdict == "unmet"}
        filelists = any(want.kind == "name" and want.target.startswith("/") for want in wants)
        links = system.safe_links(usable, folders.scratch, ".rpm")
        links.update((archive.path, archive.path) for archive in scope.saved)
        self._scope, self._folders = scope, folders
        _require_readable(self._backend.settings_files() + self._backend.modules.files)
        profiles = [want.target for want in wants if want.may_be_module and not want.removes]
        self._catalogue, failed = self._backend.load(
            scope, folders.scratch, links, self._to_unlock(wants), filelists, profiles
        )
        if scope.best:
            self._backend.set_best(True)
        if scope.pins:
            exact_builds.prefer(self._backend, self._catalogue, scope)
        self._solver = Solver(self._backend, self._catalogue, self._snapshot())
        places = list(self._backend.setting("reposdir"))
        # The managers skip a file that they may not open, so root might get another answer.
        hidden = _unreadable(places + [os.path.join(place, "*.repo") for place in places])
        failed += [UnreadableRepository(path, "permission denied", False, True) for path in hidden]
        paths = [failure.repo for failure in failed if failure.repo.endswith(".repo")]
        return Metadata(
            refreshed=scope.refresh == "always",
            faults=[
                download_fault([], "repository %s: %s" % f[:2])._replace(repository=f.repo)
                for f in failed
            ],
            missing=[f.repo for f in failed if not f.usable],
            required=[f.repo for f in failed if f.required and not f.usable],
            aliases={path: [os.path.splitext(os.path.basename(path))[0]] for path in paths},
        )

    def _to_unlock(self, wants):
        # type: (Sequence[Want]) -> Set[str]
        """Returns the names whose version locks must not hide other versions from the solver.

        The engine guards holds itself, and can say why it refuses. A range is the operator's rule
        for what may be installed, so only `hold: false` lifts it.
        """
        unlocked = set()
        for want, known in zip(wants, self.inspect(wants)):
            targets = (split_arch(target, None)[0] for target in known.packages or [want.target])
            names = list(map(self._snapshot().name_in, targets))
            moves = want.hold and (want.constraint or want.kind == "file")
            for name, kind in self._backend.version_locks.kinds(names).items():
                held = kind == "exact" and (moves or name in self._snapshot().by_name)
                if want.hold is False or (held and known.verdict != "met"):
                    unlocked.add(name)
        return unlocked

    def survey(self, wants):
        # type: (Sequence[Want]) -> List[Standing]
        lack = self._backend.why_no_recommends if self._scope.recommends else ""
        # A removal joins any batch, so it must not fail for that batch's options.
        return [
            refused("unsupported", lack) if lack and not want.removes else choice.standing
            for want, choice in zip(wants, self._solver.choose(wants))
        ]

    def solve(self, wants, keep):
        # type: (Sequence[Want], List[str]) -> Solution
        try:
            return self._solver.solve(wants, keep)
        except NoSolution as error:
            if self._scope.pins:
                error.packages = exact_builds.named_in(str(error), self._catalogue)
            raise

    def unsolvable_alone(self, wants):
        # type: (Sequence[Want]) -> List[str]
        return self._solver.unsolvable_alone(wants)

    def incoming(self):
        # type: () -> List[records.Build]
        return [exact_builds.describe(self._backend, p) for p in self._solver.moves.incoming]

    def sizes(self):
        # type: () -> Dict[str, records.Size]
        return exact_builds.sizes(self._backend, self._solver.moves)

    def offers(self, names, upgradable):
        # type: (Optional[Sequence[str]], bool) -> Offers
        finder = OfferFinder(self._backend, self._catalogue, self._snapshot())
        dates = self._backend.metadata_dates()
        return Offers(finder.look_up(names, upgradable), max(dates) if dates else None)

    def closure(self, packages):
        # type: (List[str]) -> List[records.Build]
        return exact_builds.closure(self._backend, self._catalogue, packages, self._scope.from_repo)

    def obtainable(self, builds):
        # type: (Sequence[records.Build]) -> List[records.Build]
        copies = exact_builds.copies_of(self._backend, self._catalogue, builds)
        return [b for b in builds if b in copies or self._solver.filtering.hides(b)]

    def download_builds(self, builds, folder):
        # type: (Sequence[records.Build], str) -> records.Downloads
        return saved_archives.download(self._backend, self._catalogue, builds, folder)

    def cached(self, package, version):
        # type: (str, str) -> str
        return exact_builds.cached(self._backend, package, version)

    def archives(self):
        # type: () -> Dict[str, List[str]]
        paths = {}  # type: Dict[str, List[str]]
        for package in self._solver.moves.incoming:
            if self._scope.dry_run:
                path = exact_builds.at_hand(self._backend, package)
            else:
                path = self._backend.path(package)
            if path:
                paths.setdefault(key(package), []).append(path)
        return paths

    def transcript(self):
        # type: () -> Transcript
        set_aside = {}  # type: Dict[str, List[str]]
        for path in sorted(self._journal.set_aside):
            set_aside.setdefault(key(queries.owners_of(path)[0]), []).append(path + ".rpmnew")
        return Transcript(self._journal.printed, set_aside)

    def still_to_download(self):
        # type: () -> Dict[str, int]
        missing = package_files.missing(self._backend, self._solver.moves.incoming)
        early = self._folders.downloads
        return {d.package: d.size for d in missing if not prefetch.is_whole(early, d.name, d.size)}

    def fetch(self):
        # type: () -> List[Fault]
        incoming = self._solver.moves.incoming
        missing = package_files.missing(self._backend, incoming)
        self._downloaded = bool(missing)
        with prefetch.going_first(self._folders, {d.name: d.size for d in missing}):
            package_files.adopt(self._backend, missing, self._folders.downloads)
            faults = self._backend.download(incoming)
        return faults or self._check_saved(incoming) or self._backend.check_signatures(incoming)

    def _check_saved(self, incoming):
        # type: (List[Rpm]) -> List[Fault]
        paths = set(map(self._backend.path, incoming)) if self._scope.saved else set()
        archives = [a for a in self._scope.saved if a.path in paths and not a.trusted]
        return (
            saved_archives.check(self._backend, archives, self._folders.scratch) if archives else []
        )

    def prefetch(self, wants, first):
        # type: (Sequence[Want], bool) -> None
        # If this batch needed no download, later ones will not either, so only the first looks.
        if first or self._downloaded:
            self._start_downloader(wants, self._folders, lambda: None)

    def load_and_prefetch(self, wants, scope, own, folders):
        # type: (Sequence[Want], Scope, Folders, Folders) -> None
        self._start_downloader(wants, folders, lambda: self.load(wants, scope, own))

    def _start_downloader(self, wants, folders, prepare):
        # type: (Sequence[Want], Folders, Callable[[], object]) -> None
        def needed_for(some):
            # type: (Sequence[Want]) -> List[Download]
            return package_files.needed_for(self._backend, self._catalogue, self._solver, some)

        def fetch(downloads):
            # type: (List[Download]) -> None
            self._backend.download_ahead([d.handle for d in downloads], folders.downloads)

        def job():
            # type: () -> None
            prepare()
            prefetch.run(folders, settings, wants, needed_for, fetch)

        sources = [os.path.join(place, "*") for place in self._backend.setting("reposdir")]
        settings = prefetch.SettingsFiles(self._backend.settings_files() + sources)
        system.in_background(job, folders)

    def commit(self):
        # type: () -> Commit
        """Runs the last solution, and notes it first so that the next run can finish it."""
        incoming, outgoing, dependencies = self._solver.moves
        if not (incoming or outgoing or self._solver.records_a_group):
            return Commit(started=False)
        _require_idle_rpm()
        # Reading the marks back would cost dnf5 a second start.
        new = [package for package in incoming if key(package) not in self._snapshot().by_key]
        self._just_automatic = {key(package): package in dependencies for package in new}
        automatic = [package for package in new if package in dependencies]
        labels = (list(map(label, kind)) for kind in (incoming, new, automatic))
        promise = Promise(self._scripts._replace(answers=()), *labels)
        self._listing.forget()
        self._journal = journal = CommitJournal(incoming + outgoing)
        try:
            with unfinished.promising("rpm", promise), system.environment(self._scripts.variables):
                self._backend.commit(journal)
        except LockHeld:
            raise
        except Exception as error:
            journal.refusal(str(error))
        faults = journal.faults()
        if journal.started and faults:
            self._mend_reasons(promise, faults)
        return Commit(journal.started, faults)

    def _mend_reasons(self, promise, faults):
        # type: (Promise, List[Fault]) -> None
        """After one failed script, dnf5 records no reason for any package of the transaction."""
        failed = {name for fault in faults for name in fault.packages}
        self._just_automatic = {k: v for k, v in self._just_automatic.items() if k not in failed}
        self._listing.forget()
        self.installed()
        self._set_reasons(self._present(sorted(self._just_automatic)), promise)

    def pretend(self):
        # type: () -> Dict[str, str]
        folder = os.path.join(self._folders.scratch, "rpm-%d" % os.getpid())
        return dry_run_copy.write(folder, self._labels(), self._solver.moves, self._catalogue)

    def verify_copy(self):
        # type: () -> None
        """Raises unless this worker reads the copy that `pretend` has made."""
        with leftovers.private_folder() as scratch:
            dry_run_copy.verify(self._labels(), self._backend.labels_in_solver(scratch))

    def _labels(self):
        # type: () -> Set[str]
        return set(map(label, self._present(list(self._snapshot().by_key))))

    def streams(self):
        # type: () -> List[records.Stream]
        return [builds.stream for builds in self._backend.modules.streams()]

    def modular_packages(self):
        # type: () -> Dict[str, str]
        """Fails if a module's setting cannot be read, since the caller is about to go by those."""
        _require_readable(self._backend.modules.files)
        return queries.modular_packages()

    def outsiders(self, module):
        # type: (str) -> Dict[str, bool]
        return self._solver.filtering.outsiders(module)

    def set_modules(self, settings):
        # type: (Dict[str, records.ModuleSetting]) -> None
        self._backend.modules.store(settings)

    def set_groups(self, recorded, packages):
        # type: (Dict[str, bool], List[str]) -> None
        self._backend.set_groups(recorded, self._present(packages))

    def salvage(self, new, unwanted, leave_unconfigured=()):
        # type: (List[str], List[str], Sequence[str]) -> List[str]
        """Takes back new packages whose dependency never came: rpm goes on after a failed %pre."""
        # rpm leaves no package unconfigured, so `leave_unconfigured` has no use here.
        arrived = [key(package) for package in self._solver.moves.incoming]
        to_remove = set(unwanted)
        while True:
            self._listing.forget()
            self.installed()
            stranded = [p for p in self._present(arrived) if not queries.has_dependencies(p)]
            to_remove = to_remove.union(map(key, stranded)).intersection(new)
            present = self._present(sorted(to_remove))
            # Those that needed these are found, and removed, in the next round.
            if not present or not repair.take_back(present):
                return sorted(set(map(key, stranded)).union(self._snapshot().duplicates))

    def mark(self, wanted, hold, release):
        # type: (List[str], List[str], List[str]) -> None
        self.installed()
        if hold or release:
            locks = self._backend.version_locks
            # A range already holds the package, and is not ours to replace.
            kinds = locks.kinds([p.name for p in self._present(hold)])
            held = [p for p in self._present(hold) if kinds.get(p.name) != "range"]
            names = {split_arch(name, None)[0] for name in release}.union(p.name for p in held)
            if names:
                locks.update(names, sorted(set(map(locks.entry_for, held))))
        if wanted:
            self._backend.set_reason(self._present(wanted), True)

    def version_locks(self, packages):
        # type: (List[str]) -> Dict[str, List[str]]
        names = {package: split_arch(package, None)[0] for package in packages}
        entries = self._backend.version_locks.entries(list(names.values()))
        return {package: entries[name] for package, name in names.items()}

    def set_version_locks(self, locks):
        # type: (Dict[str, List[str]]) -> None
        by_name = {split_arch(name, None)[0]: entries for name, entries in locks.items()}
        entries = [entry for name in sorted(by_name) for entry in by_name[name]]
        self._backend.version_locks.update(set(by_name), entries)

    def mark_automatic(self, packages):
        # type: (List[str]) -> None
        self.installed()
        self._backend.set_reason(self._present(packages), False)

    def prepare_scripts(self, scripts, folders):
        # type: (Scripts, Folders) -> None
        """Needs only the variables: rpm's scripts ask nothing, and by custom start no services."""
        self._scripts = scripts

    def layout(self):
        # type: () -> Layout
        folders = list(self._backend.setting("reposdir"))
        present = list(filter(os.path.isdir, folders)) or folders[:1]
        overrides = self._backend.override_folders
        return Layout(present[0], "", "/etc/pki/rpm-gpg", others=present[1:], overrides=overrides)

    def download(self, url, verified, folder, **tls):
        # type: (str, bool, str, **Any) -> str
        """Uses our own client if only TLS vouches for the file, since that refuses plain http."""
        if verified or not url.startswith("https:"):
            return self._backend.fetch(url, folder, tls)
        from pkgbatch.workers.rpm.metadata import https

        return https.download(url, folder, lambda name: tls.get(name, self._backend.setting(name)))

    def read_sources(self):
        # type: () -> None
        try:
            self._backend.read_sources()
        except Exception as error:  # Its type differs by manager and by release.
            cause = " ".join(str(error).split())
            message = "the repository files cannot be read: %s; mend or remove that file"
            raise WorkerError(message % cause, "repository")

    def verify_repository(self, name, trial, key, pinned, folder, scratch):
        # type: (str, Layout, str, bool, str, str) -> str
        return verification.verify_repository(self._backend, name, trial, key, folder)

    def replace_metadata_keys(self, name, trial, scratch):
        # type: (str, Optional[Layout], str) -> None
        keyrings.replace(self._backend.keyrings, name, trial, scratch)

    def clean(self, command):
        # type: (str) -> None
        self.lock()
        self._backend.close()  # dnf 4 and yum lock for themselves, and dnf5 keeps ours.
        system.output_of([command, "clean", "all"])

    def _present(self, names):
        # type: (List[str]) -> List[Rpm]
        return [package for name in names for package in self._snapshot().by_key.get(name, ())]

    def _snapshot(self):
        # type: () -> RpmDatabase
        if self._database is None:
            self._database = RpmDatabase(self._listing.read(), self._backend)
        return self._database


def _unreadable(patterns):
    # type: (List[str]) -> List[str]
    return system.unreadable(path for pattern in patterns for path in sorted(glob.glob(pattern)))


def _require_readable(patterns):
    # type: (List[str]) -> None
    for path in _unreadable(patterns):
        raise WorkerError("the settings in %s cannot be read; run as root" % path, "repository")


def _require_idle_rpm():
    # type: () -> None
    for folder in queries.USUAL_FOLDERS:
        file_locks.require_free(os.path.join(folder, ".rpm.lock"))
