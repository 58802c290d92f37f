"""The operations that the client calls. `pkgbatch.providers.Provider` documents each."""

from __future__ import absolute_import

import glob
import os
import shutil

from pkgbatch.workers.answers import Locked, Unsolvable, WorkerError, download_fault, refused
from pkgbatch.workers.protocol import Commit, Layout, Metadata, Scripts, Transcript
from pkgbatch.workers.rpm import builds, contents, private_database, recovery, sources
from pkgbatch.workers.rpm.backend import Unreadable
from pkgbatch.workers.rpm.database import Database
from pkgbatch.workers.rpm.journal import Journal
from pkgbatch.workers.rpm.package import key, label, split_arch
from pkgbatch.workers.rpm.queries import (
    USUAL_FOLDERS,
    Listing,
    has_dependencies,
    owner_of,
    with_broken_dependencies,
)
from pkgbatch.workers.rpm.solver import Solver
from pkgbatch.workers.rpm.standing import inspect
from pkgbatch.workers.runtime import files, leftovers, locks, prefetch, system, unfinished
from pkgbatch.workers.runtime.unfinished import Promise

MYPY = False
if MYPY:
    from typing import Dict, List, Optional, Sequence, Set

    from pkgbatch.workers import protocol
    from pkgbatch.workers.protocol import (
        Build,
        Constraint,
        Fault,
        Folders,
        Scope,
        Solution,
        Standing,
        Want,
    )
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.package import Rpm


class RpmWorker(object):
    def __init__(self, backend):
        # type: (Backend) -> None
        self._backend = backend
        self._listing = Listing()
        self._database = None  # type: Optional[Database]
        self._just_automatic = {}  # type: Dict[str, bool]
        self._scripts = Scripts()
        self._journal = Journal([])

    def describe(self):
        # type: () -> str
        if os.path.realpath(self._backend.root()) != "/":
            raise WorkerError(
                "it is set up for another root (installroot is %s), and pkgbatch manages only the "
                "system that it runs on" % self._backend.root()
            )
        return self._backend.describe()

    def tidy(self, alone):
        # type: (bool) -> List[str]
        """A killed run leaves nothing of ours in the manager's cache."""
        return []

    def remounts_usr(self):
        # type: () -> bool
        return False

    def recommends(self):
        # type: () -> bool
        return self._backend.recommends()

    def overlap(self, one, other):
        # type: (Constraint, Constraint) -> bool
        return self._backend.versions.overlap(one, other)

    def admits(self, constraint, version):
        # type: (Constraint, str) -> bool
        return self._backend.versions.admits(constraint, version)

    def installed(self):
        # type: () -> protocol.Database
        self._database = None
        return unfinished.noted_in(self._snapshot().record(), "rpm")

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
        _expect_idle_rpm()

    def repair(self):
        # type: () -> List[Fault]
        """Only a killed run of our own is finished, since rpm keeps no journal."""
        promise = unfinished.read("rpm")
        installed = self._present(list(self._snapshot().by_key))
        arrived = [package for package in installed if label(package) in promise.moving]
        with unfinished.promising("rpm", promise):
            with system.environment(dict(self._scripts.variables, **promise.scripts.variables)):
                faults = recovery.finish_scripts(arrived, promise.new)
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
        broken = with_broken_dependencies()
        cure = "the dependencies of %s are broken on this host; `rpm -Va --nofiles` says how"
        return cure % ", ".join(broken[:8]) if broken else ""

    def load(self, wants, scope, folders, best=False):
        # type: (Sequence[Want], Scope, Folders, bool) -> Metadata
        leftovers.keep_while_alive(os.path.dirname(folders.scratch))
        local = [want for want in wants if want.kind == "file"]
        usable = {w.target for w, s in zip(local, self.inspect(local)) if s.verdict == "unmet"}
        with_paths = any(want.kind == "name" and want.target.startswith("/") for want in wants)
        links = system.plain_names(usable, folders.scratch, ".rpm")
        self._scope, self._folders = scope, folders
        for path in _unreadable(self._backend.settings_files()):
            raise WorkerError("the settings in %s cannot be read; run as root" % path, "repository")
        self._catalogue, failed = self._backend.load(
            scope, folders.scratch, links, self._to_unlock(wants), with_paths
        )
        if best:
            self._backend.require_best()
        if scope.pins:
            builds.prefer(self._backend, self._catalogue, scope)
        self._solver = Solver(self._backend, self._catalogue, self._snapshot())
        places = self._backend.sources_folders()
        # The managers pass over a file that they may not open, and would not answer as to root.
        hidden = _unreadable(places + [os.path.join(place, "*.repo") for place in places])
        failed += [Unreadable(path, "permission denied", False, True) for path in hidden]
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
        """A hold hides versions. The engine guards holds itself, and can say why it refuses.

        A range is the operator's rule for what may be installed, so only `hold: false` lifts it.
        """
        unlocked = set()
        for want, known in zip(wants, self.inspect(wants)):
            names = [split_arch(target, None)[0] for target in known.packages or [want.target]]
            moves = want.hold and (want.constraint or want.kind == "file")
            for name, kind in self._backend.version_locks(names).items():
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
        except Unsolvable as error:
            if self._scope.pins:
                error.packages = builds.named_in(str(error), self._catalogue)
            raise

    def hopeless(self, wants):
        # type: (Sequence[Want]) -> List[str]
        return self._solver.hopeless(wants)

    def incoming(self):
        # type: () -> List[Build]
        return [builds.describe(self._backend, package) for package in self._solver.moves.incoming]

    def closure(self, packages):
        # type: (List[str]) -> List[Build]
        return builds.closure(self._backend, self._catalogue, packages, self._scope.from_repo)

    def cached(self, package, version):
        # type: (str, str) -> str
        return builds.cached(self._backend, package, version)

    def archives(self):
        # type: () -> Dict[str, List[str]]
        paths = {}  # type: Dict[str, List[str]]
        for package in self._solver.moves.incoming:
            dry_run = self._scope.dry_run
            path = (
                builds.at_hand(self._backend, package) if dry_run else self._backend.path(package)
            )
            if path:
                paths.setdefault(key(package), []).append(path)
        return paths

    def transcript(self):
        # type: () -> Transcript
        set_aside = {}  # type: Dict[str, List[str]]
        for path in sorted(self._journal.set_aside):
            set_aside.setdefault(key(owner_of(path)), []).append(path + ".rpmnew")
        return Transcript(self._journal.printed, set_aside)

    def fetch(self, decompress):
        # type: (bool) -> List[Fault]
        """rpm checks a package's payload as it was signed, so none is decompressed ahead."""
        paths = {self._backend.cache_path(p): p for p in self._solver.moves.incoming}
        missing = {path: p for path, p in paths.items() if path and not os.path.exists(path)}
        sizes = {os.path.basename(path): self._backend.size(p) for path, p in missing.items()}
        prefetch.wait_for(self._folders.downloads, sizes)
        self._downloaded = bool(missing)
        for path in missing:
            early = os.path.join(self._folders.downloads, os.path.basename(path))
            if os.path.isfile(early):
                files.make_folder(os.path.dirname(path), files.PUBLIC_FOLDER)
                # Not a move: librepo would trust the checksum that it noted in an attribute.
                shutil.copyfile(early, path)
                os.unlink(early)
        return self._backend.download(self._solver.moves.incoming)

    def prefetch(self, wants, first):
        # type: (Sequence[Want], bool) -> int
        def download(some):
            # type: (Sequence[Want]) -> None
            known = [w for w, s in zip(some, self.survey(some)) if s.verdict == "unmet"]
            job = self._solver.job(known, [])
            self._backend.download_ahead(job, coming, self._folders.downloads)

        coming = self._solver.moves.incoming
        # After one look ahead, where the packages were at hand the later ones will be too.
        worthwhile = first or self._downloaded
        return prefetch.start(self._folders.downloads, wants, download) if worthwhile else 0

    def commit(self):
        # type: () -> Commit
        incoming, outgoing, dependencies = self._solver.moves
        if not (incoming or outgoing or self._solver.records_a_group):
            return Commit(started=False)
        _expect_idle_rpm()
        # Reading the marks back would cost dnf5 a second start.
        new = [package for package in incoming if key(package) not in self._snapshot().by_key]
        self._just_automatic = {key(package): package in dependencies for package in new}
        automatic = [package for package in new if package in dependencies]
        labels = (list(map(label, kind)) for kind in (incoming, new, automatic))
        promise = Promise(self._scripts._replace(answers=()), *labels)
        self._listing.forget()
        self._journal = journal = Journal(incoming + outgoing)
        try:
            with unfinished.promising("rpm", promise), system.environment(self._scripts.variables):
                self._backend.commit(journal)
        except Locked:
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
        return private_database.write(folder, self._solver.moves, self._catalogue)

    def salvage(self, new, unwanted, spared=()):
        # type: (List[str], List[str], Sequence[str]) -> List[str]
        """rpm goes on after a failed %pre, and installs packages whose dependency never came.

        It leaves no package unconfigured, so nothing needs to be `spared` from that.
        """
        arrived = [key(package) for package in self._solver.moves.incoming]
        to_remove = set(unwanted)
        while True:
            self._listing.forget()
            self.installed()
            stranded = [p for p in self._present(arrived) if not has_dependencies(p)]
            to_remove = to_remove.union(map(key, stranded)).intersection(new)
            present = self._present(sorted(to_remove))
            # Those that needed these are found, and removed, in the next round.
            if not present or not recovery.take_back(present):
                return sorted(set(map(key, stranded)).union(self._snapshot().duplicates))

    def mark(self, wanted, hold, release):
        # type: (List[str], List[str], List[str]) -> None
        self.installed()
        if hold or release:
            # A range already holds the package, and is not ours to replace.
            locks = self._backend.version_locks([p.name for p in self._present(hold)])
            held = [p for p in self._present(hold) if locks.get(p.name) != "range"]
            names = {split_arch(name, None)[0] for name in release}.union(p.name for p in held)
            if names:
                self._backend.set_holds(names, held)
        if wanted:
            self._backend.set_reason(self._present(wanted), True)

    def version_locks(self, packages):
        # type: (List[str]) -> Dict[str, List[str]]
        names = {package: split_arch(package, None)[0] for package in packages}
        entries = self._backend.lock_entries(list(names.values()))
        return {package: entries[name] for package, name in names.items()}

    def set_version_locks(self, locks):
        # type: (Dict[str, List[str]]) -> None
        by_name = {split_arch(name, None)[0]: entries for name, entries in locks.items()}
        entries = [entry for name in sorted(by_name) for entry in by_name[name]]
        self._backend.set_lock_entries(set(by_name), entries)

    def mark_automatic(self, packages):
        # type: (List[str]) -> None
        self.installed()
        self._backend.set_reason(self._present(packages), False)

    def prepare_scripts(self, scripts, folders):
        # type: (Scripts, Folders) -> None
        """rpm's scripts ask no questions, and by convention start no services."""
        self._scripts = scripts

    def layout(self):
        # type: () -> Layout
        folders = self._backend.sources_folders()
        present = list(filter(os.path.isdir, folders)) or folders[:1]
        return Layout(present[0], "", "/etc/pki/rpm-gpg", others=present[1:])

    def download(self, url, verified, folder):
        # type: (str, bool, str) -> str
        if verified or not url.startswith("https:"):
            return self._backend.fetch(url, folder)
        from pkgbatch.workers.rpm import https

        return https.download(url, folder, self._backend.setting)

    def identify(self, path):
        # type: (str) -> str
        return contents.identify(path)

    def has_build(self, package, build):
        # type: (str, str) -> bool
        return contents.is_installed(package, build)

    def read_sources(self):
        # type: () -> None
        sources.require_readable(self._backend)

    def prove(self, name, trial, key, pinned, folder, scratch):
        # type: (str, Layout, str, bool, str, str) -> str
        return sources.prove(self._backend, name, trial, key, folder)

    def expand(self, text):
        # type: (str) -> str
        return self._backend.expand(text)

    def imported_keys(self, fingerprints):
        # type: (List[str]) -> List[str]
        return sources.imported_keys(fingerprints)

    def replace_key(self, fingerprint, text, folder):
        # type: (str, str, str) -> None
        sources.replace_key(fingerprint, text, folder)

    def clean(self, command):
        # type: (str) -> None
        self.lock()
        self._backend.close()  # dnf 4 and yum lock for themselves, and dnf5 keeps ours
        system.output_of([command, "clean", "all"])

    def close(self):
        # type: () -> None
        self._backend.close()

    def _present(self, names):
        # type: (List[str]) -> List[Rpm]
        return [package for name in names for package in self._snapshot().by_key.get(name, ())]

    def _snapshot(self):
        # type: () -> Database
        if self._database is None:
            self._database = Database(self._listing.read(), self._backend)
        return self._database


def _unreadable(patterns):
    # type: (List[str]) -> List[str]
    return system.unreadable(path for pattern in patterns for path in sorted(glob.glob(pattern)))


def _expect_idle_rpm():
    # type: () -> None
    for folder in USUAL_FOLDERS:
        locks.expect_free(os.path.join(folder, ".rpm.lock"))
