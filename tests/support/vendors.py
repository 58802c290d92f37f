"""Builds repositories as vendors lay them out, with keys of every shape, to serve on loopback."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from containers.images import CACHE, digest, exclusively
from containers.packages import Fixture, build_deb, build_rpm
from containers.podman import call

_LONG_AGO = "--faked-system-time=20200101T000000"
_TRUST = """
if command -v update-ca-trust; then
    cp /srv/authority.pem /etc/pki/ca-trust/source/anchors/; update-ca-trust
else
    cat /srv/authority.pem >> /etc/ssl/certs/ca-certificates.crt
fi
"""
_DUMP = """
import sys
if sys.argv[1] == "yum":
    import yum
    base = yum.YumBase()
    base.preconf.debuglevel = 0
    base.conf.reposdir = [sys.argv[2]]
    repos = base.repos.repos
else:
    import dnf
    base = dnf.Base()
    base.conf.read()
    base.conf.substitutions.update_from_etc("/")
    base.conf.reposdir = [sys.argv[2]]
    base.read_all_repos()
    repos = base.repos
print(repos[sys.argv[3]].dump())
"""


class Archive(NamedTuple):
    """One suite of an apt repository."""

    path: str
    suite: str
    fields: Mapping[str, str]
    packages: Sequence[Fixture]
    """The `repo` of each is its component, unless the suite is flat."""
    signer: str = "one"
    detached: bool = False


class Publisher:
    """Keys are made when they are first named. One whose name ends in -sub signs by a subkey."""

    def __init__(self, root, keyring):
        self.root, self._keyring, self._fingerprints = root, keyring, {}

    def gpg(self, *arguments):
        return call("gpg", "--batch", "--yes", "--homedir", self._keyring, *arguments)

    def key(self, name, expiry="never"):
        if name not in self._fingerprints:
            uid = f"<{name}@vendor.test>"
            self.gpg(_LONG_AGO, "--passphrase=", "--quick-gen-key", uid, "rsa2048", "sign", expiry)
            listed = self.gpg("--with-colons", "--list-keys", uid)
            self._fingerprints[name] = re.findall(r"fpr:+(\w+)", listed)[0]
            self.write(f"keys/{name}.fingerprint", self._fingerprints[name])
            if name.endswith("-sub"):
                self.add_subkey(name)
        return self._fingerprints[name]

    def add_subkey(self, name):
        self.gpg("--passphrase=", "--quick-add-key", self.key(name), "rsa2048", "sign", "never")

    def revoke_subkey(self, name):
        answers = self.write("revoking", "key 1\nrevkey\ny\n1\n\ny\nsave\n")
        self.gpg("--passphrase=", f"--command-file={answers}", "--edit-key", self.key(name))

    def revoke(self, name):
        certificate = Path(self._keyring, "openpgp-revocs.d", f"{self.key(name)}.rev")
        certificate.write_text(certificate.read_text().replace(":-----BEGIN", "-----BEGIN"))
        self.gpg("--import", certificate)

    def export(self, path, *names, armour=True):
        target = self.write(path, "")
        options = ["--armor"] if armour else []
        self.gpg(*options, f"--output={target}", "--export", *map(self.key, names))

    def write(self, path, text):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
        return target

    def apt(self, archive):
        base = self.root / archive.path
        flat = archive.suite.endswith("/")
        top = base / archive.suite.lstrip("/") if flat else base / "dists" / archive.suite
        components = list(dict.fromkeys(package.repo for package in archive.packages))
        for component in components:
            pool = top if flat else base / "pool" / archive.suite / component
            pool.mkdir(parents=True, exist_ok=True)
            for package in archive.packages:
                if package.repo == component:
                    build_deb(package, pool)
            index = call("apt-ftparchive", "packages", pool.relative_to(base), cwd=base)
            self.write(top / ("" if flat else f"{component}/binary-amd64") / "Packages", index)
        layout = {} if flat else {"Architectures": "amd64", "Components": " ".join(components)}
        header = "".join(f"{k}: {v}\n" for k, v in {**layout, **archive.fields}.items())
        release = self.write(top / "Release", header + call("apt-ftparchive", "release", top))
        how = ("Release.gpg", "-abs") if archive.detached else ("InRelease", "--clearsign")
        self.gpg("-u", self.key(archive.signer), f"--output={top / how[0]}", how[1], release)

    def rpm(self, path, signers, metadata=None):
        """`signers` has the name of the key for each package, and `metadata` the one for that."""
        folder = self.root / path
        folder.mkdir(parents=True)
        for package, signer in signers:
            built = build_rpm(package, folder)
            if not signer:
                continue
            settings = (
                f"_gpg_name {self.key(signer)}",
                f"_gpg_path {self._keyring}",
                f"__gpg {shutil.which('gpg')}",
            )
            defines = (f"--define={setting}" for setting in settings)
            call("rpmsign", "--addsign", *defines, built)
        call("createrepo_c", "--general-compress-type=gz", folder)  # yum cannot read zstd.
        if metadata:
            self.gpg("-u", self.key(metadata), "-abs", folder / "repodata/repomd.xml")

    def certificate(self, hosts=()):
        """Writes tls.pem for the server, and authority.pem for the clients."""
        names = ",".join(f"DNS:{host}" for host in ("localhost", *hosts))
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650"]
        request += ["-subj", "/CN=vendors", "-addext", f"subjectAltName={names}"]
        call(*request, "-keyout", "tls.pem", "-out", "authority.pem", cwd=self.root)
        parts = [(self.root / name).read_text() for name in ("tls.pem", "authority.pem")]
        self.write("tls.pem", "".join(parts))


@contextmanager
def _keyring():
    with tempfile.TemporaryDirectory() as keyring:
        try:
            yield keyring
        finally:
            subprocess.run(["gpgconf", "--homedir", keyring, "--kill", "gpg-agent"], check=False)


def published(build, *inputs):
    """Returns the folder that `build` fills through a `Publisher`. `inputs` decide its contents."""
    folder = CACHE / f"vendors-{digest(inputs, Path(__file__).read_text())}"
    with exclusively(str(folder)):
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            with _keyring() as keyring:
                build(Publisher(draft, keyring))
            draft.rename(folder)
    return folder


def visit(new_host, folder, *, trusting=True):
    """Returns a host with a copy of the folder as /srv, which may trust its certificate."""
    host = new_host(options=[f"--volume={folder}:/vendors:ro"])
    host.sh("cp -r /vendors/. /srv; chmod -R a+rX /srv")
    if trusting:
        host.sh(_TRUST)
    return host


def serve_https(host, *options, port=443):
    host.serve("--tls /srv/tls.pem", f"--port {port}", *options, folder="/srv")
    return f"https://localhost:{port}"


def rpm_settings(host, name, folder="/etc/yum.repos.d"):
    """Returns every setting of a repository, as the manager itself reads it."""
    if host.provider == "dnf5":
        text = host.sh(f"dnf5 --setopt=reposdir={folder} --dump-repo-config={name}")
    else:
        python = f"PYTHONIOENCODING=utf-8 $(sed -n '1s/^#!//p' $(command -v {host.provider}))"
        text = host.sh(f"{python} - {host.provider} {folder} {name}", stdin=_DUMP)
    return dict(re.findall(r"^(\w+) ?[=:] ?(.*)", re.sub(r"\n[ \t]+", " ", text), re.MULTILINE))


def priorities(host):
    """Returns what `apt-cache policy` gives each index, by its URI, suite and component."""
    row = re.compile(r"^ *(-?\d+) (.*?) +(?:amd64 |i386 |all )?Packages$", re.MULTILINE)
    rows = row.findall(host.sh("apt-cache policy"))
    return {index: int(priority) for priority, index in rows}


def require_working_apt(host):
    done = host.run("apt-get update")
    complaints = re.findall(r"^(?:E:|Err:|W: (?!Target )).*", done.out + done.err, re.MULTILINE)
    assert (done.code, complaints) == (0, []), done
