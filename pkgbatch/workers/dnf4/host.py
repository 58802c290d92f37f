"""Sets up a `dnf.Base` as the dnf command does. A bare one has no gpgcheck and no plugins."""

import configparser
import logging
import os
from contextlib import contextmanager
from typing import Any, Iterator, List, Optional, Set

import dnf
import dnf.exceptions
import dnf.lock
import dnf.repo
import dnf.rpm

from .. import locks, system
from ..records import Fault, Scope, download_fault
from ..rpm.locklist import LockList
from .callbacks import TrustConfiguredKeys, Warnings


def configured_base() -> Any:
    base = dnf.Base()
    conf = base.conf
    conf.read()
    conf.substitutions.update_from_etc(conf.installroot, varsdir=conf.varsdir)
    if not conf.releasever:
        conf.releasever = dnf.rpm.detect_releasever(conf.installroot) or ""
    conf.cachedir = conf.system_cachedir
    conf.exit_on_lock = True  # the engine does the waiting
    conf.assumeyes = True
    conf.clean_requirements_on_remove = False
    base.args = ["pkgbatch", "install"]
    return base


def lock_list(conf: Any) -> LockList:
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
    return LockList(path, "python3-dnf-plugin-versionlock")


@contextmanager
def naming_lock_holder() -> Iterator[None]:
    try:
        yield
    except dnf.exceptions.ProcessLockError as error:
        raise locks.held_by(f"dnf's {error.value.split()[0]} lock", error.pid) from None


def prepare(base: Any, scope: Scope, holds: LockList, unlocked: Set[str]) -> None:
    conf = base.conf
    if scope.dry_run:
        conf.logdir = scope.scratch
        conf.cachedir = system.private_copy(conf.cachedir, os.path.join(scope.scratch, "cache"))
        conf.persistdir = system.private_copy(conf.persistdir, os.path.join(scope.scratch, "lib"))
    elif hasattr(base, "setup_loggers"):
        base.setup_loggers()
    if scope.recommends is not None:
        conf.install_weak_deps = scope.recommends
    if unlocked:
        # The plugin reads each directory's settings in turn, so ours can name another list.
        folder = os.path.join(scope.scratch, f"plugins-{os.getpid()}")
        os.mkdir(folder)
        holds.copy_without(unlocked, os.path.join(folder, "versionlock.list"))
        settings = f"[main]\nlocklist = {folder}/versionlock.list\n"
        system.replace_file(os.path.join(folder, "versionlock.conf"), settings.encode())
        conf.pluginconfpath = [*conf.pluginconfpath, folder]
    # This one writes to the system's cache whatever `cachedir` says.
    base.init_plugins(disabled_glob=["generate_completion_cache"] if scope.dry_run else [])
    base.pre_configure_plugins()
    base.read_all_repos()
    if scope.from_repo in base.repos:
        base.repos[scope.from_repo].enable()
    base.configure_plugins()


def load_repositories(base: Any, scope: Scope) -> List[Fault]:
    """One by one, so that a dead repository is named and the others stay usable."""
    faults = []
    warnings = Warnings()
    logging.getLogger("dnf").addHandler(warnings)
    with dnf.lock.build_metadata_lock(base.conf.cachedir, True):
        for repo in list(base.repos.iter_enabled()):
            _apply_age(repo, scope.max_age)
            repo._set_key_import(TrustConfiguredKeys())
            warnings.last = ""
            try:
                repo.load()
            except dnf.exceptions.RepoError as error:
                faults.append(download_fault([], f"repository {repo.id}: {warnings.last or error}"))
                repo.disable()
            repo._repo.setSyncStrategy(dnf.repo.SYNC_LAZY)
    return faults


def _apply_age(repo: Any, max_age: Optional[int]) -> None:
    if max_age is None:
        repo._repo.setSyncStrategy(dnf.repo.SYNC_ONLY_CACHE)
    elif max_age == 0:
        repo._repo.expire()
    elif not 0 <= repo.metadata_expire <= max_age and max_age < 2**31:
        repo.metadata_expire = max_age
