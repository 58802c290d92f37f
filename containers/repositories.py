"""Publishes fixtures as signed apt and rpm repositories."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from containers.images import cached_folder, digest
from containers.packages import RPM_ARCHES, Fixture, build_deb, build_rpm
from containers.podman import HERE, call

UNTRUSTED = "untrusted"
"""The repository whose key no host knows."""
EXPIRING = "expiring"
"""The repository whose key is there twice: as expiring.asc, and out of date as expired.asc."""
NOT_AUTOMATIC = "backports"
"""The repository that apt uses only when asked."""
SECURITY = "stable-security"
"""A security archive to apt. To rpm, the repository whose packages each have an advisory."""

_SIGNERS = {UNTRUSTED: "stranger", EXPIRING: "expiring"}
_LONG_AGO = "--faked-system-time=20200101T000000"


def publish(fixtures: Sequence[Fixture], groups: str = "", groups_in: str = "main") -> Path:
    """A folder with FAMILY/REPO/ and the public keys. `groups` is comps XML."""
    builders = [(HERE / name).read_text() for name in ("packages.py", "repositories.py")]

    def build(folder: Path) -> None:
        shutil.copytree(keys / "public", folder, dirs_exist_ok=True)
        with tempfile.TemporaryDirectory() as keyring:
            shutil.copytree(keys / "secret", keyring, dirs_exist_ok=True)
            _Publisher(folder, keyring).publish(fixtures, {groups_in: groups})
            call("gpgconf", "--homedir", keyring, "--kill", "gpg-agent")

    keys = cached_folder("keys", _make_keys)
    trusted = (keys / "public" / "fingerprint").read_text()
    return cached_folder(f"repositories-{digest(fixtures, groups, builders, trusted)}", build)


def _make_keys(folder: Path) -> None:
    """Every published folder has the same keys, so a host may use several folders."""
    secret, public = folder / "secret", folder / "public"
    secret.mkdir(0o700)
    public.mkdir()

    def gpg(*arguments: str) -> str:
        return call("gpg", "--batch", "--homedir", secret, *arguments, cwd=public)

    def fingerprint(name: str) -> str:
        return str(re.findall(r"fpr:+(\w+)", gpg("--with-colons", "--list-keys", name))[0])

    generate = ("--passphrase=", "--quick-generate-key")
    for key in ("trusted", "stranger"):
        gpg(*generate, f"<{key}@localhost>", "rsa2048", "sign", "never")
    gpg("--armor", "--output=key.asc", "--export", "<trusted@localhost>")
    gpg("--output=key.gpg", "--export", "<trusted@localhost>")
    gpg("--output=both.gpg", "--export")
    (public / "fingerprint").write_text(fingerprint("<trusted@localhost>"))
    name = "<expiring@localhost>"
    gpg(_LONG_AGO, *generate, name, "rsa2048", "sign", "1d")
    gpg("--armor", "--output=expired.asc", "--export", name)
    gpg("--quick-set-expire", fingerprint(name), "never")
    gpg("--armor", "--output=expiring.asc", "--export", name)
    call("gpgconf", "--homedir", secret, "--kill", "gpg-agent")
    for socket in secret.glob("S.*"):  # the agent removes them only after a moment
        socket.unlink(missing_ok=True)


class _Publisher:
    def __init__(self, root: Path, keyring: str) -> None:
        self._root = root
        self._keyring = keyring

    def _gpg(self, *arguments: str | Path) -> None:
        call("gpg", "--batch", "--homedir", self._keyring, *arguments)

    def publish(self, fixtures: Sequence[Fixture], groups: Mapping[str, str]) -> None:
        for repo in dict.fromkeys(fixture.repo for fixture in fixtures):
            members = [fixture for fixture in fixtures if fixture.repo == repo]
            key = f"<{_SIGNERS.get(repo, 'trusted')}@localhost>"
            self._apt(self._root / "apt" / repo, [f for f in members if f.only != "rpm"], key)
            self._rpm(
                self._root / "rpm" / repo,
                [f for f in members if f.only != "apt"],
                key,
                groups.get(repo, ""),
            )

    def _apt(self, folder: Path, fixtures: Sequence[Fixture], key: str) -> None:
        folder.mkdir(parents=True)
        for fixture in fixtures:
            build_deb(fixture, folder)
        (folder / "Packages").write_text(call("apt-ftparchive", "packages", ".", cwd=folder))
        header = f"Suite: {folder.name}\n" + (
            "NotAutomatic: yes\n" if folder.name == NOT_AUTOMATIC else ""
        )
        (folder / "Release").write_text(header + call("apt-ftparchive", "release", ".", cwd=folder))
        if folder.name != UNTRUSTED and any(fixture.signed for fixture in fixtures):
            self._gpg(
                f"--local-user={key}",
                f"--output={folder}/InRelease",
                "--clearsign",
                folder / "Release",
            )

    def _rpm(self, folder: Path, fixtures: Sequence[Fixture], key: str, groups: str) -> None:
        folder.mkdir(parents=True)
        with ThreadPoolExecutor() as pool:
            built = list(pool.map(lambda fixture: build_rpm(fixture, folder), fixtures))
        if signed := [path for fixture, path in zip(fixtures, built) if fixture.signed]:
            settings = (
                f"_gpg_name {key}",
                f"_gpg_path {self._keyring}",
                f"__gpg {shutil.which('gpg')}",
            )
            call("rpmsign", "--addsign", *(f"--define={setting}" for setting in settings), *signed)
        options = ["--general-compress-type=gz"]  # Newer releases choose zstd, which yum lacks.
        if groups:
            (folder / "comps.xml").write_text(groups)
            options.append("--groupfile=comps.xml")
        call("createrepo_c", *options, folder)
        if folder.name == SECURITY:
            (folder / "updateinfo.xml").write_text(_advisories(fixtures))
            call("modifyrepo_c", "--compress-type=gz", "updateinfo.xml", "repodata", cwd=folder)
        if signed:
            index = folder / "repodata" / "repomd.xml"
            self._gpg(f"--local-user={key}", "--armor", "--detach-sign", index)


def _advisories(fixtures: Sequence[Fixture]) -> str:
    updates = []
    for number, fixture in enumerate(fixtures):
        epoch, _, build = fixture.version.rpartition(":")
        version, release = build.split("-")
        package = (
            f'<package name="{fixture.name}" epoch="{epoch or 0}" version="{version}" '
            f'release="{release}" arch="{RPM_ARCHES[fixture.arch]}">'
            "<filename>f</filename></package>"
        )
        updates.append(
            f'<update type="security" status="final" from="tests" version="1"><id>FIX-{number}</id>'
            '<title>a fix</title><issued date="2020-01-01 00:00:00"/>'
            f"<pkglist><collection><name>all</name>{package}</collection></pkglist></update>"
        )
    return f"<updates>{''.join(updates)}</updates>"
