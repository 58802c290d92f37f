"""Builds a real .deb and a real .rpm from one description."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from containers.podman import call

_DEB_ARCHES = {"all": "all", "native": "amd64", "foreign": "i386"}
RPM_ARCHES = {"all": "noarch", "native": "x86_64", "foreign": "i686"}
_DEB_SCRIPTS = {"pre": "preinst", "post": "postinst", "preun": "prerm", "postun": "postrm"}


class Compressible(int):
    """A number of bytes that compress to a quarter."""


@dataclass(frozen=True)
class Fixture:
    """Relations are written as rpm does (`name >= 1`), and separated by commas."""

    name: str
    version: str = "1.0-1"
    repo: str = "main"
    arch: str = "all"
    only: str | None = None
    """apt or rpm, for a notion that the other family lacks."""
    requires: str = ""
    recommends: str = ""
    provides: str = ""
    conflicts: str = ""
    obsoletes: str = ""
    essential: bool = False
    signed: bool = True
    files: Mapping[str, str | int] = field(default_factory=dict)
    """Text, or a number of incompressible bytes. Those under /etc are configuration files."""
    scripts: Mapping[str, str] = field(default_factory=dict)
    """pre, post, preun and postun."""
    control: Mapping[str, str] = field(default_factory=dict)
    """Further control files of a .deb, such as triggers, templates and config."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """Further fields of the control file, or tags of the spec file, as the one family has them."""


def _lay_out(fixture: Fixture, root: Path) -> list[str]:
    marker = f"/usr/share/fixtures/{fixture.name}-{fixture.version.split(':')[-1]}-{fixture.arch}"
    files = {marker: fixture.name, **fixture.files}
    for name, contents in files.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, str):
            path.write_bytes(contents.encode())
        else:
            repeats = 4 if isinstance(contents, Compressible) else 1
            path.write_bytes(Random(name).randbytes(contents // repeats) * repeats)
    return list(files)


def debian_relations(*lists: str) -> str:
    text = ", ".join(filter(None, lists)).replace(" < ", " << ").replace(" > ", " >> ")
    return re.sub(r" ([<>=]+ [^\s,]+)", r" (\1)", text)


def build_deb(fixture: Fixture, folder: Path) -> Path:
    arch = _DEB_ARCHES[fixture.arch]
    fields = {
        "Package": fixture.name,
        "Version": fixture.version,
        "Architecture": arch,
        "Multi-Arch": "" if arch == "all" else "same",
        "Essential": "yes" if fixture.essential else "",
        "Depends": debian_relations(fixture.requires),
        "Recommends": debian_relations(fixture.recommends),
        "Provides": debian_relations(fixture.provides, fixture.obsoletes),
        "Conflicts": debian_relations(fixture.conflicts, fixture.obsoletes),
        "Replaces": debian_relations(fixture.obsoletes),
        "Maintainer": "pkgbatch tests <root@localhost>",
        "Description": "a test fixture",
        **fixture.fields,
    }
    target = folder / f"{fixture.name}_{fixture.version.split(':')[-1]}_{arch}.deb"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        files = _lay_out(fixture, root)
        control = root / "DEBIAN"
        control.mkdir(0o755)
        (control / "control").write_text("".join(f"{k}: {v}\n" for k, v in fields.items() if v))
        (control / "conffiles").write_text(
            "".join(f"{f}\n" for f in files if f.startswith("/etc/"))
        )
        for name, text in fixture.control.items():
            (control / name).write_text(f"{text}\n")
            (control / name).chmod(0o755 if text.startswith("#!") else 0o644)
        for hook, body in fixture.scripts.items():
            script = control / _DEB_SCRIPTS[hook]
            script.write_text(f'#!/bin/sh\ncase "$1" in abort-*) exit 0;; esac\n{body}\n')
            script.chmod(0o755)
        call("dpkg-deb", "--root-owner-group", "-Zgzip", "-z1", "--build", root, target)
    return target


def build_rpm(fixture: Fixture, folder: Path) -> Path:
    epoch, _, rest = fixture.version.rpartition(":")
    version, release = rest.split("-")
    tags = {
        "Name": fixture.name,
        "Epoch": epoch,
        "Version": version,
        "Release": release,
        "Requires": fixture.requires,
        "Recommends": fixture.recommends,
        "Provides": fixture.provides,
        "Conflicts": fixture.conflicts,
        "Obsoletes": fixture.obsoletes,
        "Summary": "a test fixture",
        "License": "MIT",
        "AutoReqProv": "no",
        **fixture.fields,
    }
    with tempfile.TemporaryDirectory() as scratch:
        files = _lay_out(fixture, Path(scratch, "root"))
        lines = [
            "%define __os_install_post %{nil}",
            "%define _binary_payload w1.gzdio\n%define _rpmformat 4",  # Every rpm reads these.
            *(f"{tag}: {value}" for tag, value in tags.items() if value),
            f"%description\na test fixture\n%install\ncp -a {scratch}/root/. %{{buildroot}}",
            *(f"%{hook}\n{body.replace('%', '%%')}" for hook, body in fixture.scripts.items()),
            "%files",
            *(f"%config(noreplace) {f}" if f.startswith("/etc/") else f for f in files),
        ]
        spec = Path(scratch, "fixture.spec")
        spec.write_text("\n".join(lines) + "\n")
        call(
            "rpmbuild",
            "-bb",
            f"--target={RPM_ARCHES[fixture.arch]}",
            f"--define=_topdir {scratch}",
            spec,
        )
        return Path(shutil.copy(next(Path(scratch, "RPMS").rglob("*.rpm")), folder))
