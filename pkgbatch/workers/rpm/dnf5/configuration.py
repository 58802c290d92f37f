"""Sets up a `libdnf5.base.Base` as the dnf5 command does."""

import os
from typing import Any, List

import libdnf5

from pkgbatch.workers.protocol import Scope
from pkgbatch.workers.rpm.backend import Unreadable
from pkgbatch.workers.rpm.dnf5.callbacks import Downloads
from pkgbatch.workers.runtime import system

LOG = "dnf5.log"


def configured_base() -> Any:
    base = libdnf5.base.Base()
    base.load_config()
    config = base.get_config()
    cache = config.get_cachedir_option()
    if cache.get_priority() < cache.Priority_MAINCONFIG:  # or it would be the user's own
        cache.set(config.get_system_cachedir_option().get_value())
    config.get_clean_requirements_on_remove_option().set(False)
    config.get_skip_broken_option().set(False)
    config.get_skip_unavailable_option().set(False)
    return base


def quiet_base() -> Any:
    """For reading settings and marks: without plugins, which may run hooks."""
    base = configured_base()
    base.get_config().get_plugins_option().set(False)
    base.get_config().get_disable_excludes_option().set("*")
    base.setup()
    return base


def prepare(base: Any, scope: Scope, scratch: str, with_paths: bool) -> None:
    config = base.get_config()
    if scope.dry_run:
        config.get_plugins_option().set(False)  # one deletes expired keys; `actions` runs anything
        cache = config.get_cachedir_option()
        cache.set(system.private_copy(cache.get_value(), os.path.join(scratch, "cache")))
    else:
        base.get_logger().add_logger(libdnf5.logger.create_file_logger(base, LOG))
    if scope.recommends is not None:
        config.get_install_weak_deps_option().set(scope.recommends)
    if scope.allow_excluded:
        config.get_disable_excludes_option().set("*")
    if scope.sources:
        folders = config.get_reposdir_option()
        folders.set([scope.sources.sources, *list(filter(os.path.isdir, folders.get_value()))[1:]])
    if scope.refresh == "never":
        config.get_cacheonly_option().set("metadata")
    kinds = config.get_optional_metadata_types_option()
    kinds.set([*kinds.get_value(), "comps", *(["filelists"] if with_paths else [])])
    base.setup()
    base.get_repo_sack().create_repos_from_system_configuration()


def load_repositories(base: Any, scope: Scope, downloads: Downloads) -> List[Unreadable]:
    """A dead repository is named, and the others stay usable."""
    query = libdnf5.repo.RepoQuery(base)
    query.filter_type(libdnf5.repo.Repo.Type_AVAILABLE)
    repos = [repo for repo in query if repo.is_enabled() or repo.get_id() == scope.from_repo]
    required = set()
    for repo in repos:
        repo.enable()
        skip = repo.get_config().get_skip_if_unavailable_option()
        if skip.get_priority() == skip.Priority_REPOCONFIG and not skip.get_value():
            required.add(repo.get_id())
        skip.set(True)
        _apply_age(repo, scope)
    base.get_repo_sack().load_repos()
    failed = []
    for repo in repos:
        # One that has no cache stays enabled, and empty, when only the cache may be read.
        usable = bool(repo.is_enabled() and repo.get_metadata_path("primary"))
        if not usable or _name(repo) in downloads.failures:
            identifier = repo.get_id()
            failed.append(
                Unreadable(identifier, _cause(repo, downloads), usable, identifier in required)
            )
    return failed


def _name(repo: Any) -> str:
    return str(repo.get_name() or repo.get_id())


def _cause(repo: Any, downloads: Downloads) -> str:
    return downloads.failures.get(_name(repo), "its metadata cannot be loaded")


def _apply_age(repo: Any, scope: Scope) -> None:
    expiry = repo.get_config().get_metadata_expire_option()
    if scope.refresh == "always":
        repo.expire()
    elif scope.refresh == "if old" and not 0 <= expiry.get_value() <= scope.max_age:
        expiry.set(scope.max_age)
