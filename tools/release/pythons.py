"""Finds a Python that can run pkgbatch on this host, or the command that brings one.

The bundled libraries are compiled for certain Pythons and machines. Any other Python will do if it
has libraries of its own. The launcher's Python imports this module, and so does the Ansible module,
through a link in the collection. It must therefore run on Python 3.6.
"""

import os
import re
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Iterable, Iterator, List, NamedTuple, Optional, Tuple

VERSIONS = ("3.15", "3.14", "3.13", "3.12", "3.11", "3.10", "3.9")
MACHINES = ("x86_64", "aarch64")
OLDEST_PYDANTIC, OLDEST_YAML = "2.11", "5.4"

# This is the place for a Python, or a virtual environment, that the distribution cannot supply.
_ENVIRONMENT = "/usr/local/lib/pkgbatch"
FOLDERS = ("/usr/bin", "/usr/local/bin", f"{_ENVIRONMENT}/bin")
# Of the releases with dnf, only RHEL 8 has too old a Python. It maintains this one to its end.
FOR_RHEL_8 = "python3.12"
DEBIAN_LIKE = "^ID(_LIKE)?=.*(debian|ubuntu)"
FROM_ELSEWHERE = (
    f"UV_PYTHON_INSTALL_DIR=/opt/python uv venv --seed --python 3.12 {_ENVIRONMENT}"
    "  # for uv, see https://docs.astral.sh/uv"
)

_QUESTION = """
import importlib.machinery, sys
def version(library):
    try:
        return __import__(library).__version__
    except Exception:
        return ""
pydantic = version("pydantic_core") and version("pydantic")
suffix = importlib.machinery.EXTENSION_SUFFIXES[0]
print("", sys.executable, sys.version, suffix, pydantic, version("yaml"), "", sep="\\0")
"""


class NoPythonError(Exception):
    """No installed Python can run pkgbatch. The message has the cure."""


class Python(NamedTuple):
    """This is what a Python says of itself. A library that it cannot import has no version."""

    path: str
    version: str
    suffix: str
    pydantic: str
    yaml: str

    @property
    def part(self) -> Optional[str]:
        return part_for(self.suffix)

    @property
    def is_new_enough(self) -> bool:
        return _numbers(self.version) >= _numbers(VERSIONS[-1])

    @property
    def has_libraries(self) -> bool:
        has_pydantic = _numbers(OLDEST_PYDANTIC) <= _numbers(self.pydantic) < (3,)
        return has_pydantic and _numbers(self.yaml) >= _numbers(OLDEST_YAML)


def part_name(version: str, machine: str) -> str:
    return f"python{version}-{machine}"


def part_for(suffix: str) -> Optional[str]:
    """Names the bundled libraries for a Python whose compiled modules end so, if there are any.

    Neither a Python's name nor `uname` would show a free-threaded or a 32-bit build.
    """
    found = re.fullmatch(r"\.cpython-3(\d+)-(\w+)-linux-gnu\.so", suffix)
    if found and f"3.{found[1]}" in VERSIONS and found[2] in MACHINES:
        return part_name(f"3.{found[1]}", found[2])
    return None


def choose(folders: Iterable[str] = FOLDERS) -> Python:
    """Returns the first Python that the bundled libraries fit, or else one that has its own."""
    unfit = []
    for python in filter(None, map(_ask, _installed(folders))):
        if python.part:
            return python
        unfit.append(python)
    for python in unfit:
        if python.is_new_enough and python.has_libraries:
            return python
    raise NoPythonError(_refusal(unfit))


def _installed(folders: Iterable[str]) -> Iterator[str]:
    """Yields each folder's default Python, and then its others from the newest down."""
    # /bin is often a link to /usr/bin. A relative folder would depend on where pkgbatch is run.
    for folder in dict.fromkeys(map(os.path.realpath, filter(os.path.isabs, folders))):
        try:
            names = sorted(n for n in os.listdir(folder) if re.fullmatch(r"python3(\.\d+t?)?", n))
        except OSError:
            continue
        names.sort(key=lambda name: (name == "python3", _numbers(name)), reverse=True)
        paths = [os.path.join(folder, name) for name in names]
        targets = list(map(os.path.realpath, paths))
        yield from (path for n, path in enumerate(paths) if targets[n] not in targets[:n])


def _ask(path: str) -> Optional[Python]:
    answer = (_output([path, "-I", "-c", _QUESTION]) or "").split("\0")[1:-1]
    return Python(*answer) if len(answer) == len(Python._fields) else None


def _refusal(unfit: List[Python]) -> str:
    found = ", ".join(f"{python.path} ({python.suffix.split('.')[1]})" for python in unfit)
    return (
        f"pkgbatch needs Python {VERSIONS[-1]} to {VERSIONS[0]} on {' or '.join(MACHINES)}, or "
        f"another Python from {VERSIONS[-1]} with pydantic {OLDEST_PYDANTIC} and PyYAML "
        f"{OLDEST_YAML} or later.\n"
        f"This host has {found or 'no Python 3 in /usr/bin'}. Run this as root:\n"
        f"    {' && '.join(_cure(unfit))}"
    )


def _cure(unfit: List[Python]) -> List[str]:
    """Returns the commands after which pkgbatch starts. It prefers the distribution's packages."""
    manager = _manager()
    base = next((python for python in unfit if python.is_new_enough), None)
    if base:
        is_the_systems = manager and base.path == "/usr/bin/python3"
        if is_the_systems and _offers(manager, "python3-pydantic", OLDEST_PYDANTIC):
            yaml = "python3-yaml" if manager == "apt-get" else "python3-pyyaml"
            return [f"{manager} install python3-pydantic {yaml}"]
        return _environment_for(base.path, manager)
    package = _packaged_python(manager)
    if not package:
        return [FROM_ELSEWHERE]
    install = [f"{manager} install {package}"]
    if any(f"-{machine}-" in EXTENSION_SUFFIXES[0] for machine in MACHINES):
        return install
    return install + _environment_for(f"/usr/bin/{package}", manager)


def _environment_for(python: str, manager: str) -> List[str]:
    libraries = f"'pydantic>={OLDEST_PYDANTIC},<3' 'PyYAML>={OLDEST_YAML}'"
    commands = [f"{python} -m venv {_ENVIRONMENT}", f"{_ENVIRONMENT}/bin/pip install {libraries}"]
    folder, name = os.path.split(python)
    if manager == "apt-get" and folder == "/usr/bin":  # Debian packages venv apart.
        return ["apt-get update", f"apt-get install {name}-venv", *commands]
    return commands


def _packaged_python(manager: str) -> Optional[str]:
    if manager == "dnf":
        return FOR_RHEL_8
    packages = (f"python{version}" for version in VERSIONS)
    return next((name for name in packages if manager and _offers(manager, name, "3")), None)


def _manager() -> str:
    """Returns apt-get, dnf or nothing. No release with yum 3 packages what pkgbatch needs."""
    if os.path.exists("/etc/os-release"):
        with open("/etc/os-release", errors="replace") as release:
            if re.search(DEBIAN_LIKE, release.read(), re.MULTILINE):
                return "apt-get"
    return "dnf" if os.path.exists("/usr/bin/dnf") else ""


def _offers(manager: str, package: str, oldest: str) -> bool:
    """Asks the metadata that the host already has, so that a refusal needs no network."""
    if manager == "apt-get":
        return (
            _output(["/usr/bin/apt-get", "-s", "satisfy", f"{package} (>= {oldest})"]) is not None
        )
    query = ["--quiet", "--cacheonly", "repoquery", f"--whatprovides={package} >= {oldest}"]
    return package in (_output(["/usr/bin/dnf", *query]) or "")


def _output(command: List[str]) -> Optional[str]:
    """Returns what the command prints, or None if it fails."""
    import subprocess  # This is slow to import, and most runs ask nothing.

    quiet = subprocess.DEVNULL
    try:
        return os.fsdecode(subprocess.check_output(command, stdin=quiet, stderr=quiet, timeout=60))
    except (OSError, subprocess.SubprocessError):
        return None


def _numbers(version: str) -> Tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
