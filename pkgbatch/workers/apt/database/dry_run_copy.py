"""This module copies dpkg's database with a dry run's batch applied, for the next batch to see."""

import os
import shutil
from typing import Any, Dict

import apt_pkg

from pkgbatch.workers.apt.configuration import PRIVATE_DATABASE
from pkgbatch.workers.apt.database import dpkg
from pkgbatch.workers.apt.solving.solver import Solver
from pkgbatch.workers.runtime import system

_RELEVANT = (
    "Package Source Version Architecture Multi-Arch Essential Protected Important Priority Section "
    "Installed-Size Maintainer Description Provides Pre-Depends Depends Recommends Suggests "
    "Conflicts Breaks Replaces Enhances"
)


def write(folder: str, cache: Any, solver: Solver) -> Dict[str, str]:
    """Writes the copy to `folder`, and returns the environment in which a worker reads it."""
    stanzas = {}
    for stanza in system.output_of(["dpkg-query", "--status"]).split("\n\n"):
        if stanza.strip():
            fields = apt_pkg.TagSection(stanza + "\n")
            stanzas[dpkg.key_of(fields["Package"], fields.get("Architecture"))] = fields
    texts = {name: str(fields).strip() for name, fields in stanzas.items()}
    automatic = dpkg.automatic()

    depcache = solver.depcache
    records = apt_pkg.PackageRecords(cache)
    for name, package in solver.moved.items():
        automatic.discard(name)
        if depcache.marked_delete(package):
            del texts[name]
            continue
        if depcache.marked_keep(package):
            fields = stanzas[name]
        else:
            records.lookup(depcache.get_candidate_ver(package).file_list[0])
            fields = apt_pkg.TagSection(records.record)
        kept = (f"{tag}: {fields[tag]}" for tag in _RELEVANT.split() if fields.get(tag))
        texts[name] = "\n".join([*kept, "Status: install ok installed"])
        if depcache.is_auto_installed(package):
            automatic.add(name)

    os.makedirs(os.path.join(folder, "updates"))
    if os.path.exists(dpkg.admin_path("arch")):
        shutil.copy(dpkg.admin_path("arch"), folder)
    marks = (
        f"Package: {cache[name].name}\nArchitecture: {cache[name].architecture}\nAuto-Installed: 1"
        for name in automatic.intersection(texts)
    )
    for file, paragraphs in (("status", texts.values()), ("extended_states", marks)):
        with open(os.path.join(folder, file), "w", encoding="utf-8") as stream:
            stream.writelines(f"{paragraph}\n\n" for paragraph in paragraphs)
    return {PRIVATE_DATABASE: folder}
