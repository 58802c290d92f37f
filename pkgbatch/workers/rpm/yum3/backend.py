"""This module implements `Backend` on a `yum.YumBase`, under Python 2.7."""

import os
import sys

import rpm
import urlgrabber.grabber
import yum
import yum.constants
import yum.Errors
import yum.packages
import yum.parser
import yum.rpmtrans
import yum.yumRepo

from pkgbatch.protocol.records import Fault
from pkgbatch.workers.replies import NoSolution, WorkerError, download_fault
from pkgbatch.workers.rpm.backend import Backend, Keyrings, Moves, UnreadableRepository
from pkgbatch.workers.rpm.database.version_locks import VersionLockList
from pkgbatch.workers.rpm.nevra import key, label
from pkgbatch.workers.rpm.worker import RpmWorker
from pkgbatch.workers.rpm.yum3.callbacks import NoEvents, TransactionCallbacks
from pkgbatch.workers.rpm.yum3.catalogue import Yum3Catalogue, recorded_groups, wrap
from pkgbatch.workers.rpm.yum3.configuration import load_repositories
from pkgbatch.workers.runtime import file_locks, system
from pkgbatch.workers.versions import VersionOrder

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Mapping, Optional, Sequence, Set, Tuple

    from pkgbatch.protocol.records import Scope
    from pkgbatch.workers.rpm.backend import SolverJob, SolverRequest
    from pkgbatch.workers.rpm.installing.transcript import CommitJournal
    from pkgbatch.workers.rpm.nevra import Rpm

_GROUP_METHODS = {
    "install group": ("selectGroup", "selectEnvironment"),
    "remove group": ("groupRemove", "environmentRemove"),
}
_LOCK_ENTRY = "{epoch}:{name}-{build}.*"


class Yum3(Backend):
    versions = VersionOrder(lambda a, b: rpm.labelCompare(("0", a, "0"), ("0", b, "0")))
    description = "yum " + str(yum.__version__)
    why_no_recommends = "yum 3 has no weak dependencies, so it cannot do recommends: true"

    def __init__(self):
        # type: () -> None
        self._base = base = yum.YumBase()
        base.preconf.debuglevel = 0
        base.conf.assumeyes = True
        base.conf.skip_broken = False
        base.conf.clean_requirements_on_remove = False
        base.args = ["pkgbatch", "install"]
        self.cache_folder = str(base.conf.cachedir)  # A dry run later uses a copy.
        self._keyrings = Keyrings(str(base.conf._repos_persistdir), "%s/gpgdir*", "keyrings")
        self._has_marked_groups = False
        self._plugin = sys.modules.get("versionlock")  # type: Any
        path = self._plugin.fileurl if self._plugin else None
        self.version_locks = VersionLockList(
            path and path.replace("file://", ""), "yum-plugin-versionlock", _LOCK_ENTRY
        )  # type: VersionLockList

    @property
    def keyrings(self):
        # type: () -> Keyrings
        return self._keyrings

    def automatic(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        return [p for p in packages if self._record(p).get("reason") == "dep"]

    def set_reason(self, packages, wanted):
        # type: (List[Rpm], bool) -> None
        for package in packages:
            self._record(package).reason = "user" if wanted else "dep"

    def groups(self):
        # type: () -> List[str]
        return recorded_groups(self._base)

    def set_groups(self, recorded, packages):
        # type: (Mapping[str, bool], List[Rpm]) -> None
        self._unmark_groups()
        records, comps = self._base.igroups, self._base.comps
        for name in sorted(recorded, key=lambda name: name[0] != "^"):
            own = name.lstrip("^")
            if not recorded[name]:
                (records.del_group if own == name else records.del_environment)(own)
            elif own != name:
                for environment in comps.return_environments(own):
                    records.add_environment(own, environment.allgroups)
            else:
                self._record_group(own, packages)
        records.save()

    def _record_group(self, name, packages):
        # type: (str, List[Rpm]) -> None
        records = self._base.igroups
        owners = [e for e in records.environments.values() if name in e.grp_names]
        for group in self._base.comps.return_groups(name):
            records.add_group(name, group.packages, *owners[:1])
            # yum does not count a conditional package as the group's own.
            members = set(group.packages).difference(group.conditional_packages)
            for package in (p for p in packages if p.name in members):
                self._record(package).group_member = name

    def _unmark_groups(self):
        # type: () -> None
        """Forgets the last solution's groups, which yum would not select again, and yet record."""
        del self._base.igroups
        for group in self._base.comps.groups if self._has_marked_groups else ():
            group.selected = False

    def labels_in_solver(self, scratch):
        # type: (str) -> Set[str]
        return set(map(label, wrap(self._base.rpmdb)))

    def read_sources(self):
        # type: () -> None
        self._base.repos.listEnabled()

    def setting(self, name):
        # type: (str) -> Any
        return getattr(self._base.conf, name)

    def expand(self, text):
        # type: (str) -> str
        return str(yum.parser.varReplace(text, self._base.conf.yumvar))

    def settings_files(self):
        # type: () -> List[str]
        return [self._base.conf.config_file_path, "/etc/yum/vars/*", "/etc/yum/pluginconf.d/*.list"]

    def fetch(self, url, folder, tls):
        # type: (str, str, Dict[str, Any]) -> str
        # As in `yum install URL`, a repository with no settings of its own has the host's.
        repo = yum.yumRepo.YumRepository("pkgbatch")
        repo.populate(self._base.conf.cfg, None, self._base.conf)
        for name, value in tls.items():
            setattr(repo, name, value)
        path = os.path.join(folder, "download")
        try:
            urlgrabber.urlgrab(url, path, copy_local=True, **repo._default_grabopts())
        except urlgrabber.grabber.URLGrabError as error:
            raise WorkerError("cannot download %s: %s" % (url, error), "download")
        return path

    def locations(self, package):
        # type: (Rpm) -> List[str]
        handle = package.handle
        mirrors = [handle.basepath] if handle.basepath else handle.repo.urls
        return ["%s/%s" % (mirror.rstrip("/"), handle.relativepath) for mirror in mirrors]

    def _record(self, package):
        # type: (Rpm) -> Any
        installed = wrap(self._base.rpmdb.searchNevra(name=package.name))
        return next(p for p in installed if label(p) == label(package)).handle.yumdb_info

    def lock(self):
        # type: () -> None
        try:
            self._base.doLock()
        except yum.Errors.LockError as error:
            raise file_locks.held_by("yum's lock", error.pid)

    def load(self, scope, scratch, files, unlocked, filelists, profiles=()):
        # type: (Scope, str, Dict[str, str], Set[str], bool, Sequence[str]) -> Tuple[Yum3Catalogue, List[UnreadableRepository]]
        self._scratch = scratch
        base = self._base
        if scope.options.allow_excluded:
            base.conf.disable_excludes = ["all"]
        if scope.recommends is False:  # Only yum's last builds follow weak dependencies.
            base.conf.requires_policy = "strong"
        if scope.sources:
            others = list(filter(os.path.isdir, base.conf.reposdir))[1:]
            base.conf.reposdir = [scope.sources.sources] + others
        if scope.dry_run:
            base.conf.cache = 0
            keyrings = os.path.join(scratch, self.keyrings.copy)
            base.conf._repos_persistdir = system.private_copy(self.keyrings.folder, keyrings)
            copy = system.private_copy(base.conf.cachedir, os.path.join(scratch, "cache"))
            base.conf.cachedir = copy
            # The downloader keeps its record of the mirrors' speeds in the cache too.
            urlgrabber.grabber.default_grabber.opts.timedhosts = os.path.join(copy, "timedhosts")
            base.repos.setCacheDir(copy)
            base.repos.setCache(0)
        else:
            self.lock()  # yum's one lock covers its metadata too.
        if unlocked:
            self._plugin.fileurl = os.path.join(scratch, "versionlock.list")
            self.version_locks.copy_without(unlocked, self._plugin.fileurl)
        if scope.from_repo in base.repos.repos:
            base.repos.enableRepo(scope.from_repo)
        failed = load_repositories(base, scope)
        return Yum3Catalogue(base, files), failed

    def resolve(self, job, may_erase):
        # type: (SolverJob, bool) -> Moves
        """Ignores what the job keeps, which yum cannot be told. The engine checks the result."""
        base = self._base
        del base.tsInfo
        self._unmark_groups()
        try:
            for request in sorted(job.requests, key=lambda r: not r.verb.startswith("remove")):
                self._ask(request)
            code, messages = base.buildTransaction()
        except yum.Errors.YumBaseError as error:
            code, messages = 1, [error]
        if code == 1:
            raise NoSolution(" ".join(" ".join(map(str, messages)).split()))
        members = base.tsInfo.getMembers()
        incoming = [m for m in members if m.output_state in yum.constants.TS_INSTALL_STATES]
        outgoing = [m for m in members if m.output_state in yum.constants.TS_REMOVE_STATES]
        erased = [member for member in outgoing if member.output_state == yum.constants.TS_ERASE]
        if not may_erase and any(member.isDep for member in erased):
            raise NoSolution("it would remove other packages")
        return Moves(
            wrap(member.po for member in incoming),
            wrap(member.po for member in outgoing),
            wrap(member.po for member in incoming if member.reason != "user"),
        )

    def _ask(self, request):
        # type: (SolverRequest) -> None
        """Marks one request, with yum's own reading of the argument wherever that is right."""
        base = self._base
        there = {label(package) for package in request.packages if package.installed}
        handles = [package.handle for package in request.packages if label(package) not in there]
        by_spec = request.spec and not request.repo
        if request.verb.endswith(" group"):
            self._has_marked_groups = True
            is_environment = request.spec.startswith("^")
            getattr(base, _GROUP_METHODS[request.verb][is_environment])(request.spec.lstrip("^"))
        elif request.verb == "upgrade host":
            if request.spec == "security":
                # yum's own filter would hide packages from other states.
                raise NoSolution("yum upgrades for an advisory only by name")
            base.update()
        elif request.verb == "remove":
            for package in request.packages:
                base.remove(po=package.handle)
        elif request.verb == "upgrade" and by_spec and " " not in request.spec:
            base.update(pattern=request.spec)
        # `yum install` passes over an older version, and cannot be limited to one repository.
        elif by_spec and not self._has_relatives(handles):
            base.install(pattern=request.spec)
        elif handles:
            self._install(base.bestPackagesFromList(handles, single_name=True)[0])

    def _has_relatives(self, packages):
        # type: (List[Any]) -> bool
        return any(self._base.rpmdb.contains(name=package.name) for package in packages)

    def _install(self, package):
        # type: (Any) -> None
        """Marks one exact build as an install, a reinstall or a downgrade."""
        base = self._base
        installed = base.rpmdb.searchNevra(name=package.name, arch=package.arch)
        newer = [other for other in installed if other.verGT(package)]
        if base.rpmdb.contains(po=package):  # It is another build of the installed version.
            base.reinstall(po=package)
            return
        if newer:
            base.tsInfo.probFilterFlags.append(rpm.RPMPROB_FILTER_OLDPACKAGE)
        if newer and not base.allowedMultipleInstalls(package):
            base.tsInfo.addDowngrade(package, newer[0])
        else:
            for member in base.install(po=package):
                member.reason = "user"
                # As an upgrade, it would replace the package of another architecture.
                if member.po == package and not (member.updates or member.obsoletes):
                    member.ts_state = "i"

    def cache_path(self, package):
        # type: (Rpm) -> Optional[str]
        """Returns None, which turns prefetching off: yum's downloader shares state on disk."""
        return None

    def path(self, package):
        # type: (Rpm) -> str
        return str(package.handle.localPkg())

    def checksum(self, package):
        # type: (Rpm) -> str
        if isinstance(package.handle, yum.packages.YumLocalPackage):
            return ""
        kind, digest = package.handle.returnIdSum()
        return "%s:%s" % ("sha1" if kind == "sha" else kind, digest)

    def rank(self, package):
        # type: (Rpm) -> Tuple[int, int]
        """Gives no priority, since the priorities plugin has already hidden the losing packages."""
        return 0, package.handle.repo.cost

    def size(self, package):
        # type: (Rpm) -> int
        return int(package.handle.size)

    def installed_size(self, package):
        # type: (Rpm) -> int
        handle = package.handle
        # A package that a dry run only pretends to have installed has no size.
        return int((handle.size if package.installed else handle.installedsize) or 0)

    def metadata_dates(self):
        # type: () -> List[float]
        cookies = (repo.metadata_cookie for repo in self._base.repos.listEnabled())
        return list(map(os.path.getmtime, filter(os.path.exists, cookies)))

    def download(self, packages):
        # type: (List[Rpm]) -> List[Fault]
        causes = {}  # type: Dict[str, str]

        def remember(failure):
            # type: (Any) -> None
            """Keeps the mirror's own answer, since yum only says that it has none left to try."""
            causes[os.path.basename(failure.url)] = str(failure.exception)
            raise failure.exception

        self._base.repos.setFailureCallback((remember, (), {}))
        problems = self._base.downloadPkgs([package.handle for package in packages])
        faults = []
        for package in (package for package in packages if package.handle in problems):
            file = os.path.basename(package.handle.relativepath)
            cause = causes.get(file) or problems[package.handle][0]
            faults.append(download_fault([key(package)], "cannot download %s: %s" % (file, cause)))
        return faults

    def check_signatures(self, packages):
        # type: (List[Rpm]) -> List[Fault]
        return list(filter(None, map(self._check_signature, packages)))

    def _check_signature(self, package):
        # type: (Rpm) -> Optional[Fault]
        result, message = self._base.sigCheckPkg(package.handle)
        try:
            if result == 1:  # The repository's configured key may not be imported yet.
                self._base.getKeyForPackage(package.handle, lambda *_: True)
                result, message = self._base.sigCheckPkg(package.handle)
        except yum.Errors.YumBaseError as error:
            message = error
        return Fault("untrusted", [key(package)], str(message)) if result else None

    def commit(self, journal):
        # type: (CommitJournal) -> None
        journal.intercept(yum.rpmtrans.RPMTransaction, self._scratch)
        self._base._doTestTransaction(NoEvents())
        try:
            self._base._doTransaction(NoEvents(), display=TransactionCallbacks(journal))
        finally:
            self._base.closeRpmDB()

    def close(self):
        # type: () -> None
        self._base.close()
        self._base.doUnlock()


def create():
    # type: () -> RpmWorker
    return RpmWorker(Yum3())
