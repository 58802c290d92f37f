"""Builds images, each once for a given recipe.

Debian's come straight from its packages, so that no image registry is needed.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from containers.podman import HERE, LIMITS, PODMAN, Container, call

ROOT = HERE.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pkgbatch-tests"

DEBIAN = {
    "bullseye": "dnf python3-dnf python2.7",
    "bookworm": "dnf python3-dnf dnf-plugins-core",
    "trixie": "dnf python3-dnf dnf-plugins-core",
    "sid": "dnf5 python3-libdnf5",
}
RECIPES = {
    "ubuntu": ("debian", {"BASE": "docker.io/library/ubuntu:24.04"}),
    "amazon": ("rhel", {"BASE": "docker.io/library/amazonlinux:2023"}),
    "fedora": ("fedora", {}),
    "rhel8": ("rhel", {"BASE": "docker.io/library/almalinux:8", "PYTHON": "python3.11"}),
    "rhel9": ("rhel", {"BASE": "docker.io/library/almalinux:9"}),
    "rhel10": ("rhel", {"BASE": "docker.io/library/almalinux:10"}),
    "centos7": ("centos7", {}),
}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@contextmanager
def exclusively(name: str) -> Iterator[None]:
    """Holds a lock by this name, so that only one of the test processes builds each thing."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{digest(name)}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached_folder(name: str, build: Callable[[Path], None]) -> Path:
    """Returns a folder of the cache, which is there only once it is built in full."""
    folder = CACHE / name
    with exclusively(str(folder)):
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            build(draft)
            draft.rename(folder)
    return folder


def _once(name: str, recipe: object, build: Callable[[str], object]) -> str:
    repository = f"localhost/pkgbatch-{name}"
    image = f"{repository}:{digest(recipe)}"
    with exclusively(repository):
        tags = call(*PODMAN, "images", "--format={{.Repository}}:{{.Tag}}", repository).split()
        if image not in tags:
            build(image)
            for outdated in (tag for tag in tags if tag.startswith(f"{repository}:")):
                subprocess.run([*PODMAN, "rmi", outdated], capture_output=True, check=False)
    return image


def host_certificates() -> dict[str, Path]:
    """Returns the mount that makes pip in a container trust what pip outside trusts."""
    path = os.environ.get("PIP_CERT") or os.environ.get("SSL_CERT_FILE")
    return {"/run/ca.pem": Path(path)} if path else {}


def bootstrap(suite: str, *packages: str) -> str:
    def build(image: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            # A cached or an archived index may be past its date; its signature is still checked.
            expiry = '--aptopt=Acquire::Check-Valid-Until "false"'
            extras = (f"--include={package}" for package in packages)
            call("mmdebstrap", "--variant=apt", expiry, *extras, suite, f"{folder}/root.tar")
            call(*PODMAN, "import", f"{folder}/root.tar", image)

    name = "-".join([suite, *packages])
    return _once(f"base-{name}", name, build)


def from_containerfile(name: str, recipe: str, arguments: Mapping[str, str]) -> str:
    file = HERE / f"{recipe}.Containerfile"

    def build(image: str) -> None:
        options = [f"--build-arg={key}={value}" for key, value in arguments.items()]
        for inside, outside in host_certificates().items():
            options += [
                f"--volume={outside}:{inside}:ro",
                f"--build-arg=PIP_CERT={inside}",
            ]
        if "PIP_INDEX_URL" in os.environ:
            options.append("--build-arg=PIP_INDEX_URL")
        call(
            *(*PODMAN, "build", "--network=host", "--layers=false", *LIMITS, *options),
            *(f"--file={file}", f"--tag={image}", HERE),
        )

    return _once(name, (file.read_text(), arguments), build)


@cache
def system(name: str) -> str:
    """Returns the image for a Debian suite or a recipe. Any other name is itself an image."""
    if name in DEBIAN:
        return from_containerfile(name, "debian", {"BASE": bootstrap(name), "DNF": DEBIAN[name]})
    if name in RECIPES:
        return from_containerfile(name, *RECIPES[name])
    # A tag may move, and then what was derived from it must be built again.
    return call(*PODMAN, "image", "inspect", "--format={{.Id}}", name).strip()


@cache
def bare(suite: str, *packages: str) -> str:
    """Returns Debian with only these packages added: it has no pip and nothing of the harness."""
    arguments = {"BASE": bootstrap(suite), "PACKAGES": " ".join(packages)}
    return from_containerfile(f"bare-{suite}", "bare", arguments)


@cache
def engines() -> str:
    return from_containerfile("engines", "engines", {"BASE": system("bookworm")})


@cache
def engines_beside_dnf5() -> str:
    """Returns Debian unstable with Salt 3008 and Ansible. Its Python is too new for Salt 3006."""
    script = """
        apt-get update
        apt-get install -y --no-install-recommends gcc libc6-dev python3-dev
        for pair in salt3008:salt==3008.* ansible:ansible-core; do
            python3 -m venv /opt/${pair%:*}
            /opt/${pair%:*}/bin/pip install -q --no-cache-dir "${pair#*:}" pydantic PyYAML rich
        done
    """
    image = derive("sid-engines", system("sid"), script, network="host")
    # Unlike the releases, unstable comes without useradd.
    script = "apt-get install -y --no-install-recommends passwd"
    return derive("sid-engines-accounts", image, script, network="host")


def derive(
    name: str,
    base: str,
    script: str,
    *,
    mounts: Mapping[str, Path] | None = None,
    network: str = "none",
    shared: bool = False,
) -> str:
    """Returns the image that a script makes. A mounted folder's name must identify its contents.

    What is mounted usually differs between checkouts, so each has its own image, unless `shared`.
    """

    def build(image: str) -> None:
        trusted = host_certificates() if network == "host" else {}
        options = [f"--env=PIP_CERT={path}" for path in trusted]
        volumes = {**trusted, **(mounts or {})}
        with closing(
            Container(base, mounts=volumes, network=network, options=options)
        ) as container:
            container.sh(script, timeout=900)
            call(*PODMAN, "commit", "--pause=false", container.name, image)

    own = mounts and not shared
    return _once(f"{name}-{digest(ROOT)}" if own else name, (base, script, mounts), build)


@cache
def behind(suite: str) -> str:
    """Returns Debian as of its last point release, with the lists of all that has come since."""
    script = f"""
        apt-get update
        main() {{ apt-cache madison "$@" | awk '/ {suite}\\/main / {{print $1 "=" $3}}'; }}
        names=$(dpkg-query -Wf '${{Package}} ')
        DEBIAN_FRONTEND=noninteractive apt-get install -y --allow-downgrades $(main $names)
        apt-get clean
        apt-cache gencaches
    """
    return with_pkgbatch(
        f"{suite}-behind", derive(f"{suite}-behind", system(suite), script, network="host")
    )


def with_systemd(name: str, base: str) -> str:
    script = """
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends systemd
    """
    return derive(f"{name}-systemd", base, script, network="host")


@cache
def wheel() -> Path:
    """Returns the wheel of the source as it is now."""
    files = [ROOT / "pyproject.toml", *sorted((ROOT / "pkgbatch").rglob("*"))]
    source = [
        (str(f.relative_to(ROOT)), f.read_bytes())
        for f in files
        if f.is_file() and f.suffix != ".pyc"
    ]
    folder = CACHE / f"wheel-{digest(source)}"
    with exclusively("wheel"):
        if not list(folder.glob("*.whl")):
            call(
                sys.executable,
                "-m",
                "hatchling",
                "build",
                "--target=wheel",
                f"--directory={folder}",
                cwd=ROOT,
            )
    return next(folder.glob("*.whl"))


def with_pkgbatch(name: str, base: str) -> str:
    """Returns the image with the wheel installed in each of its Python environments."""
    script = """
        for environment in /opt/pkgbatch /opt/salt* /opt/ansible; do
            [ -d $environment ] || continue
            $environment/bin/pip install -q --no-index --no-deps /wheel/*.whl
        done
        ln -s /opt/pkgbatch/bin/pkgbatch /usr/local/bin/pkgbatch
    """
    return derive(f"{name}-installed", base, script, mounts={"/wheel": wheel().parent})
