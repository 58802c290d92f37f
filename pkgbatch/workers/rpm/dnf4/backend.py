"""This module implements `Backend` on a `dnf.Base`, which survives only one transaction."""

import os
import shutil
from contextlib import ExitStack, suppress
from typing import Any, Dict, List, Mapping, Optional, Sequence, Set, Tuple

import dnf
import dnf.exceptions
import dnf.goal
import dnf.lock
import dnf.repo
import dnf.selector
import dnf.transaction
import dnf.yum.rpmtrans
import hawkey
import libdnf.conf
import rpm

from pkgbatch.protocol.records import Fault, Scope
from pkgbatch.workers.replies import NoSolution, WorkerError, download_fault
from pkgbatch.workers.rpm.backend import (
    Backend,
    Moves,
    SigningRule,
    SolverJob,
    UnreadableRepository,
)
from pkgbatch.workers.rpm.database.version_locks import VersionLockList
from pkgbatch.workers.rpm.dnf4 import configuration, group_records, logs, reasons, signatures
from pkgbatch.workers.rpm.dnf4.callbacks import DownloadCallbacks, TransactionCallbacks
from pkgbatch.workers.rpm.dnf4.catalogue import Dnf4Catalogue, wrap
from pkgbatch.workers.rpm.dnf4.module_streams import Dnf4ModuleStreams
from pkgbatch.workers.rpm.installing.transcript import CommitJournal
from pkgbatch.workers.rpm.nevra import Rpm, key, label
from pkgbatch.workers.rpm.worker import RpmWorker
from pkgbatch.workers.versions import VersionOrder

_PLAIN_VERBS = ("install", "reinstall", "upgrade", "remove", "upgrade host")


class Dnf4(Backend):
    description = f"dnf {dnf.VERSION}"
    versions = VersionOrder(lambda a, b: rpm.labelCompare(("0", a, "0"), ("0", b, "0")))

    def __init__(self) -> None:
        self._base = configuration.configured_base()
        self.version_locks: VersionLockList = configuration.lock_list(self._base.conf)
        self.modules: Dnf4ModuleStreams = Dnf4ModuleStreams(self._base)
        self._locks = ExitStack()
        self._prepared = False
        self.cache_folder = str(self._base.conf.cachedir)  # A dry run later uses a copy.

    def automatic(self, packages: List[Rpm]) -> List[Rpm]:
        return reasons.automatic(self._base.conf.persistdir, packages)

    def set_reason(self, packages: List[Rpm], wanted: bool) -> None:
        """Amends the history, and adds an entry only for packages that have none to amend."""
        base = self._base
        labels = set(map(label, reasons.amend(base.conf.persistdir, packages, wanted)))
        if not labels:
            return
        with configuration.naming_lock_holder():
            base.fill_sack(load_available_repos=False)
        for package in wrap(base.sack.query(hawkey.IGNORE_EXCLUDES)):
            if label(package) in labels:
                reason = reasons.WANTED if wanted else reasons.AUTOMATIC[0]
                base.history.set_reason(package.handle, reason)
        reasons.add_entry(base.history)

    def groups(self) -> List[str]:
        return group_records.read(self._base.conf.persistdir)

    def set_groups(self, recorded: Mapping[str, bool], packages: List[Rpm]) -> None:
        group_records.write(self._base, recorded, packages)

    def labels_in_solver(self, scratch: str) -> Set[str]:
        sack = hawkey.Sack(cachedir=scratch)
        sack.load_system_repo(build_cache=False)
        return set(map(label, wrap(hawkey.Query(sack))))

    def read_sources(self) -> None:
        self._base.read_all_repos()

    def setting(self, name: str) -> Any:
        return getattr(self._base.conf, name)

    def expand(self, text: str) -> str:
        return str(libdnf.conf.ConfigParser.substitute(text, self._base.conf.substitutions))

    def settings_files(self) -> List[str]:
        conf = self._base.conf
        plugins = [f"{folder}/versionlock.*" for folder in conf.pluginconfpath]
        return [conf.config_file_path, *plugins, *(f"{folder}/*" for folder in conf.varsdir)]

    def fetch(self, url: str, folder: str, tls: Dict[str, Any]) -> str:
        path = os.path.join(folder, "download")
        logs.stop_librepo()
        # dnf 4.5 uses TLS settings, even the host's, only for a repository's download.
        repo = dnf.repo.Repo("pkgbatch", self._base.conf)
        for name, value in {"baseurl": "file:///", **tls}.items():
            setattr(repo, name, value)
        try:
            with self._base.urlopen(url, repo, mode="w+b") as source, open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
        except OSError as error:
            raise WorkerError(f"cannot download {url}: {error}", "download") from None
        return path

    def locations(self, package: Rpm) -> List[str]:
        handle = package.handle
        repo = handle.repo
        mirrors = [handle.baseurl] if handle.baseurl else [*repo.baseurl, *repo._repo.getMirrors()]
        return [
            f"{folder.rstrip('/')}/{handle.location.lstrip('/')}{mark}{query}"
            for folder, mark, query in (mirror.partition("?") for mirror in mirrors)
        ]

    def lock(self) -> None:
        with configuration.naming_lock_holder():
            lock = dnf.lock.build_rpmdb_lock(self._base.conf.persistdir, True)
            lock.__enter__()
        self._locks.callback(_release, lock)

    def load(
        self,
        scope: Scope,
        scratch: str,
        files: Dict[str, str],
        unlocked: Set[str],
        filelists: bool,
        profiles: Sequence[str] = (),
    ) -> Tuple[Dnf4Catalogue, List[UnreadableRepository]]:
        base = self._base
        self._scratch = scratch
        if not self._prepared:  # A held lock brings us here again, and plugins load only once.
            if filelists and hasattr(base.conf, "optional_metadata_types"):
                base.conf.optional_metadata_types += ["filelists"]
            self._malformed = configuration.prepare(
                base, scope, scratch, self.version_locks, unlocked
            )
            self._prepared = True
        with configuration.naming_lock_holder():
            failed = self._malformed + configuration.load_repositories(base, scope)
            base.fill_sack()
        self.modules.assume(scope.modules, profiles)
        local = base.add_remote_rpms(list(files.values()))
        if scope.saved:
            configuration.apply_version_locks(base)
        return Dnf4Catalogue(base, dict(zip(files, local))), failed

    def resolve(self, job: SolverJob, may_erase: bool) -> Moves:
        base = self._base
        base.reset(goal=True)
        self.modules.apply_assumed()
        try:
            self._ask(job)
            base.resolve(allow_erasing=may_erase)
        except dnf.exceptions.Error as error:
            raise NoSolution(" ".join(str(error).split())) from None
        incoming = base.transaction.install_set
        dependencies = (
            item.pkg
            for item in base.transaction
            if item.action in dnf.transaction.FORWARD_ACTIONS and item.reason in reasons.AUTOMATIC
        )
        return Moves(wrap(incoming), wrap(base.transaction.remove_set), wrap(dependencies))

    def set_best(self, best: bool) -> bool:
        earlier, self._base.conf.best = self._base.conf.best, best
        return bool(earlier)

    def _ask(self, job: SolverJob) -> None:
        """Puts the job into the base's goal."""
        base, goal = self._base, self._base.goal
        for verb, spec, packages, repo in job.requests:
            if verb.endswith(" group"):
                self._ask_for_group(spec, install=verb.startswith("install"))
            elif verb.endswith(" module"):
                getattr(self.modules.native, verb.split()[0])([spec])
            elif verb == "upgrade host":
                self._upgrade_host(security=spec == "security")
            elif verb == "remove":
                for package in packages:
                    goal.erase(package.handle)
            elif spec:
                getattr(base, verb)(spec, reponame=repo)
            else:  # To the solver, installing what is installed is a reinstall.
                getattr(goal, verb.replace("reinstall", "install"))(select=self._selector(packages))
        for package in job.keep_installed:
            goal.install(select=self._selector([package]))
        for package in job.keep_out:
            goal.erase(package.handle)

    def _ask_for_group(self, spec: str, *, install: bool) -> None:
        base = self._base
        kind = "environment" if spec.startswith("^") else "group"
        if install:
            getattr(base, f"{kind}_install")(spec.lstrip("^"), list(base.conf.group_package_types))
        else:
            getattr(base, f"{kind}_remove")(spec.lstrip("^"))

    def _upgrade_host(self, *, security: bool) -> None:
        base = self._base
        if not security:
            base.upgrade_all()
        elif hasattr(base, "add_security_filters"):
            base.add_security_filters("gte", ["security"])
            try:
                base.upgrade_all()
            finally:
                base.reset_security_filters()
        else:
            raise NoSolution("this dnf upgrades for an advisory only by name")

    def _selector(self, packages: List[Rpm]) -> Any:
        selector = dnf.selector.Selector(self._base.sack)
        selector.set(pkg=[package.handle for package in packages])
        return selector

    def cache_path(self, package: Rpm) -> Optional[str]:
        return None if package.handle._is_local_pkg() else str(package.handle.localPkg())

    def path(self, package: Rpm) -> str:
        return str(package.handle.localPkg())

    def checksum(self, package: Rpm) -> str:
        if package.repo == hawkey.CMDLINE_REPO_NAME:
            return ""
        return "{}:{}".format(*package.handle.returnIdSum())

    def rank(self, package: Rpm) -> Tuple[int, int]:
        return package.handle.repo.priority, package.handle.repo.cost

    def size(self, package: Rpm) -> int:
        return int(package.handle.downloadsize)

    def installed_size(self, package: Rpm) -> int:
        return int(package.handle.installsize)

    def metadata_dates(self) -> List[float]:
        return [float(repo._repo.getTimestamp()) for repo in self._base.repos.iter_enabled()]

    def download(self, packages: List[Rpm]) -> List[Fault]:
        local = [package for package in packages if self.cache_path(package) is None]
        faults = [
            download_fault([key(p)], f"{p.handle.localPkg()} is missing or has the wrong checksum")
            for p in local
            if not (os.path.exists(p.handle.localPkg()) and p.handle.verifyLocalPkg())
        ]
        remote = {p.handle: p for p in packages if self.cache_path(p)}
        progress = DownloadCallbacks()
        try:
            with configuration.naming_lock_holder():
                self._base.download_packages(list(remote), progress)
        except dnf.exceptions.DownloadError as error:
            # Old releases stop at the first failure, and do not say whose it was.
            causes = progress.causes or {handle: why[0] for handle, why in error.errmap.items()}
            for handle, cause in causes.items():
                blamed = [key(remote[handle])] if handle else []
                faults.append(download_fault(blamed, f"cannot download {handle}: {cause}"))
        return faults

    def check_signatures(self, packages: List[Rpm]) -> List[Fault]:
        return signatures.check(self._base, packages)

    def signing_rules(self) -> Dict[str, SigningRule]:
        return {r.id: SigningRule(r.gpgcheck, list(r.gpgkey)) for r in self._base.repos.values()}

    def foresee(self, job: SolverJob) -> List[Rpm]:
        base = self._base
        # `resolve` and groups would touch the parent's history database, so both are avoided.
        goal = base._goal = dnf.goal.Goal(base.sack)
        self._ask(job._replace(requests=[r for r in job.requests if r.verb in _PLAIN_VERBS]))
        if not goal.run(allow_uninstall=True, ignore_weak_deps=not base.conf.install_weak_deps):
            raise NoSolution("the later states cannot all be met")
        return wrap(goal.list_installs() + goal.list_upgrades())

    def download_ahead(self, packages: List[Rpm], directory: str) -> None:
        base = self._base
        base.conf.cachedir = directory  # This gives the child a download lock of its own.
        for repo in base.repos.iter_enabled():
            repo.pkgdir = directory
        with suppress(dnf.exceptions.DownloadError):  # The file's own transaction will try again.
            base.download_packages([package.handle for package in packages])

    def commit(self, journal: CommitJournal) -> None:
        journal.intercept(dnf.yum.rpmtrans.RPMTransaction, self._scratch)
        with configuration.naming_lock_holder():
            self._base.do_transaction(TransactionCallbacks(journal))

    def close(self) -> None:
        with suppress(dnf.exceptions.Error):
            self._base.close()
        self._locks.close()


def _release(lock: Any) -> None:
    # `do_transaction` takes and releases the same lock, and another process may have it by now.
    with suppress(OSError), open(lock.target) as holder:
        if holder.read() == str(os.getpid()):
            lock.__exit__()


def create() -> RpmWorker:
    return RpmWorker(Dnf4())
