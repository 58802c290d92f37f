"""This module sets up a `libdnf5.base.Base` as the dnf5 command does, and loads repositories."""

import os
from typing import Any, List

import libdnf5

from pkgbatch.protocol.records import Scope
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.backend import UnreadableRepository
from pkgbatch.workers.rpm.dnf5.callbacks import DownloadCallbacks
from pkgbatch.workers.rpm.metadata import privacy
from pkgbatch.workers.runtime import system


def configured_base() -> Any:
    base = libdnf5.base.Base()
    base.load_config()
    config = base.get_config()
    cache = config.get_cachedir_option()
    if cache.get_priority() < cache.Priority_MAINCONFIG:  # The default is per user.
        cache.set(config.get_system_cachedir_option().get_value())
    config.get_clean_requirements_on_remove_option().set(False)
    config.get_skip_broken_option().set(False)
    config.get_skip_unavailable_option().set(False)
    return base


def quiet_base() -> Any:
    """Returns a base for reading settings and marks, without plugins, which may run hooks."""
    base = configured_base()
    base.get_config().get_plugins_option().set(False)
    base.get_config().get_disable_excludes_option().set("*")
    base.setup()
    return base


def prepare(base: Any, scope: Scope, scratch: str, filelists: bool) -> None:
    """Applies the scope to a new base, and reads the .repo files."""
    config = base.get_config()
    if scope.dry_run:
        config.get_plugins_option().set(False)  # Some plugins delete keys or run anything.
        cache = config.get_cachedir_option()
        cache.set(system.private_copy(cache.get_value(), os.path.join(scratch, "cache")))
    if scope.recommends is not None:
        config.get_install_weak_deps_option().set(scope.recommends)
    if scope.options.allow_excluded:
        config.get_disable_excludes_option().set("*")
    if scope.sources:
        folders = config.get_reposdir_option()
        folders.set([scope.sources.sources, *list(filter(os.path.isdir, folders.get_value()))[1:]])
    if scope.refresh == "never":
        config.get_cacheonly_option().set("metadata")
    kinds = config.get_optional_metadata_types_option()
    kinds.set([*kinds.get_value(), "comps", "updateinfo", *(["filelists"] if filelists else [])])
    base.setup()
    try:
        base.get_repo_sack().create_repos_from_system_configuration()
    except Exception as error:  # Its type differs by release.
        raise WorkerError(f"dnf5 cannot load its repositories: {error}", "repository") from None


def load_repositories(
    base: Any, scope: Scope, downloads: DownloadCallbacks
) -> List[UnreadableRepository]:
    """Loads the repositories so that a dead one is named and the others stay usable."""
    repos = _chosen_repositories(base, scope)
    required = {}
    for repo in repos:
        repo.enable()
        # A failed download is known only by this name, which two repositories may share.
        repo.get_config().get_name_option().set(repo.get_id())
        if scope.dry_run:  # dnf5 would note in /var/lib/dnf that the host has been counted.
            repo.get_config().get_countme_option().set(False)
        if scope.all_streams:
            repo.get_config().get_module_hotfixes_option().set(True)
        if privacy.is_private(repo.get_repo_file_path()):
            privacy.hide_cache(repo.get_cachedir())
        skip = repo.get_config().get_skip_if_unavailable_option()
        required[repo.get_id()] = not skip.get_value()
        skip.set(True)
        if not _has_an_address(repo):  # Otherwise the whole load would fail, without naming it.
            downloads.failures[repo.get_id()] = "it has no baseurl, metalink or mirrorlist"
            repo.disable()
        if scope.refresh == "always":
            repo.expire()
    base.get_repo_sack().load_repos()
    failed = []
    for repo in repos:
        # Without a cache, a repository stays enabled and empty if only the cache may be read.
        loaded = repo.is_enabled() and repo.get_metadata_path("primary")
        cause = downloads.failures.get(repo.get_id())
        if cause or not loaded:
            cause = cause or "its metadata cannot be loaded"
            failed.append(
                UnreadableRepository(repo.get_id(), cause, False, required[repo.get_id()])
            )
    return failed


def _chosen_repositories(base: Any, scope: Scope) -> List[Any]:
    repos = configured_repositories(base)
    if not scope.offline:
        return [repo for repo in repos if repo.is_enabled() or repo.get_id() == scope.from_repo]
    for repo in repos:
        repo.disable()
    return []


def configured_repositories(base: Any) -> List[Any]:
    query = libdnf5.repo.RepoQuery(base)
    query.filter_type(libdnf5.repo.Repo.Type_AVAILABLE)
    return list(query)


def _has_an_address(repo: Any) -> bool:
    config = repo.get_config()
    lists = (config.get_metalink_option(), config.get_mirrorlist_option())
    return bool(config.get_baseurl_option().get_value()) or any(not o.empty() for o in lists)
