"""Publishes the stand-in's repositories, once for each version of the code that makes them."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from containers.images import cached_folder, digest
from containers.podman import call
from containers.stream9 import advisories, distribution, empty_rpm
from containers.stream9.metadata import Package, Source, sources

DEFAULT_STREAMS = {"nginx": "1.22", "nodejs": "18", "postgresql": "15"}
"""RHEL 8 has default streams, and RHEL 9 has none. The repository appstream-el8 adds these."""

_MAKERS = ("advisories", "distribution", "empty_rpm", "metadata", "repositories")


@cache
def published() -> Path:
    """Returns a folder with baseos-2022, baseos, appstream and appstream-el8."""
    code = [Path(__file__).with_name(f"{name}.py").read_text() for name in _MAKERS]
    # Looking for the sources first makes a missing folder fail even when all is built.
    return cached_folder(f"stream9-{digest(list(sources()), code)}", _publish)


def _publish(folder: Path) -> None:
    released, updates, appstream = distribution.compose()
    _create(folder / "baseos-2022", released)
    _create(folder / "baseos", updates, Source.BASEOS_COMPS)
    _create(folder / "appstream", appstream, Source.APPSTREAM_COMPS)
    _attach(folder / "baseos", "updateinfo.xml", advisories.updateinfo(updates))
    _attach(folder / "appstream", "updateinfo.xml", advisories.updateinfo(appstream))

    shutil.copytree(folder / "appstream/repodata", folder / "appstream-el8/repodata")
    (folder / "appstream-el8/Packages").symlink_to("../appstream/Packages")
    _attach(folder / "appstream", "modules.yaml", distribution.modules())
    _attach(folder / "appstream-el8", "modules.yaml", distribution.modules(DEFAULT_STREAMS))


def _create(repository: Path, packages: Sequence[Package], comps: Source | None = None) -> None:
    (repository / "Packages").mkdir(parents=True)
    for package in packages:
        (repository / "Packages" / package.filename).write_bytes(empty_rpm.encode(package))
    groups = [f"--groupfile={sources()[comps]}"] if comps else []
    call("createrepo_c", "--no-database", *groups, repository)


def _attach(repository: Path, name: str, text: str) -> None:
    file = repository / name
    file.write_text(text)
    call("modifyrepo_c", f"--mdtype={file.stem}", file, repository / "repodata")
    file.unlink()
