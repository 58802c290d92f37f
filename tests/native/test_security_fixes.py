"""An upgrade leaves no fix out in silence, and moves nothing that it must skip."""

import pytest

from containers.packages import Fixture
from containers.repositories import SECURITY
from tests.support.plans import gone, new, pin, state

KERNEL = {"Source": "linux"}
FIXTURES = [
    *(Fixture(name, repo="base") for name in ("plain", "blocked", "twice", "rival", "needy")),
    Fixture("plain", "2.0-1", repo=SECURITY),
    Fixture("blocked", "2.0-1", repo=SECURITY, requires="nowhere"),
    Fixture("twice", "2.0-1", repo=SECURITY),
    Fixture("twice", "3.0-1", repo="base", conflicts="rival"),
    Fixture("needy", "2.0-1", repo=SECURITY, requires="image-2"),
    Fixture("image-2", repo=SECURITY),
    Fixture("headers", repo="base", only="apt", fields=KERNEL),
    Fixture("headers", "2.0-1", repo=SECURITY, only="apt", fields=KERNEL),
    Fixture("image", repo="base", only="apt", fields=KERNEL),
    Fixture("image", "2.0-1", repo=SECURITY, only="apt", requires="image-2", fields=KERNEL),
    Fixture("retired", repo="base", only="rpm"),
    Fixture("replacement", repo=SECURITY, only="rpm", obsoletes="retired"),
    Fixture("hyper-kernel-6", repo="base", files={"/boot/vmlinuz-6-pve": ""}),
    Fixture("vendor-kernel", repo="base", only="rpm", provides="kernel-uname-r = 6"),
    Fixture("vendor-kernel", repo="base", only="apt", provides="linux-image-6"),
    Fixture("linux-image-6-dbg", repo="base"),
    Fixture("pushy", repo="base"),
    Fixture("pushy", "2.0-1", repo=SECURITY, conflicts="rival"),
    Fixture("rebuilt", repo="base", requires="plain"),
    Fixture("rebuilt", repo="files", requires="rival"),
    Fixture("nostalgic", repo="base"),
    Fixture("nostalgic", "2.0-1", repo="base", requires="libx < 2"),
    Fixture("plain", repo="acme", only="apt", files={"/usr/share/acme": ""}),
    Fixture("twice", "4.0-1", repo="acme", only="apt"),
    Fixture("fussy", repo="base", requires="rebuilt = 1.0-1"),
    Fixture("copied", repo="base", files={"/usr/share/copied": "repository"}),
    Fixture("copied", repo="files", files={"/usr/share/copied": "file"}),
]
FIXED = ("1.0-1", "2.0-1")
long = pytest.mark.long


def upgrade(scope="security", **options):
    return {"id": "patch", "upgrade": scope, **options}


@pytest.fixture
def host(new_host):
    return new_host(fixtures=FIXTURES).subscribe("base")


def outdated(host, *names):
    host.have(*(f"{name}=1.0-1" for name in names))
    host.subscribe(SECURITY)


def test_without_a_security_archive_a_security_upgrade_fails(host):
    assert host.apply([upgrade()]).reason("patch") == "unsupported"
    host.subscribe(SECURITY).converge([upgrade()], transactions=0)


@pytest.mark.parametrize("scope", ["security", pytest.param("all", marks=long)])
def test_a_fix_that_cannot_be_installed_fails_after_the_rest(host, scope):
    outdated(host, "plain", "blocked")
    outcome = host.apply([upgrade(scope)])
    assert (outcome.reason("patch"), outcome.difference) == ("unsolvable", {"plain": FIXED})
    assert "a security fix is left out: blocked 2.0-1" in outcome.comment("patch")
    assert host.apply([state("blocked", ensure="latest")]).reason("blocked") == "unsolvable"
    assert host.apply([upgrade(scope, exclude="blocked")]).code == 0


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_new_dependency_that_lacks_its_fix_fails_the_upgrade_that_brought_it(new_host):
    fixtures = [
        *(Fixture(name, repo="base") for name in ("editor", "speller")),
        Fixture("editor", "2.0-1", repo=SECURITY, requires="speller < 2"),
        Fixture("speller", "2.0-1", repo=SECURITY),
    ]
    host = new_host(fixtures=fixtures).subscribe("base")
    if host.apt:  # It installs only a candidate.
        pins = [("editor", "version 2*", 700), ("*", "release a=base", 600)]
        stanzas = ("Package: {}\nPin: {}\nPin-Priority: {}\n".format(*pin) for pin in pins)
        host.write("/etc/apt/preferences", "\n".join(stanzas))
    outdated(host, "editor")
    outcome = host.apply([upgrade()])
    assert outcome.difference == {"editor": FIXED, "speller": new()}
    assert "a security fix is left out: speller 2.0-1" in outcome.comment("patch")
    again = host.apply([upgrade()])  # dnf5 would downgrade the editor to make room.
    assert (again.difference, again.reason("patch")) == ({}, "unsolvable")


@pytest.mark.only("dnf", "dnf5")
def test_a_fix_that_another_packages_lock_hides_is_not_passed_over(new_host):
    fixtures = [
        *(Fixture(name, repo="base", only="rpm") for name in ("viewer", "reader")),
        Fixture("viewer", "2.0-1", repo=SECURITY, only="rpm", obsoletes="reader"),
    ]
    host = new_host(fixtures=fixtures).subscribe("base")
    if host.lacks_holds():
        return
    outdated(host, "viewer", "reader")
    host.native("hold", "reader")
    outcome = host.apply([upgrade(), state("viewer", ensure="latest")])
    assert (outcome.difference, set(outcome.statuses.values())) == ({}, {"failed"})
    assert "viewer 2.0-1 (it obsoletes reader, which has a version lock)" in outcome.comment(
        "patch"
    )


@pytest.mark.only("apt")
def test_a_recommendation_that_cannot_be_kept_up_does_not_stop_the_fixes(new_host):
    builds = (("1.0-1", "base"), ("2.0-1", SECURITY))
    fixtures = [
        *(Fixture("shelf", *build, only="apt", recommends="book < 2 | scroll") for build in builds),
        *(Fixture("book", *build) for build in builds),
        *(Fixture("lamp", *build, conflicts="scroll") for build in builds),
        Fixture("scroll", repo="base"),
    ]
    host = new_host(fixtures=fixtures).subscribe("base")
    outdated(host, "shelf", "book", "lamp")
    assert host.converge([upgrade()]).difference == dict.fromkeys(("shelf", "book", "lamp"), FIXED)


@pytest.mark.only("apt", "dnf", "dnf5")
def test_a_fix_is_taken_though_a_later_version_conflicts(host):
    outdated(host, "twice", "rival")
    assert host.converge([upgrade()]).difference == {"twice": FIXED}


@pytest.mark.only("apt")
@pytest.mark.parametrize(
    "plan",
    [
        [upgrade(exclude="image*")],
        pytest.param([upgrade("all", exclude="image*"), state("alpha")], marks=long),
        pytest.param([upgrade("all"), state("image", pin("image", "1.0"))], marks=long),
    ],
)
def test_a_spared_binary_stays_though_its_source_moves(host, plan):
    outdated(host, "headers", "image")
    outcome = host.converge(plan)
    assert outcome.difference.keys() - {"alpha"} == {"headers"}
    assert "skipped image (" in outcome.comment("patch")


@long
@pytest.mark.only("apt")
def test_allow_remove_does_not_reach_an_excluded_package(host):
    outdated(host, "pushy", "rival", "plain")
    outcome = host.apply([upgrade(allow_remove=True, exclude="rival")])
    assert (outcome.reason("patch"), outcome.difference) == ("unsolvable", {"plain": FIXED})


@long
@pytest.mark.only("apt")
def test_an_upgrade_downgrades_nothing(host):
    host.subscribe(SECURITY).have("libx=2.0-1", "plain=1.0-1", "nostalgic=1.0-1")
    host.write("/etc/apt/preferences", "Package: libx\nPin: version 1*\nPin-Priority: 1001\n")
    assert host.converge([upgrade("all")]).difference == {"plain": FIXED}


@long
def test_latest_of_a_new_package_fails_at_once_if_it_lacks_a_fix(host):
    host.subscribe(SECURITY).write("/etc/apt/apt.conf.d/zz", 'APT::Default-Release "base";')
    assert host.apply([state("blocked", ensure="latest")]).reason("blocked") == "unsolvable"


@long
@pytest.mark.only("dnf", "dnf5")
def test_a_removal_does_not_swap_a_dependant_for_another_build_of_it(host):
    host.have("fussy")
    host.subscribe("files").sh("echo excludepkgs=fussy >> /etc/dnf/dnf.conf")
    outcome = host.apply([state("plain", ensure="removed", allow_remove=True)])
    assert (outcome.statuses["plain"], outcome.difference) == ("failed", {})


@long
@pytest.mark.parametrize("scope", ["security", "all"])
def test_an_excluded_package_is_not_newly_installed(host, scope):
    outdated(host, "needy", "plain")
    outcome = host.apply([upgrade(scope, exclude="image-*")])
    assert (outcome.reason("patch"), outcome.difference) == ("unsolvable", {"plain": FIXED})


@pytest.mark.only("dnf", "dnf5", "yum")
@pytest.mark.parametrize("scope", ["all", pytest.param("security", marks=long)])
def test_an_update_that_only_replaces_a_package(host, scope):
    outdated(host, "retired")
    assert host.converge([upgrade(scope)]).difference == {"retired": gone(), "replacement": new()}


@pytest.mark.only("apt")
def test_a_priority_above_the_security_archive_is_no_excuse_and_a_pin_on_the_package_is(host):
    outdated(host, "plain")
    host.write("/etc/apt/preferences", "Package: *\nPin: release a=base\nPin-Priority: 600\n")
    outcome = host.apply([upgrade(), state("plain", ensure="latest")])
    assert (outcome.statuses, outcome.difference) == (dict.fromkeys(outcome.states, "failed"), {})
    host.write("/etc/apt/preferences", "Package: plain\nPin: version 1*\nPin-Priority: 600\n")
    outcome = host.converge([upgrade()], transactions=0)
    assert "skipped plain (pinned by the host)" in outcome.comment("patch")


@long
@pytest.mark.only("apt")
def test_a_preferred_vendor_excuses_a_fix_only_for_its_own_builds(host):
    outdated(host, "plain", "twice")
    host.sh(
        "cp -r /own/apt/acme /tmp; cd /tmp/acme; rm InRelease; sed -i '1i Origin: Acme' Release"
    )
    host.write("/etc/apt/sources.list.d/acme.list", "deb [trusted=yes] file:/tmp/acme ./")
    host.write("/etc/apt/preferences", "Package: *\nPin: release o=Acme\nPin-Priority: 600\n")
    outcome = host.apply([upgrade()])
    assert (outcome.reason("patch"), outcome.difference) == ("unsolvable", {"twice": FIXED})
    host.sh("rm /etc/apt/sources.list.d/base.list; dpkg -i /tmp/acme/plain*")
    outcome = host.converge([upgrade()], transactions=0)
    assert "skipped plain (the fix is not for the build of Acme)" in outcome.comment("patch")


@long
@pytest.mark.only("apt")
def test_a_lock_does_not_upgrade_a_package_that_the_host_pins(host):
    outdated(host, "plain")
    host.command([upgrade()])
    assert host.pkgbatch("lock", "--plan", "/tmp/plan.json", "--output", "/tmp/lock").code == 0
    host.write("/etc/apt/preferences", "Package: plain\nPin: version 1*\nPin-Priority: 1001\n")
    outcome = host.apply([upgrade()], "--locked", "/tmp/lock")
    assert (outcome.reason("patch"), outcome.difference) == ("excluded", {})
    assert host.apply([upgrade(exclude="plain")], "--locked", "/tmp/lock").code == 0


@pytest.mark.parametrize("kernel", ["hyper-kernel-6", pytest.param("vendor-kernel", marks=long)])
def test_a_kernel_is_known_by_what_it_ships_or_provides(host, kernel):
    assert host.apply([state("linux-image-6-dbg")]).report["reboot_required"] is False
    host.sh("touch -d '+1 hour' /proc/1 || true")  # as when the kernel has dropped its cache
    assert host.apply([state(kernel)]).report["reboot_required"] is True


@pytest.mark.parametrize("order", [1, pytest.param(-1, marks=long)])
def test_a_file_wins_over_the_repositorys_copy_of_its_version(host, order):
    file = host.file("copied").replace("/fixtures", "/own")
    assert host.apply([state("copied"), state("file", file)][::order]).report["ok"]
    assert host.sh("cat /usr/share/copied") == "file"
