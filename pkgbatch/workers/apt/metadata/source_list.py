"""This module names apt's sources, and finds their files in apt's folder of package lists."""

import glob
import os
import re
from typing import Any, Dict, List, Set

import apt_pkg

from pkgbatch.workers.apt.configuration import temporarily


def read_sources() -> Any:
    sources = apt_pkg.SourceList()
    sources.read_main_list()
    return sources


def prefix_of(source: Any) -> str:
    """Returns the text with which the names of the source's files begin."""
    folder = source.dist.lstrip("/") if source.dist.endswith("/") else f"dists/{source.dist}/"
    return str(apt_pkg.uri_to_filename(source.uri + folder))


def address_of(source: Any) -> str:
    """Returns the source's URL as apt's messages have it, without a password."""
    return re.sub(r"//[^/]*@", "//", source.uri).rstrip("/")


def name_of(source: Any) -> str:
    return f"{address_of(source)} {source.dist}"


def owner_of(file: str, sources: Any) -> str:
    """Returns the name of the source that a file among the lists belongs to."""
    owners = [source for source in sources.list if file.startswith(prefix_of(source))]
    return name_of(max(owners, key=lambda source: len(prefix_of(source)))) if owners else ""


def wrong_component(source: Any, release: str) -> str:
    """Names a component that the Release file lacks, if there is one. apt only warns of it."""
    if source.dist.endswith("/"):
        return ""
    with open(release, encoding="utf-8", errors="replace") as stream:
        text = stream.read()
    declared = re.search(r"^Components:(.*)", text, re.MULTILINE)
    offered = [name.rpartition("/")[2] for name in declared.group(1).split()] if declared else []
    for index in source.index_files:
        asked = re.search(rf" {re.escape(source.dist)}/(\S+) ", index.describe)
        if not offered or not asked or f" {asked.group(1)}/" in text:
            continue
        if asked.group(1).rpartition("/")[2] not in offered:
            return f"it has no component {asked.group(1)}; it has {', '.join(offered)}"
    return ""


def only_source_file(path: str) -> Dict[str, str]:
    """Returns the options under which apt reads no other source file."""
    return {"Dir::Etc::sourcelist": path, "Dir::Etc::sourceparts": os.devnull}


def release_files(folder: str, source: Any) -> List[str]:
    start = glob.escape(os.path.join(folder, prefix_of(source)))
    endings = ("InRelease", "Release", "Release.gpg")
    return [path for ending in endings for path in glob.glob(start + ending)]


def indexes(source: Any) -> List[str]:
    """Returns the names of the source's Packages files among the lists."""
    described = (i.describe for i in source.index_files if i.label == "Debian Package Index")
    return [index_name(text.rpartition(" (")[2].rstrip(")")) for text in described]


def index_name(path: str) -> str:
    return re.sub(r"Packages\.\w+$", "Packages", os.path.basename(path))


def indexes_in(path: str) -> Set[str]:
    """Returns the names of the Packages files of every source in one source file."""
    with temporarily(only_source_file(path)):
        return {name for source in read_sources().list for name in indexes(source)}
