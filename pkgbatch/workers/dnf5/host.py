"""Sets up a `libdnf5.base.Base` as the dnf5 command does."""

import os
from typing import Any, List, Optional

import libdnf5

from .. import system
from ..records import Fault, Scope, download_fault
from .callbacks import Downloads


def configured_base() -> Any:
    base = libdnf5.base.Base()
    base.load_config()
    config = base.get_config()
    config.get_cachedir_option().set(config.get_system_cachedir_option().get_value())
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


def prepare(base: Any, scope: Scope, with_paths: bool) -> None:
    config = base.get_config()
    if scope.dry_run:
        cache = config.get_cachedir_option()
        cache.set(system.private_copy(cache.get_value(), os.path.join(scope.scratch, "cache")))
    else:
        base.get_logger().add_logger(libdnf5.logger.create_file_logger(base, "dnf5.log"))
    if scope.recommends is not None:
        config.get_install_weak_deps_option().set(scope.recommends)
    if scope.max_age is None:
        config.get_cacheonly_option().set("metadata")
    kinds = config.get_optional_metadata_types_option()
    kinds.set([*kinds.get_value(), "comps", *(["filelists"] if with_paths else [])])
    base.setup()
    base.get_repo_sack().create_repos_from_system_configuration()


def load_repositories(base: Any, scope: Scope, downloads: Downloads) -> List[Fault]:
    """A dead repository is named, and the others stay usable."""
    query = libdnf5.repo.RepoQuery(base)
    query.filter_type(libdnf5.repo.Repo.Type_AVAILABLE)
    repos = [repo for repo in query if repo.is_enabled() or repo.get_id() == scope.from_repo]
    for repo in repos:
        repo.enable()
        repo.get_config().get_skip_if_unavailable_option().set(True)
        _apply_age(repo, scope.max_age)
    base.get_repo_sack().load_repos()
    return [
        download_fault([], f"repository {repo.get_id()}: {_cause(repo, downloads)}")
        for repo in repos
        if not repo.is_enabled() or _name(repo) in downloads.failures
    ]


def _name(repo: Any) -> str:
    return str(repo.get_name() or repo.get_id())


def _cause(repo: Any, downloads: Downloads) -> str:
    return downloads.failures.get(_name(repo), "its metadata cannot be loaded")


def _apply_age(repo: Any, max_age: Optional[int]) -> None:
    expiry = repo.get_config().get_metadata_expire_option()
    if max_age == 0:
        repo.expire()
    elif max_age is not None and not 0 <= expiry.get_value() <= max_age and max_age < 2**31:
        expiry.set(max_age)
