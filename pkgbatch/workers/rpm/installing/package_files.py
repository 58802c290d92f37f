"""This module finds which files must be downloaded, and takes over those that came early."""

import os
import shutil

from pkgbatch.filesystem import files
from pkgbatch.workers.rpm.nevra import key
from pkgbatch.workers.runtime import prefetch
from pkgbatch.workers.runtime.prefetch import Download

MYPY = False
if MYPY:
    from typing import List, Sequence

    from pkgbatch.protocol.records import Want
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.nevra import Rpm
    from pkgbatch.workers.rpm.solving.solver import Solver


def missing(backend, packages):
    # type: (Backend, List[Rpm]) -> List[Download]
    """Lists the packages that are neither local nor in the manager's cache."""
    return [
        Download(key(package), os.path.basename(path), backend.size(package), package)
        for package, path in zip(packages, map(backend.cache_path, packages))
        if path and not os.path.exists(path)
    ]


def needed_for(backend, catalogue, solver, wants):
    # type: (Backend, Catalogue, Solver, Sequence[Want]) -> List[Download]
    """Lists what is missing for the wants of later batches, in the order of need."""
    standings = (choice.standing for choice in solver.choose(wants))
    unmet = [(w, standing) for w, standing in zip(wants, standings) if standing.verdict == "unmet"]
    needed = backend.foresee(solver.job([want for want, _ in unmet], []))
    downloads = missing(backend, needed)
    rules = [(relation, needed, needed, True) for relation in ("requires", "recommends")]
    edges = catalogue.edges(key, *rules) if downloads else {}
    order = prefetch.order_of_need([standing.packages for _, standing in unmet], [edges])
    return sorted(downloads, key=lambda download: order(download.package))


def adopt(backend, downloads, folder):
    # type: (Backend, List[Download], str) -> None
    """Puts the folder's whole files into the cache, where the manager will verify them."""
    for download in (d for d in downloads if prefetch.is_whole(folder, d.name, d.size)):
        early, path = os.path.join(folder, download.name), str(backend.cache_path(download.handle))
        files.make_folder(os.path.dirname(path), files.PUBLIC_FOLDER)
        # The file is copied, since librepo would trust the checksum in its attributes.
        shutil.copyfile(early, path)
        os.unlink(early)
