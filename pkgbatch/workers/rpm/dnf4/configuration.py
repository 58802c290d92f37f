"""This module sets up a `dnf.Base` as the dnf command does, with signature checks and plugins."""

import configparser
import glob
import os
import re
from contextlib import contextmanager
from typing import Any, Iterator, List, Set

import dnf
import dnf.conf
import dnf.const
import dnf.exceptions
import dnf.lock
import dnf.persistor
import dnf.repo
import dnf.rpm

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import Scope
from pkgbatch.workers.rpm.backend import UnreadableRepository
from pkgbatch.workers.rpm.database.version_locks import VersionLockList
from pkgbatch.workers.rpm.dnf4 import logs
from pkgbatch.workers.rpm.dnf4.callbacks import TrustConfiguredKeys, WarningCollector
from pkgbatch.workers.rpm.metadata import privacy
from pkgbatch.workers.runtime import file_locks, system

# A plugin may do anything at any hook, so a dry run has only those that are known just to read.
_DRY_RUN_PLUGINS = ("versionlock", "amazon-id")


def configured_base() -> Any:
    """Returns a base with the host's settings, which never asks and never waits for a lock."""
    base = dnf.Base()
    conf = base.conf
    conf.read(priority=dnf.conf.PRIO_MAINCONFIG)
    conf.substitutions.update_from_etc(conf.installroot, varsdir=conf.varsdir)
    if not conf.releasever:
        conf.releasever = dnf.rpm.detect_releasever(conf.installroot) or ""
    if conf._get_priority("cachedir") < dnf.conf.PRIO_MAINCONFIG:  # The default is per user.
        conf.cachedir = dnf.const.SYSTEM_CACHEDIR
    conf.exit_on_lock = True  # The engine does the waiting.
    conf.assumeyes = True
    conf.clean_requirements_on_remove = False
    base.args = ["pkgbatch", "install"]
    return base


def lock_list(conf: Any) -> VersionLockList:
    """Returns the versionlock plugin's list, which is unusable unless the plugin is active."""
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    settings.read([os.path.join(folder, "versionlock.conf") for folder in conf.pluginconfpath])
    active = (
        conf.plugins
        and settings.getboolean("main", "enabled", fallback=True)
        and any(
            os.path.exists(os.path.join(folder, "versionlock.py")) for folder in conf.pluginpath
        )
    )
    path = settings.get("main", "locklist", fallback=None) if active else None
    return VersionLockList(path, "python3-dnf-plugin-versionlock", "{name}-{epoch}:{build}.*")


@contextmanager
def naming_lock_holder() -> Iterator[None]:
    """Turns dnf's error for a held lock into `LockHeld`, which names the process."""
    try:
        yield
    except dnf.exceptions.ProcessLockError as error:
        raise file_locks.held_by(f"dnf's {error.value.split()[0]} lock", error.pid) from None


def prepare(
    base: Any, scope: Scope, scratch: str, holds: VersionLockList, unlocked: Set[str]
) -> List[UnreadableRepository]:
    """Applies the scope, and loads plugins and .repo files. Returns those that dnf cannot parse."""
    conf = base.conf
    if scope.dry_run:
        conf.logdir = scratch
        conf.cachedir = system.private_copy(conf.cachedir, os.path.join(scratch, "cache"))
        conf.persistdir = system.private_copy(conf.persistdir, os.path.join(scratch, "lib"))
    elif hasattr(base, "setup_loggers"):
        logs.start(base)
    if scope.recommends is not None:
        conf.install_weak_deps = scope.recommends
    if scope.options.allow_excluded:
        conf.disable_excludes = ["all"]
    if scope.sources:
        others = list(filter(os.path.isdir, conf.reposdir))[1:]
        conf.reposdir = [scope.sources.sources, *others]
    if unlocked:
        # The plugin reads each directory's settings in turn, so ours can name another list.
        folder = os.path.join(scratch, f"plugins-{os.getpid()}")
        os.mkdir(folder)
        holds.copy_without(unlocked, os.path.join(folder, "versionlock.list"))
        settings = f"[main]\nlocklist = {folder}/versionlock.list\n"
        files.write(os.path.join(folder, "versionlock.conf"), settings.encode(), files.PUBLIC)
        conf.pluginconfpath = [*conf.pluginconfpath, folder]
    base.init_plugins(disabled_glob=_other_plugins(conf) if scope.dry_run else [])
    base.pre_configure_plugins()
    with WarningCollector() as warnings:
        base.read_all_repos()
    if scope.from_repo in base.repos:
        base.repos[scope.from_repo].enable()
    base.configure_plugins()
    _prepare_repositories(base, scope)
    return [
        UnreadableRepository(path, "dnf cannot parse it", False, not conf.skip_if_unavailable)
        for path in re.findall(r"failed loading '(.*)', skipping", "\n".join(warnings.messages))
    ]


def _prepare_repositories(base: Any, scope: Scope) -> None:
    if scope.offline:
        base.repos.all().disable()
    for repo in base.repos.iter_enabled():
        repo.module_hotfixes |= scope.all_streams
        if privacy.is_private(repo.repofile):
            logs.stop_librepo()
            privacy.hide_cache(repo._repo.getCachedir())


def apply_version_locks(base: Any) -> None:
    """Has the plugin look again, since it ran before the local files were added."""
    for plugin in base._plugins.plugins:
        if plugin.name == "versionlock":
            plugin.sack()


def _other_plugins(conf: Any) -> List[str]:
    paths = (path for folder in conf.pluginpath for path in glob.glob(f"{folder}/*.py"))
    names = (os.path.basename(path)[: -len(".py")] for path in paths)
    return [name for name in names if name not in _DRY_RUN_PLUGINS]


def load_repositories(base: Any, scope: Scope) -> List[UnreadableRepository]:
    """Loads the repositories one by one, so that a dead one is named and the others serve."""
    failed = []
    expiry = dnf.persistor.RepoPersistor(base.conf.cachedir)  # `dnf clean expire-cache` writes it.
    expired = expiry.get_expired_repos() or set()
    scope = scope._replace(max_age=None) if base.conf.cacheonly else scope
    with dnf.lock.build_metadata_lock(base.conf.cachedir, True):
        for repo in list(base.repos.iter_enabled()):
            if repo.id in expired or scope.refresh == "always":
                repo._repo.expire()
            repo._set_key_import(TrustConfiguredKeys())
            cause = _load(repo, only_cache=scope.refresh == "never")
            if cause:
                usable = scope.refresh != "never" and not _load(repo, only_cache=True)
                required = not repo.skip_if_unavailable
                failed.append(UnreadableRepository(repo.id, cause, usable, required))
                if not usable:
                    repo.disable()
            repo._repo.setSyncStrategy(dnf.repo.SYNC_LAZY)
        if expired and scope.refresh != "never":
            expiry.expired_to_add = expired.intersection(failure.repo for failure in failed)
            expiry.save()
    return failed


def _load(repo: Any, *, only_cache: bool) -> str:
    """Loads one repository, and returns what went wrong, or an empty string."""
    if only_cache:
        repo._repo.setSyncStrategy(dnf.repo.SYNC_ONLY_CACHE)
    with WarningCollector() as warnings:
        try:
            repo.load()
        except dnf.exceptions.RepoError as error:
            return warnings.messages[-1] if warnings.messages else str(error)
    return ""
