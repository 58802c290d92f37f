"""The yum 3 backend."""

from __future__ import absolute_import

import os
import sys

import rpm
import yum
import yum.constants
import yum.Errors
import yum.rpmtrans
import yum.transactioninfo

from .. import channel, locks, system
from ..records import Fault, Unsolvable, download_fault
from ..rpm.backend import Backend
from ..rpm.locklist import LockList
from ..rpm.manager import RpmManager
from ..rpm.package import key, label
from ..versions import Versions
from .catalogue import Catalogue, wrap

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Set, Tuple

    from ..records import Scope
    from ..rpm.backend import Job
    from ..rpm.journal import Journal
    from ..rpm.package import Rpm


class _Display(yum.rpmtrans.RPMBaseCallback):
    def __init__(self, journal):
        # type: (Journal) -> None
        yum.rpmtrans.RPMBaseCallback.__init__(self)
        self._journal = journal

    def event(self, package, action, done, size, item, items):
        # type: (Any, int, int, int, int, int) -> None
        self._journal.progress(getattr(package, "name", package), float(item) / (items or 1))

    def scriptout(self, package, text):
        # type: (Any, Any) -> None
        is_member = isinstance(package, yum.transactioninfo.TransactionMember)
        self._journal.output(str(package.po if is_member else package), text)

    def errorlog(self, message):
        # type: (Any) -> None
        self._journal.started = True
        self._journal.error(channel.text_of(message).split()[-1], message)

    def filelog(self, package, action):
        # type: (Any, int) -> None
        """yum writes its own log."""


class _NoEvents(object):
    def event(self, *_details):
        # type: (Any) -> None
        """The display hears all that matters."""


class Yum3(Backend):
    versions = Versions(lambda a, b: rpm.labelCompare(("0", a, "0"), ("0", b, "0")))
    why_no_recommends = "yum 3 has no weak dependencies, so it cannot do recommends: true"

    def __init__(self):
        # type: () -> None
        self._base = base = yum.YumBase()
        base.preconf.debuglevel = 0
        base.conf.assumeyes = True
        base.conf.skip_broken = False
        base.conf.clean_requirements_on_remove = False
        base.args = ["pkgbatch", "install"]
        self._plugin = sys.modules.get("versionlock")  # type: Any
        path = self._plugin.fileurl if self._plugin else None
        self._holds = LockList(path and path.replace("file://", ""), "yum-plugin-versionlock")

    def describe(self):
        # type: () -> str
        return "yum " + str(yum.__version__)

    def recommends(self):
        # type: () -> bool
        return False

    def installonly(self):
        # type: () -> List[str]
        return list(self._base.conf.installonlypkgs)

    def protected(self):
        # type: () -> List[str]
        return list(self._base.conf.protected_packages)

    def why_no_holds(self):
        # type: () -> str
        return self._holds.why_unusable

    def held(self, names):
        # type: (List[str]) -> Set[str]
        return self._holds.held(names)

    def set_holds(self, release, hold):
        # type: (Set[str], List[Rpm]) -> None
        parts = {(p.name,) + p.version.rpartition(":")[::2] for p in hold}
        self._holds.update(release, sorted("%s:%s-%s.*" % (e or 0, n, v) for n, e, v in parts))

    def automatic(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        self._base.closeRpmDB()
        return [p for p in packages if self._record(p).get("reason") == "dep"]

    def mark_wanted(self, packages):
        # type: (List[Rpm]) -> None
        for package in packages:
            self._record(package).reason = "user"

    def _record(self, package):
        # type: (Rpm) -> Any
        installed = wrap(self._base.rpmdb.searchNevra(name=package.name))
        return next(p for p in installed if label(p) == label(package)).handle.yumdb_info

    def lock(self):
        # type: () -> None
        try:
            self._base.doLock()
        except yum.Errors.LockError as error:
            raise locks.held_by("yum's lock", error.pid)

    def load(self, scope, files, unlocked, with_paths):
        # type: (Scope, Dict[str, str], Set[str], bool) -> Tuple[Catalogue, List[Fault]]
        base = self._base
        if scope.dry_run:
            base.conf.cache = 0
            copy = system.private_copy(base.conf.cachedir, os.path.join(scope.scratch, "cache"))
            base.conf.cachedir = copy
            base.repos.setCacheDir(copy)
            base.repos.setCache(0)
        else:
            self.lock()  # yum's one lock covers its metadata too
        if unlocked:
            self._plugin.fileurl = os.path.join(scope.scratch, "versionlock.list")
            self._holds.copy_without(unlocked, self._plugin.fileurl)
        if scope.from_repo in base.repos.repos:
            base.repos.enableRepo(scope.from_repo)
        faults = list(
            filter(None, (self._open(r, scope.max_age) for r in base.repos.listEnabled()))
        )
        return Catalogue(base, files), faults

    def _open(self, repo, max_age):
        # type: (Any, Optional[int]) -> Optional[Fault]
        try:
            if max_age is None:
                if not os.path.exists(os.path.join(repo.cachedir, "repomd.xml")):
                    raise yum.Errors.RepoError("its metadata is not in the cache")
                repo.metadata_expire = -1
            elif not 0 <= repo.metadata_expire <= max_age:
                repo.metadata_expire = max_age
            repo.metadata_expire_filter = "never"
            repo.repoXML  # noqa: B018 - reading it fetches the metadata
        except yum.Errors.RepoError as error:
            self._base.repos.disableRepo(repo.id)
            return download_fault([], "repository %s: %s" % (repo.id, channel.text_of(error)))
        return None

    def resolve(self, job, may_erase):
        # type: (Job, bool) -> Tuple[List[Rpm], List[Rpm]]
        """yum never erases a rival, and cannot be told to keep a package; the engine checks."""
        base = self._base
        del base.tsInfo
        try:
            for package in job.remove:
                base.remove(po=package.handle)
            for alternatives in job.install:
                self._install(
                    base.bestPackagesFromList([p.handle for p in alternatives], single_name=True)[0]
                )
            code, messages = base.buildTransaction()
        except yum.Errors.YumBaseError as error:
            code, messages = 1, [error]
        if code == 1:
            raise Unsolvable(" ".join(" ".join(map(channel.text_of, messages)).split()))
        members = base.tsInfo.getMembers()
        return (
            wrap(m.po for m in members if m.output_state in yum.constants.TS_INSTALL_STATES),
            wrap(m.po for m in members if m.output_state in yum.constants.TS_REMOVE_STATES),
        )

    def _install(self, package):
        # type: (Any) -> None
        base = self._base
        newer = [
            p
            for p in base.rpmdb.searchNevra(name=package.name, arch=package.arch)
            if p.verGT(package)
        ]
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
        """None for all, which turns prefetching off: yum's downloader shares state on disk."""
        return None

    def download(self, packages):
        # type: (List[Rpm]) -> List[Fault]
        causes = {}  # type: Dict[str, str]

        def remember(failure):
            # type: (Any) -> None
            """The mirror's own answer; yum only says that it has none left to try."""
            causes[os.path.basename(failure.url)] = channel.text_of(failure.exception)
            raise failure.exception

        self._base.repos.setFailureCallback((remember, (), {}))
        problems = self._base.downloadPkgs([package.handle for package in packages])
        faults = []
        for package in (package for package in packages if package.handle in problems):
            file = os.path.basename(package.handle.relativepath)
            cause = causes.get(file) or problems[package.handle][0]
            faults.append(download_fault([key(package)], "cannot download %s: %s" % (file, cause)))
        return faults or list(filter(None, map(self._check_signature, packages)))

    def _check_signature(self, package):
        # type: (Rpm) -> Optional[Fault]
        result, message = self._base.sigCheckPkg(package.handle)
        try:
            if result == 1:  # the repository's configured key may not be imported yet
                self._base.getKeyForPackage(package.handle, lambda *_: True)
                result, message = self._base.sigCheckPkg(package.handle)
        except yum.Errors.YumBaseError as error:
            message = error
        return Fault("failed", [key(package)], channel.text_of(message)) if result else None

    def download_ahead(self, job, skip, directory):
        # type: (Job, List[Rpm], str) -> None
        raise NotImplementedError("yum does not prefetch")

    def commit(self, journal):
        # type: (Journal) -> None
        self._base._doTestTransaction(_NoEvents())
        self._base._doTransaction(_NoEvents(), display=_Display(journal))

    def close(self):
        # type: () -> None
        self._base.close()
        self._base.doUnlock()


def Manager():
    # type: () -> RpmManager
    return RpmManager(Yum3())
