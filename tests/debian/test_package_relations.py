"""What the native solvers bring with the .rpm and the .deb, and how they upgrade to them.

The repositories are invented, but have the names and the provides of the distributions that they
stand for, since those are what the packages ask for. So these tests run only on Debian, whose rpm
database has none of those names, and they never install the .debs that have real names.
"""

from functools import partial

import pytest

from containers import images
from containers.packages import Fixture
from containers.repositories import publish
from pkgbatch import __version__
from tests.support import artefacts
from tests.support.host import Host, with_fixtures

pytestmark = pytest.mark.long

SYSTEMS = {"apt": "bookworm", "dnf": "trixie", "dnf5": "sid"}

base, rhel8, fedora, future = (
    partial(Fixture, repo=repo, only="rpm") for repo in ("base", "rhel8", "fedora", "future")
)
BASE = ("glibc", "libgcc", "findutils")
RPMS = (
    base("glibc", provides="libc.so.6(GLIBC_2.17)(64bit)"),
    base("libgcc", provides="libgcc_s.so.1()(64bit)"),
    base("findutils"),
    rhel8("platform-python", "3.6.8-1", provides="python(abi) = 3.6"),
    rhel8("python36", "3.6.8-1", provides="python3 = 3.6.8-1", requires="platform-python"),
    rhel8("python38", "3.8.17-1", provides="python(abi) = 3.8"),
    rhel8("python39", "3.9.20-1", provides="python(abi) = 3.9"),
    rhel8("python3.11", "3.11.13-1", provides="python(abi) = 3.11"),
    rhel8("python3.12", "3.12.11-1", provides="python(abi) = 3.12"),
    rhel8("python3-dnf", "4.7.0-1", requires="python(abi) = 3.6"),
    rhel8("dnf", "4.7.0-1", requires="python3-dnf"),
    fedora("dnf5", "5.4.0-1", provides="dnf = 5.4.0-1"),
    fedora("python3.11", "3.11.13-1"),
    fedora("python3.12", "3.12.11-1"),
    *(
        fixture
        for release, abi, build in ((fedora, "3.15", "1"), (future, "3.16", "2"))
        for needs in [f"python(abi) = {abi}"]
        for fixture in (
            release("python3", f"{abi}.0~rc1-1", provides=needs),
            release("python3-dnf", f"4.24.0-{build}", requires=needs),
            release("python3-libdnf5", f"5.4.0-{build}", requires=needs),
            release("python3-pydantic", f"2.14.0-{build}", requires=needs),
            release("python3-pyyaml", f"6.0.5-{build}", requires=needs),
        )
    ),
)
DEBS = (
    Fixture("python3", "3.16.0~rc1-1", "future", only="apt", fields={"Multi-Arch": "allowed"}),
    Fixture("python3-apt", "9.0-1", "future", only="apt"),
    Fixture("python3-pydantic", "2.14.0-1", "future", only="apt"),
    Fixture("python3-yaml", "6.0.5-1", "future", only="apt"),
)
# The first release had one package for every machine, with the libraries side by side.
FIRST_RELEASE = Fixture(
    "pkgbatch",
    "0.1.0-1",
    "first",
    files={
        "/usr/bin/pkgbatch": "",
        "/usr/lib/pkgbatch/__main__.py": "",
        "/usr/lib/pkgbatch/typing_extensions.py": "",
    },
    scripts={"preun": "find /usr/lib/pkgbatch -name __pycache__ -prune -exec rm -rf {} +"},
)


@pytest.fixture
def start(request):
    def start(provider, *repos):
        system = SYSTEMS[provider]
        image = with_fixtures(f"{system}-{provider}", images.system(system), provider)
        volumes = {"/dist": artefacts.build(), "/own": publish((*RPMS, *DEBS, FIRST_RELEASE))}
        host = Host(image, provider, volumes=volumes)
        request.addfinalizer(host.close)
        return host.subscribe(*repos)

    return start


def added_by(host, verb, *arguments):
    before = host.installed().keys()
    host.native(verb, *arguments)
    return host.installed().keys() - before - {"pkgbatch"}


@pytest.mark.parametrize(
    ("installed", "flags", "brought"),
    [
        ([], [], {"python3.12"}),
        (["python36", "python38"], [], {"python3.12"}),
        (["python39"], [], set()),
        ([], ["--exclude=python3.1?"], {"python39"}),
    ],
    ids=["minimal", "old-pythons", "python39", "rhel-8.6"],
)
def test_on_rhel_8_the_rpm_brings_a_python_that_fits(start, installed, flags, brought):
    host = start("dnf", "base", "rhel8")
    host.have(*BASE, "dnf", *installed)
    assert added_by(host, "install", *flags, "/dist/*.rpm") == brought


def test_beside_dnf_4_the_rpm_brings_its_bindings_and_never_dnf5(start):
    host = start("dnf", "base", "rhel8")
    assert {"python3-dnf", *BASE} <= added_by(host, "install", "/dist/*.rpm")
    host.have("dnf")
    host.native("remove", "--noautoremove", "pkgbatch")
    assert added_by(host.subscribe("fedora"), "install", "/dist/*.rpm") == set()


@pytest.mark.parametrize("installed", [[], ["python3-dnf"]], ids=["no-python", "python3-dnf"])
def test_on_fedora_the_rpm_brings_libdnf5_and_with_a_later_python_its_libraries(start, installed):
    host = start("dnf5", "base", "fedora")
    host.have(*BASE, "dnf5", *installed)
    assert added_by(host, "install", "/dist/*.rpm") - {"python3"} == {"python3-libdnf5"}
    host.subscribe("future")
    assert added_by(host, "upgrade") == {"python3-pydantic", "python3-pyyaml"}


@pytest.mark.parametrize("provider", ["dnf", "dnf5"])
def test_dnf_is_asked_whether_it_offers_the_libraries(start, provider):
    host = start(provider, "base")
    host.sh("rm /etc/os-release; [ -e /usr/bin/dnf ] || ln -s dnf5 /usr/bin/dnf")
    host.sh(artefacts.AS_ON_S390X)
    assert " -m venv " in host.run("/dist/pkgbatch --version").err
    refusal = host.subscribe("fedora").run("/dist/pkgbatch --version").err
    assert refusal.endswith(" dnf install python3-pydantic python3-pyyaml\n")


def test_with_a_later_python_the_deb_brings_its_libraries(start):
    simulated = start("apt", "future").native("install", "--simulate", "python3", "/dist/*.deb")
    brought = {line.split()[1] for line in simulated.splitlines() if line.startswith("Inst ")}
    assert brought == {"pkgbatch", *(fixture.name for fixture in DEBS)}


@pytest.mark.parametrize("provider", SYSTEMS)
def test_the_package_for_one_machine_replaces_that_for_all(start, provider):
    host = start(provider, "first", *(() if provider == "apt" else ("base", "fedora")))
    host.have("pkgbatch")
    host.sh("python3 -m compileall /usr/lib/pkgbatch")
    host.native(*(("install", "/dist/*.deb") if host.apt else ("upgrade", "/dist/*.rpm")))
    assert host.installed()["pkgbatch"].removesuffix("-1") == __version__
    assert not host.exists("/usr/lib/pkgbatch/typing_extensions.py")
    host.sh(f"pkgbatch install --provider {provider} app")
    host.native("remove", "pkgbatch")
    assert ("app" in host.installed(), host.exists("/usr/lib/pkgbatch")) == (True, False)
