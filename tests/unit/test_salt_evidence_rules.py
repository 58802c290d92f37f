"""What in an archive keeps a package behind a state, or apart from another package."""

import pytest

from pkgbatch.footprints.contents import Trigger
from tests.support.lowstates import batches, explained, footprint, low, pkg

SITE = low("file.managed", "/etc/shop/conf.d/site.cnf")
FLAT = low("file.managed", "/etc/site.conf")
SERVICE = low("service.running", "shopd")
USER = low("user.present", "shopper")
PIP = low("pip.installed", "requests", bin_env="/opt/shop/bin/pip")
IDLE = "echo hello > /var/lib/b-was-here"


def b(*paths, **more):
    return footprint("b", *paths, **more)


def split(between, *archives):
    found = explained(pkg("a"), *between, pkg("b"), archives=archives)["batches"]
    return found[-1].get("split")


@pytest.mark.parametrize(
    ("state", "archive", "evidence"),
    [
        (FLAT, b("/etc/site.conf"), "b ships /etc/site.conf"),
        (SITE, b("/etc/shop/my.cnf"), "b ships /etc/shop"),
        (low("file.directory", "/srv/shop", clean=True), b("/srv/shop/a/"), "b ships /srv/shop"),
        (low("file.symlink", "/opt/x", target="shop"), b("/opt/shop/a"), "b ships /opt/shop"),
        (FLAT, b(script="cat /etc/site.conf"), "names /etc/site.conf"),
        (FLAT, b(script='N=site; . "/etc/${N}.conf"'), "names /etc/site.conf"),
        (FLAT, b(script="cat /etc/$(hostname -s).conf"), "names /etc/*.conf"),
        (FLAT, b(script="cd $1; cat site.conf"), "names site.conf"),
        (SITE, b(script='cat "$DPKG_ROOT"/etc/shop/my.cnf'), "names a path in /etc/shop"),
        (
            SITE,
            b(script="b-init", files={"/usr/lib/b": "\0/etc/shop\0"}),
            "may run names /etc/shop",
        ),
        (FLAT, b(script="b-init", files={"/usr/bin/b-init": "cat /etc/s*"}), "names /etc/s*"),
        (
            low("file.managed", "/etc/default/bd"),
            b("/usr/sbin/bd", script=IDLE),
            "bears a name of b",
        ),
        (low("file.managed", "/etc/localtime"), b(script=IDLE), "any program may read"),
        (
            FLAT,
            b(
                "/usr/lib/shop/b",
                host_triggers=[Trigger("t", ["/usr/lib/shop"], "cat /etc/site.conf")],
            ),
            "a script of t names /etc/site.conf",
        ),
        (
            low("file.copy", "/tmp/x", source="/usr/share/shop/x"),
            b("/usr/share/shop/x"),
            "reads what",
        ),
        (low("archive.extracted", "/opt/x"), b("/usr/bin/unzip"), "runs unzip"),
        (
            low("file.managed", "/opt/x", source="http://localhost/x"),
            b(script="invoke-rc.d bd start"),
            "b starts a service",
        ),
        (low("file.managed", "/opt/x", user="shopper"), b(script="useradd $1"), "makes accounts"),
        (USER, b("/usr/lib/sysusers.d/b.conf"), "b makes accounts"),
        (USER, b(script="getent passwd $1"), "b looks at accounts"),
        (USER, b("/usr/share/b", accounts={"shopper"}), "b looks at accounts"),
        (USER, b("/etc/skel/.brc"), "b ships /etc/skel"),
        (SERVICE, b("/lib/systemd/system/shopd.service"), "shopd.service"),
        (SERVICE, b(script=IDLE), "b has a script"),
        (PIP, b("/usr/lib/python3/dist-packages/requests.py"), "b ships /usr/lib"),
        (PIP, b("/usr/bin/cc"), "b ships /usr/bin"),
        (PIP, b("/usr/share/odd/ladle-1.dist-info/METADATA"), "ladle-1.dist-info"),
        (PIP, b(script=IDLE), "b has a script"),
    ],
)
def test_a_package_stays_behind_a_state_that_it_may_notice(state, archive, evidence):
    assert evidence in split([state], archive)


@pytest.mark.parametrize(
    ("state", "archive"),
    [
        (SITE, b("/etc/b/b.conf", "/usr/bin/b", script=IDLE)),
        (FLAT, b(script="# /etc/site.conf is not ours\nN=b; cat /etc/$N.conf")),
        (FLAT, b(files={"/usr/bin/b": "\0/etc/site.conf"})),
        (FLAT, b(script=IDLE, files={"/usr/share/doc/b/README": "/etc/site.conf"})),
        (
            FLAT,
            b("/usr/lib/b", host_triggers=[Trigger("t", ["/usr/lib/shop"], "cat /etc/site.conf")]),
        ),
        (low("file.managed", "/opt/x", user="root"), b(script="useradd b")),
        (low("file.managed", "/opt/x", contents="/usr/share/shop"), b("/usr/share/shop/x")),
        (USER, b("/usr/bin/b", script=IDLE)),
        (SERVICE, b("/usr/bin/b", "/etc/b.conf")),
        (PIP, b("/usr/share/fonts/b.ttf")),
    ],
)
def test_it_passes_one_that_has_nothing_to_do_with_it(state, archive):
    assert split([state], archive) is None


def test_it_stays_behind_a_file_that_the_trigger_of_an_earlier_package_reads():
    trigger = Trigger("a", ["/usr/lib/shop"], "cat /etc/site.conf")
    first = footprint("a", script=trigger.script, triggers=[trigger])
    assert "a script of a names /etc/site.conf" in split([FLAT], first, b("/usr/lib/shop/b"))
    assert split([FLAT], first, b("/usr/lib/b")) is None


def test_a_refresh_stays_behind_whatever_may_start_the_mirror():
    assert batches(pkg("a"), pkg("b", refresh=True)) == [["a", "b"]]
    assert batches(pkg("a"), SERVICE, pkg("b", refresh=True)) == [["a"], ["b"]]
    archives = [footprint("a", script="invoke-rc.d mirror start")]
    assert batches(pkg("a"), pkg("b", refresh=True), archives=archives) == [["a"], ["b"]]


def test_it_stays_behind_a_service_that_would_load_its_plugin():
    unit = {"/etc/init.d/shopd": "#!/bin/sh\nls /usr/share/shop-plugins"}
    first = footprint("a", files=unit)
    assert "where a may look" in split([SERVICE], first, b("/usr/share/shop-plugins/b"))


@pytest.mark.parametrize(
    ("script", "other", "evidence"),
    [
        ("[ -e /usr/share/shop/x ] && a-register", b("/usr/share/shop/x"), "which b ships"),
        ("run-parts /usr/share/shop", b("/usr/share/shop/b"), "which b ships"),
        ("ls /usr/share/sh*/x", b("/usr/share/shop/x"), "b ships /usr/share/shop/x"),
        ("cd /usr/share && cat shop/x", b("/usr/share/shop/x"), "which b ships"),
        ("command -v shopd", b("/usr/sbin/shopd"), "names shopd, of b"),
        ("dpkg-query -W b", b(), "names b, of b"),
        ("if LANG=C shopd -t; then :; fi", b("/usr/sbin/shopd"), "names shopd, of b"),
        ("su x -c 'shopd --init'", b("/usr/sbin/shopd"), "names shopd, of b"),
        ("for p in x shopd; do which $p; done", b("/usr/sbin/shopd"), "names shopd, of b"),
        ('has() { type "$1"; }; has shopd', b("/usr/sbin/shopd"), "names shopd, of b"),
        ('RUN="shopd -q"; $RUN', b("/usr/sbin/shopd"), "names shopd, of b"),
        ("systemctl is-active shop", b("/etc/init.d/shop"), "names shop, of b"),
        ("echo a >> /var/log/shop", b(script="echo 2 >> /var/log/shop"), "both name /var/log/shop"),
        ("mkdir /var/lib/shop", b(script="touch /var/lib/shop/x"), "both name /var/lib/shop"),
        ("adduser --system x", b(script="addgroup y"), "makes accounts"),
        ("invoke-rc.d x start", b(script="systemctl start y"), "starts a service"),
    ],
)
def test_packages_whose_scripts_may_notice_each_other_keep_their_order(script, other, evidence):
    archives = [footprint("a", script=script), other]
    assert evidence in split([], *archives)
    assert batches(pkg("b"), pkg("a"), archives=archives, order="declared") == [["b"], ["a"]]
    for word in ({"aggregate": True}, {"order": "graph"}, {"harmless": [{"id": "a"}]}):
        assert batches(pkg("a"), pkg("b"), archives=archives, **word) == [["a", "b"]]


def test_a_word_in_a_message_or_a_timer_keeps_nothing_apart():
    assert split([], footprint("a", script="echo running as root"), b("/usr/bin/as")) is None
    timer = [f"/usr/lib/systemd/system/tidy.{kind}" for kind in ("service", "timer")]
    first = footprint("a", script="invoke-rc.d ad start")
    assert split([], first, b(*timer, script="deb-systemd-invoke start tidy.timer")) is None


def test_a_package_waits_for_the_recommendation_that_it_would_drive_out():
    first = footprint("a", recommends={"mta"})
    assert "a recommends mta, and b conflicts" in split([], first, b(conflicts={"mta"}))
    assert split([], footprint("a", conflicts={"mta"}), b(recommends={"mta"})) is None


def test_packages_with_one_file_keep_their_order_and_others_share():
    assert "both have /opt/x" in split([], footprint("a", "/opt/x"), b("/opt/x"))
    usual = "[ -d /run/systemd/system ] && /bin/true >/dev/null; mkdir /var/lib/{0}-data"
    first, second = (footprint(n, f"/usr/bin/{n}x", script=usual.format(n * 2)) for n in "ab")
    assert split([], first, second) is None


@pytest.mark.parametrize(
    "first",
    [
        footprint("a", "/etc/apt/preferences.d/a"),
        footprint("a", "/etc/yum.repos.d/a.repo"),
        footprint("a", script="echo deb > /etc/apt/sources.list.d/$NAME.list"),
        footprint("a", script="a-setup", files={"/usr/bin/a-setup": "\0/etc/dnf/vars/x\0"}),
        footprint("a", script="dpkg --add-architecture i386"),
    ],
)
def test_a_package_that_changes_the_managers_configuration_ends_its_batch(first):
    assert "changes the package manager's configuration" in split([], first)
