"""Builds the .deb and the .rpm for one machine."""

from __future__ import annotations

import gzip
import os
import tempfile
import time
from email.utils import formatdate
from pathlib import Path

import shtab
from argparse_manpage.manpage import Manpage

from pkgbatch import __version__
from pkgbatch.cli.arguments import build_parser
from tools.programs import call
from tools.release.bundled import Files
from tools.release.pythons import FOR_RHEL_8, OLDEST_PYDANTIC, OLDEST_YAML, VERSIONS

LIBRARY = "/usr/lib/pkgbatch"
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

_OLDEST = VERSIONS[-1]
# From this Python on, the packages bring the distribution's libraries in place of the bundled ones.
_TOO_NEW = f"3.{int(VERSIONS[0].split('.')[1]) + 1}"
_MAINTAINER = "The pkgbatch developers <pkgbatch@localhost>"
_SUMMARY = "run package states in the fewest native transactions"
_DESCRIPTION = "Batches the package states of a plan, and gives each its own result."
_NEWS = "See CHANGELOG.md in the source."
_LINTIAN_OVERRIDES = Path(__file__).with_name("lintian-overrides")

# Users other than root cannot write bytecode here, so it is made for the system's Python.
_COMPILE = f"""\
python=$(readlink -f /usr/bin/python3)
"$python" -I -m compileall -qq {LIBRARY}/*.py {LIBRARY}/pkgbatch {LIBRARY}/rich \\
    {LIBRARY}/"${{python##*/}}"-* >/dev/null 2>&1 || true"""
_DELETE_BYTECODE = f"find {LIBRARY} -name __pycache__ -prune -exec rm -rf {{}} +"

_DEPENDS = (
    *("libc6 (>= 2.17)", "libgcc-s1", f"python3 (>= {_OLDEST})", "python3-apt"),
    f"python3 (<< {_TOO_NEW}~) | python3-pydantic (>= {OLDEST_PYDANTIC})",
    f"python3 (<< {_TOO_NEW}~) | python3-yaml (>= {OLDEST_YAML})",
)
_CONTROL = f"""\
Package: pkgbatch
Version: {__version__}
Architecture: {{architecture}}
Maintainer: {_MAINTAINER}
Section: admin
Priority: optional
Depends: {", ".join(_DEPENDS)}
Suggests: dpkg-repack
Installed-Size: {{kibibytes}}
Description: {_SUMMARY}
 {_DESCRIPTION}
"""
_CHANGELOG = f"""\
pkgbatch ({__version__}) unstable; urgency=medium

  * {_NEWS}

 -- {_MAINTAINER}  {formatdate()}
"""
_SPEC = f"""\
%global __os_install_post %{{nil}}
%global _build_id_links none
%global _binary_payload w6.gzdio
Name: pkgbatch
Version: {__version__}
Release: 1
Summary: {_SUMMARY.capitalize()}
License: MIT AND PSF-2.0
Group: System/Packages
Packager: {_MAINTAINER}
AutoReqProv: no
Requires: libc.so.6(GLIBC_2.17)(64bit), libgcc_s.so.1()(64bit)
Requires: (python3 >= {_OLDEST} or {FOR_RHEL_8} or python3.11 or python39)
Suggests: {FOR_RHEL_8}
Requires: (python3-pydantic >= {OLDEST_PYDANTIC} if python3 >= {_TOO_NEW})
Requires: (python3-pyyaml >= {OLDEST_YAML} if python3 >= {_TOO_NEW})
Requires: (python3-libdnf5 if dnf5 else python3-dnf)
Requires(preun): findutils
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
%dir /usr/share/doc/pkgbatch
%license /usr/share/doc/pkgbatch/copyright
%changelog
* {time.strftime("%a %b %d %Y", time.gmtime())} {_MAINTAINER} - {__version__}-1
- {_NEWS}
"""


def payload(library: Files, launcher: bytes, licences: bytes) -> Files:
    """Returns the files that both packages hold, with the manual page."""
    manual = Manpage(build_parser(), _data={"project_name": "pkgbatch", "description": _SUMMARY})
    return {
        **{f"{LIBRARY[1:]}/{name}": data for name, data in library.items()},
        "usr/bin/pkgbatch": launcher,
        "usr/share/doc/pkgbatch/copyright": licences,
        "usr/share/man/man1/pkgbatch.1.gz": gzip.compress(str(manual).encode(), mtime=0),
        "usr/share/bash-completion/completions/pkgbatch": _bash_completion(),
    }


def build_deb(files: Files, machine: str, folder: Path) -> None:
    kibibytes = sum(map(len, set(files.values()))) // 1024
    control = _CONTROL.format(architecture=DEBIAN_ARCHITECTURES[machine], kibibytes=kibibytes)
    own = {
        "usr/share/doc/pkgbatch/changelog.gz": gzip.compress(_CHANGELOG.encode(), mtime=0),
        "usr/share/lintian/overrides/pkgbatch": _LINTIAN_OVERRIDES.read_bytes(),
        "usr/share/zsh/vendor-completions/_pkgbatch": _zsh_completion(),
        "DEBIAN/control": control.encode(),
        "DEBIAN/postinst": f"#!/bin/sh\nset -e\n{_COMPILE}\n".encode(),
        "DEBIAN/prerm": f"#!/bin/sh\nset -e\n{_DELETE_BYTECODE}\n".encode(),
    }
    with tempfile.TemporaryDirectory() as scratch:
        tree = _write(Path(scratch, "tree"), {**files, **own})
        call("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", tree, folder)


def build_rpm(files: Files, machine: str, folder: Path) -> None:
    own = {"usr/share/zsh/site-functions/_pkgbatch": _zsh_completion()}
    with tempfile.TemporaryDirectory() as scratch:
        tree = _write(Path(scratch, "tree"), {**files, **own})
        Path(scratch, "spec").write_text(_SPEC)
        macros = {"tree": tree, "_topdir": scratch, "_rpmdir": folder}
        call(
            *("rpmbuild", "-bb", f"--target={machine}"),
            *(f"--define={name} {value}" for name, value in macros.items()),
            "--define=_build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm",
            Path(scratch, "spec"),
        )


def _bash_completion() -> bytes:
    """Returns the completion script. It offers file names wherever shtab has no words."""
    script = shtab.complete(build_parser(), "bash")
    return str(script).replace("\ncomplete ", "\ncomplete -o default ").encode()


def _zsh_completion() -> bytes:
    return str(shtab.complete(build_parser(), "zsh")).encode()


def _write(root: Path, files: Files) -> Path:
    """Writes the files under `root`, with modes that do not depend on the umask.

    Most of the libraries' files are the same for several Pythons. The copies become links.
    """
    originals: dict[bytes, Path] = {}
    for name, data in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        original = originals.setdefault(data, path)
        if data and original != path:
            path.symlink_to(os.path.relpath(original, path.parent))
        else:
            path.write_bytes(data)
    for path in (root, *root.rglob("*")):
        executable = path.is_dir() or (
            path.parent.name in ("bin", "DEBIAN") and path.name != "control"
        )
        path.chmod(0o755 if executable else 0o644)
    return root
