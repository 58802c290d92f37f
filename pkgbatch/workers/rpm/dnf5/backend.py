"""This module implements `Backend` on libdnf5."""

import os
from contextlib import closing
from typing import Any, Dict, List, Mapping, Optional, Sequence, Set, Tuple

import libdnf5

from pkgbatch.filesystem.files import PUBLIC_FOLDER, make_folder
from pkgbatch.protocol.records import Fault, Scope
from pkgbatch.workers.replies import NoSolution, WorkerError, download_fault
from pkgbatch.workers.rpm.backend import (
    Backend,
    Moves,
    SigningRule,
    SolverJob,
    SolverRequest,
    UnreadableRepository,
)
from pkgbatch.workers.rpm.dnf5 import (
    catalogue,
    configuration,
    group_records,
    reasons,
    version_locks,
)
from pkgbatch.workers.rpm.dnf5.callbacks import DownloadCallbacks, TransactionCallbacks
from pkgbatch.workers.rpm.dnf5.catalogue import Dnf5Catalogue, wrap
from pkgbatch.workers.rpm.dnf5.logs import MaskedLog
from pkgbatch.workers.rpm.dnf5.module_streams import Dnf5ModuleStreams
from pkgbatch.workers.rpm.dnf5.script_output import ScriptOutput
from pkgbatch.workers.rpm.installing.transcript import CommitJournal
from pkgbatch.workers.rpm.nevra import Rpm, key, label
from pkgbatch.workers.rpm.worker import RpmWorker
from pkgbatch.workers.runtime import file_locks
from pkgbatch.workers.versions import VersionOrder

_TRANSACTION_LOCK = "/run/dnf/rpmtransaction.lock"
_WANTED = libdnf5.transaction.TransactionItemReason_USER
_AUTOMATIC = (
    libdnf5.transaction.TransactionItemReason_DEPENDENCY,
    libdnf5.transaction.TransactionItemReason_WEAK_DEPENDENCY,
    libdnf5.transaction.TransactionItemReason_CLEAN,
)


class Dnf5(Backend):
    """Reads settings and marks through a base without plugins, and makes another in `load`."""

    versions = VersionOrder(libdnf5.rpm.rpmvercmp)
    lists_newcomers = False
    override_folders = ("/usr/share/dnf5/repos.override.d", "/etc/dnf/repos.override.d")

    def __init__(self) -> None:
        self._quiet = configuration.quiet_base()
        self._config = self._quiet.get_config()
        self.version_locks = version_locks.Dnf5VersionLocks(self._quiet)
        self.cache_folder = str(self._config.get_cachedir_option().get_value())
        self._state_folder = str(self._config.get_system_state_dir_option().get_value())
        self.modules: Dnf5ModuleStreams = Dnf5ModuleStreams(self._state_folder)
        self._logs: List[MaskedLog] = []
        version = libdnf5.conf.get_library_version()
        self.description = f"dnf5 {version.major}.{version.minor}"

    def automatic(self, packages: List[Rpm]) -> List[Rpm]:
        base = configuration.quiet_base()  # A base never sees later changes, so this is new.
        return [
            p._replace(handle=None)
            for p in _installed(base, packages)
            if p.handle.get_reason() in _AUTOMATIC
        ]

    def set_reason(self, packages: List[Rpm], wanted: bool) -> None:
        packages = reasons.amend(self._state_folder, packages, wanted)
        if not packages:
            return
        base = configuration.quiet_base()
        goal = libdnf5.base.Goal(base)
        for package in _installed(base, packages):
            goal.add_rpm_reason_change(label(package), _WANTED if wanted else _AUTOMATIC[0])
        _mark(goal.resolve())

    def groups(self) -> List[str]:
        return group_records.read(configuration.quiet_base())

    def set_groups(self, recorded: Mapping[str, bool], packages: List[Rpm]) -> None:
        offered = Dnf5Catalogue(self._base)
        new = (name for name, is_recorded in recorded.items() if is_recorded)
        members = {m for name in new for group in offered.groups(name) for m in group.members}
        transaction = group_records.goal_for(self._base, recorded).resolve()
        _require_solved(transaction)
        _mark(transaction)
        reasons.drop(self._state_folder, [p for p in packages if p.name in members])

    def labels_in_solver(self, scratch: str) -> Set[str]:
        base = configuration.quiet_base()
        base.get_repo_sack().load_repos(libdnf5.repo.Repo.Type_SYSTEM)
        return set(map(label, wrap(libdnf5.rpm.PackageQuery(base))))

    def read_sources(self) -> None:
        self._quiet.get_repo_sack().create_repos_from_system_configuration()

    def setting(self, name: str) -> Any:
        option = getattr(self._config, f"get_{name}_option")()
        return None if option.empty() else option.get_value()

    def expand(self, text: str) -> str:
        return str(self._quiet.get_vars().substitute(text))

    def settings_files(self) -> List[str]:
        folders = ["/etc/dnf/libdnf5.conf.d", *self.override_folders]
        folders += self._config.get_varsdir_option().get_value()
        main = self._config.get_config_file_path_option().get_value()
        return [main, "/etc/dnf/versionlock.toml", *(f"{folder}/*" for folder in folders)]

    def fetch(self, url: str, folder: str, tls: Dict[str, Any]) -> str:
        path = os.path.join(folder, "download")
        base = configuration.quiet_base()
        for name, value in tls.items():
            getattr(base.get_config(), f"get_{name}_option")().set(value)
        downloads = DownloadCallbacks()
        base.set_download_callbacks(libdnf5.repo.DownloadCallbacksUniquePtr(downloads))
        downloader = libdnf5.repo.FileDownloader(base)
        downloader.set_resume(False)
        downloader.add(url, path)
        try:
            downloader.download()
        except Exception as error:  # Its type differs by release. Only a callback hears the cause.
            cause = next(iter(downloads.failures.values()), error)
            raise WorkerError(f"cannot download {url}: {cause}", "download") from None
        return path

    def locations(self, package: Rpm) -> List[str]:
        return list(package.handle.get_remote_locations())

    def lock(self) -> None:
        persistent = self._config.get_persistdir_option().get_value()
        make_folder(persistent, PUBLIC_FOLDER)
        file_locks.take(os.path.join(persistent, "system-repo.lock"), 0o664)
        file_locks.require_free(_TRANSACTION_LOCK)

    def load(
        self,
        scope: Scope,
        scratch: str,
        files: Dict[str, str],
        unlocked: Set[str],
        filelists: bool,
        profiles: Sequence[str] = (),
    ) -> Tuple[Dnf5Catalogue, List[UnreadableRepository]]:
        def attempt(scope: Scope) -> List[UnreadableRepository]:
            self._base = base = configuration.configured_base()
            self._downloads = DownloadCallbacks()
            base.set_download_callbacks(libdnf5.repo.DownloadCallbacksUniquePtr(self._downloads))
            if not scope.dry_run:
                self._logs.append(MaskedLog(base, scratch))
            self.modules.assume(base, scope.modules, scratch)
            configuration.prepare(base, scope, scratch, filelists)
            return configuration.load_repositories(base, scope, self._downloads)

        self._scratch = scratch
        failed = attempt(scope)
        if failed and scope.refresh != "never":
            # dnf5 drops a repository that it cannot refresh, and a base loads only once.
            missing = {failure.repo for failure in attempt(scope._replace(max_age=None))}
            failed = [failure._replace(usable=failure.repo not in missing) for failure in failed]
        base = self._base
        if files:
            base.get_repo_sack().add_cmdline_packages(list(files.values()))
        version_locks.lift(base, unlocked)
        self._flush_logs()
        return Dnf5Catalogue(base), failed

    def resolve(self, job: SolverJob, may_erase: bool) -> Moves:
        goal = libdnf5.base.Goal(self._base)
        goal.set_allow_erasing(may_erase)
        for request in job.requests:
            self._ask(goal, request)
        for package in job.keep_installed:
            goal.add_rpm_install(package.handle)
        for package in job.keep_out:
            goal.add_rpm_remove(package.handle)
        self._transaction = transaction = goal.resolve()
        _require_solved(transaction)
        items = list(transaction.get_transaction_packages())
        actions = libdnf5.transaction
        incoming = [i for i in items if actions.transaction_item_action_is_inbound(i.get_action())]
        outgoing = [i for i in items if actions.transaction_item_action_is_outbound(i.get_action())]
        dependencies = [item for item in incoming if item.get_reason() in _AUTOMATIC]
        kinds = (incoming, outgoing, dependencies)
        return Moves(*(wrap(item.get_package() for item in kind) for kind in kinds))

    def set_best(self, best: bool) -> bool:
        option = self._base.get_config().get_best_option()
        earlier = bool(option.get_value())
        option.set(best)
        return earlier

    def _ask(self, goal: Any, request: SolverRequest) -> None:
        """Adds one request to the goal."""
        verb, _, subject = request.verb.partition(" ")
        settings = libdnf5.base.GoalJobSettings()
        if subject == "host":
            if request.spec == "security":
                settings.set_advisory_filter(catalogue.security_advisories(self._base))
            goal.add_rpm_upgrade(settings)
        elif subject == "group":
            group_records.ask(goal, verb, request.spec, settings)
        elif verb == "reinstall":
            goal.add_rpm_reinstall(request.packages[0].handle)
        elif request.spec:
            settings.set_to_repo_ids([request.repo] if request.repo else [])
            getattr(goal, f"add_rpm_{verb}")(request.spec, settings)
        else:
            getattr(goal, f"add_rpm_{verb}")(catalogue.package_set(self._base, request.packages))

    def cache_path(self, package: Rpm) -> Optional[str]:
        local = package.repo == "@commandline" or package.handle.get_repo().is_local()
        return None if local else str(package.handle.get_package_path())

    def path(self, package: Rpm) -> str:
        return str(package.handle.get_package_path())

    def checksum(self, package: Rpm) -> str:
        if package.repo == "@commandline":
            return ""
        checksum = package.handle.get_checksum()
        return f"{checksum.get_type_str()}:{checksum.get_checksum()}"

    def rank(self, package: Rpm) -> Tuple[int, int]:
        repo = package.handle.get_repo()
        return repo.get_priority(), repo.get_cost()

    def size(self, package: Rpm) -> int:
        return int(package.handle.get_download_size())

    def installed_size(self, package: Rpm) -> int:
        return int(package.handle.get_install_size())

    def metadata_dates(self) -> List[float]:
        repos = (r for r in configuration.configured_repositories(self._base) if r.is_enabled())
        return [float(repo.get_timestamp()) for repo in repos if repo.get_metadata_path("primary")]

    def download(self, packages: List[Rpm]) -> List[Fault]:
        """Only downloads, since libdnf5 checks the signatures when the transaction runs."""
        remote = [package for package in packages if package.repo != "@commandline"]
        self._fetch(remote)
        causes = {key(p): self._downloads.failures.get(p.handle.get_full_nevra()) for p in remote}
        return [
            download_fault(
                [key(p)], f"cannot download {label(p)}: {causes.get(key(p)) or 'it is missing'}"
            )
            for p in packages
            if causes.get(key(p)) or not os.path.exists(p.handle.get_package_path())
        ]

    def signing_rules(self) -> Dict[str, SigningRule]:
        repos = configuration.configured_repositories(self._base)
        configs = {repo.get_id(): repo.get_config() for repo in repos}
        return {
            name: SigningRule(_checks_packages(own), list(own.get_gpgkey_option().get_value()))
            for name, own in configs.items()
        }

    def _fetch(self, packages: List[Rpm], *directory: str) -> None:
        if packages:
            self._downloads.phase = "download"
            downloader = libdnf5.repo.PackageDownloader(self._base)
            downloader.set_fail_fast(False)
            if directory:  # Otherwise the commit under way would tidy these away with its own.
                downloader.force_keep_packages(True)
            for package in packages:
                downloader.add(package.handle, *directory)
            downloader.download()

    def download_ahead(self, packages: List[Rpm], directory: str) -> None:
        self._fetch(packages, directory)

    def commit(self, journal: CommitJournal) -> None:
        file_locks.require_free(_TRANSACTION_LOCK)
        log = self._logs[-1]
        with closing(ScriptOutput(self._scratch)) as output:
            callbacks = TransactionCallbacks(self._transaction, journal, output, log)
            self._transaction.set_callbacks(libdnf5.rpm.TransactionCallbacksUniquePtr(callbacks))
            self._transaction.set_description("pkgbatch install")
            problem = _run(self._transaction)
        log.flush()
        for warning in log.warnings:
            journal.note_files(warning)
            journal.output("", f"warning: {warning.decode(errors='replace')}\n")
        if problem:
            unsigned = self._transaction.get_gpg_signature_problems()
            journal.refusal(problem, "untrusted" if unsigned else "failed")

    def close(self) -> None:
        """Only flushes the logs. The locks are released when the process ends."""
        self._flush_logs()

    def _flush_logs(self) -> None:
        for log in self._logs:
            log.flush()


def _checks_packages(config: Any) -> bool:
    """Newer releases have a new name for the option."""
    option = getattr(config, "get_pkg_gpgcheck_option", None) or config.get_gpgcheck_option
    return bool(option().get_value())


def _installed(base: Any, packages: List[Rpm]) -> List[Rpm]:
    base.get_repo_sack().load_repos(libdnf5.repo.Repo.Type_SYSTEM)
    query = libdnf5.rpm.PackageQuery(base)
    query.filter_name([package.name for package in packages])
    labels = set(map(label, packages))
    return [package for package in wrap(query) if label(package) in labels]


def _mark(transaction: Any) -> None:
    """Runs a transaction that changes dnf5's records, and moves no package."""
    transaction.set_description("pkgbatch mark")
    problem = _run(transaction)
    if problem:
        raise WorkerError(problem)


def _require_solved(transaction: Any) -> None:
    """The transaction is filled in even when it is refused."""
    if transaction.get_problems() != libdnf5.base.GoalProblem_NO_PROBLEM:
        raise NoSolution(" ".join(" ".join(transaction.get_resolve_logs_as_strings()).split()))


def _run(transaction: Any) -> str:
    """Runs a transaction, and returns what went wrong, or an empty string."""
    result = transaction.run()
    if result == transaction.TransactionRunResult_SUCCESS:
        return ""
    details = [*transaction.get_gpg_signature_problems(), *transaction.get_transaction_problems()]
    return "\n".join([transaction.transaction_result_to_string(result), *details])


def create() -> RpmWorker:
    return RpmWorker(Dnf5())
