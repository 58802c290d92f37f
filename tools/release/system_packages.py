"""Builds the .deb and the .rpm. Each of them serves every architecture."""

from __future__ import annotations

import gzip
import tempfile
from pathlib import Path

import shtab
from argparse_manpage.manpage import Manpage

from pkgbatch import __version__
from pkgbatch.cli.arguments import build_parser
from tools.programs import call
from tools.release.bundled import Files

LIBRARY = "/usr/lib/pkgbatch"

_SUMMARY = "run package states in the fewest native transactions"
_DESCRIPTION = "Batches the package states of a plan, and gives each its own result."
_COMPILE = f"/usr/bin/python3 -I -m compileall -qq {LIBRARY} >/dev/null 2>&1 || true"
_DELETE_BYTECODE = f"find {LIBRARY} -name __pycache__ -prune -exec rm -rf {{}} +"
_CONTROL = f"""\
Package: pkgbatch
Version: {__version__}
Architecture: all
Maintainer: The pkgbatch developers <pkgbatch@localhost>
Section: admin
Priority: optional
Depends: python3 (>= 3.9), python3 (<< 3.15), python3-apt
Installed-Size: {{kibibytes}}
Description: {_SUMMARY}
 {_DESCRIPTION}
"""
_SPEC = f"""\
%global __os_install_post %{{nil}}
%global _binaries_in_noarch_packages_terminate_build 0
%global _build_id_links none
%global _binary_payload w6.gzdio
Name: pkgbatch
Version: {__version__}
Release: 1
Summary: {_SUMMARY}
License: MIT AND PSF-2.0
BuildArch: noarch
AutoReqProv: no
Requires: (python3 >= 3.9 or python39 or python3.11 or python3.12)
Requires: (python3-dnf or python3-libdnf5), findutils
%description
{_DESCRIPTION}
%install
cp -a %{{tree}}/usr %{{buildroot}}
%posttrans
{_COMPILE}
%preun
{_DELETE_BYTECODE}
%files
%defattr(-, root, root)
/usr/bin/pkgbatch
{LIBRARY}
/usr/share/*/*/*pkgbatch*
/usr/share/doc/pkgbatch
"""


def build(library: Files, launcher: bytes, licences: bytes, folder: Path) -> None:
    """Writes both packages into the folder, with the manual page and the completions."""
    parser = build_parser()
    manual = Manpage(parser, _data={"project_name": "pkgbatch", "description": _SUMMARY})
    zsh = shtab.complete(parser, "zsh").encode()
    common = {
        **{f"{LIBRARY[1:]}/{name}": data for name, data in library.items()},
        "usr/bin/pkgbatch": launcher,
        "usr/share/doc/pkgbatch/copyright": licences,
        "usr/share/man/man1/pkgbatch.1.gz": gzip.compress(str(manual).encode(), mtime=0),
        "usr/share/bash-completion/completions/pkgbatch": _bash_completion(),
    }
    with tempfile.TemporaryDirectory() as scratch:
        kibibytes = sum(map(len, common.values())) // 1024
        deb = {
            "usr/share/zsh/vendor-completions/_pkgbatch": zsh,
            "DEBIAN/control": _CONTROL.format(kibibytes=kibibytes).encode(),
            "DEBIAN/postinst": f"#!/bin/sh\n{_COMPILE}\n".encode(),
            "DEBIAN/prerm": f"#!/bin/sh\n{_DELETE_BYTECODE}\n".encode(),
        }
        tree = _write(Path(scratch, "deb"), {**common, **deb})
        call("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", tree, folder)

        tree = _write(
            Path(scratch, "rpm"), {**common, "usr/share/zsh/site-functions/_pkgbatch": zsh}
        )
        Path(scratch, "spec").write_text(_SPEC)
        macros = {"tree": tree, "_topdir": scratch, "_rpmdir": folder}
        call(
            *("rpmbuild", "-bb", *(f"--define={name} {value}" for name, value in macros.items())),
            "--define=_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm",
            Path(scratch, "spec"),
        )


def _bash_completion() -> bytes:
    """Returns the completion script. It offers file names wherever shtab has no words."""
    script = shtab.complete(build_parser(), "bash")
    return str(script).replace("\ncomplete ", "\ncomplete -o default ").encode()


def _write(root: Path, files: Files) -> Path:
    """Writes the files under `root`, with modes that do not depend on the umask."""
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    for path in (root, *root.rglob("*")):
        executable = path.is_dir() or (
            path.parent.name in ("bin", "DEBIAN") and path.name != "control"
        )
        path.chmod(0o755 if executable else 0o644)
    return root
