"""This module opens yum's repositories one by one, and says why any of them failed."""

import os

import yum.Errors

from pkgbatch.filesystem import files
from pkgbatch.workers.rpm.backend import UnreadableRepository
from pkgbatch.workers.rpm.metadata import privacy

MYPY = False
if MYPY:
    from typing import Any, List, Optional

    from pkgbatch.protocol.records import Scope


def load_repositories(base, scope):
    # type: (Any, Scope) -> List[UnreadableRepository]
    """Reads the metadata of each enabled repository, and returns those that failed."""
    repos = base.repos
    repos.confirm_func = lambda _key: True  # `yum -y` too trusts a configured key.
    repos.gpg_import_func = base.getKeyForRepo
    repos.gpgca_import_func = base.getCAKeyForRepo
    for repo in repos.listEnabled():
        if privacy.is_private(repo.repofile):
            privacy.hide_cache(repo.cachedir)
        if scope.dry_run and repo.repo_gpgcheck:  # yum makes a keyring only for root.
            files.make_folder(repo.gpgdir, files.PRIVATE_FOLDER)
        repo._async = False  # Otherwise the set-up would fetch, and hide why one failed.
        if scope.refresh in ("never", "always"):  # This overrules the cache's age.
            repo._metadataCurrent = scope.refresh == "never"
        repo.metadata_expire_filter = "never"
    repos.doSetup()  # Plugins authenticate here, before any metadata is read.
    return list(filter(None, [_open(base, repo, scope.max_age) for repo in repos.listEnabled()]))


def _open(base, repo, max_age):
    # type: (Any, Any, Optional[int]) -> Optional[UnreadableRepository]
    """Reads one repository's metadata, and describes the failure, if there is one."""
    causes = []  # type: List[str]

    def remember(failure):
        # type: (Any) -> None
        causes.append("%s: %s" % (failure.url, failure.exception))
        raise failure.exception

    # When a refresh fails, yum goes back to the old metadata without a word.
    reverted = []  # type: List[bool]
    revert = repo._revertOldRepoXML

    def revert_and_tell():
        # type: () -> None
        reverted.append(True)
        revert()

    repo._revertOldRepoXML = revert_and_tell
    repo.setFailureObj((remember, (), {}))
    try:
        if max_age is None and not os.path.exists(os.path.join(repo.cachedir, "repomd.xml")):
            raise yum.Errors.RepoError("its metadata is not in the cache")
        repo.repoXML  # noqa: B018 - Reading it fetches the metadata.
    except yum.Errors.RepoError as error:
        base.repos.disableRepo(repo.id)
        lines = str(error).splitlines()  # yum repeats a mirror's answer for each of its tries.
        cause = "\n".join(sorted(set(lines), key=lines.index))
        return UnreadableRepository(repo.id, cause, False, not _may_skip(base, repo))
    if reverted:
        cause = "".join(causes[-1:]) or "it was not refreshed"
        return UnreadableRepository(repo.id, cause, True, False)
    return None


def _may_skip(base, repo):
    # type: (Any, Any) -> bool
    """Reads `skip_if_unavailable`, which only some builds of yum pass down from `main`."""
    option = "skip_if_unavailable"
    main = base.conf.cfg
    has_its_own = repo.cfg and repo.cfg.has_option(repo.id, option)
    if not has_its_own and main.has_option("main", option):
        return bool(main.getboolean("main", option))
    return bool(repo.skip_if_unavailable)
