"""Real Debian packages that ask questions, beside a twin that is preseeded by hand."""

import re
from contextlib import closing
from functools import cache
from typing import NamedTuple

import pytest

from containers import images
from tests.support.host import Host
from tests.support.plans import state

pytestmark = pytest.mark.long


class Case(NamedTuple):
    package: str
    answers: dict
    """Each question has its type and its value, as debconf-set-selections wants them."""
    change: dict
    effect: str
    """This shell test passes once the change has taken effect."""
    takes_effect: bool = True
    differences: tuple = ()
    """These files differ from the twin's."""


def boolean(package, question, effect, first="false", **more):
    second = "no" if first == "true" else "yes"
    return Case(package, {question: f"boolean {first}"}, {question: second}, effect, **more)


POSTFIX = {
    "postfix/main_mailer_type": "select Internet Site",
    "postfix/mailname": "string mail.example.org",
}
SLAPD = {
    "slapd/domain": "string example.org",
    "shared/organization": "string Example",
    "slapd/password1": "password first-secret",
    "slapd/password2": "password first-secret",
}
CASES = [
    Case(
        "tzdata",
        {"tzdata/Areas": "select Europe", "tzdata/Zones/Europe": "select Berlin"},
        {"tzdata/Areas": "Asia", "tzdata/Zones/Asia": "Tokyo"},
        "readlink /etc/localtime | grep Asia/Tokyo",
    ),
    Case(
        "locales",
        {"locales/locales_to_be_generated": "multiselect en_GB.UTF-8 UTF-8"},
        {
            "locales/locales_to_be_generated": ["en_GB.UTF-8 UTF-8", "de_DE.UTF-8 UTF-8"],
            "locales/default_environment_locale": "de_DE.UTF-8",
        },
        "locale -a | grep de_DE && grep ^LANG=de_DE /etc/default/locale",
    ),
    Case(
        "postfix",
        POSTFIX,
        {"postfix/mailname": "post.example.net"},
        "grep -x post.example.net /etc/mailname",
    ),
    Case(
        "slapd",
        SLAPD,
        {"slapd/password1": "second-secret", "slapd/password2": "second-secret"},
        "slapd -h ldapi:/// && ldapwhoami -xH ldapi:/// -D cn=admin,dc=example,dc=org"
        " -w second-secret",
        takes_effect=False,
    ),
    boolean(
        "unattended-upgrades",
        "unattended-upgrades/enable_auto_updates",
        """grep 'Unattended-Upgrade "0"' /etc/apt/apt.conf.d/20auto-upgrades""",
        first="true",
    ),
    Case(
        "keyboard-configuration",
        {"keyboard-configuration/xkb-keymap": "select de"},
        {"keyboard-configuration/xkb-keymap": "gb"},
        """grep 'XKBLAYOUT="gb"' /etc/default/keyboard""",
        takes_effect=False,
    ),
    boolean(
        "popularity-contest",
        "popularity-contest/participate",
        """grep '^PARTICIPATE="yes"' /etc/popularity-contest.conf""",
    ),
    boolean(
        "openssh-server",
        "openssh-server/password-authentication",
        "grep '^PasswordAuthentication no' /etc/ssh/sshd_config",
        first="true",
    ),
    Case(
        "krb5-config",
        {"krb5-config/default_realm": "string EXAMPLE.ORG"},
        {"krb5-config/default_realm": "EXAMPLE.NET"},
        "grep 'default_realm = EXAMPLE.NET' /etc/krb5.conf",
    ),
    boolean("msmtp", "msmtp/apparmor", "test ! -L /etc/apparmor.d/disable/usr.bin.msmtp"),
    boolean("man-db", "man-db/install-setuid", "test -u /usr/lib/man-db/man"),
    Case(
        "fontconfig-config",
        {"fontconfig/hinting_style": "select hintfull"},
        {"fontconfig/hinting_style": "hintmedium"},
        "test -L /etc/fonts/conf.d/10-hinting-medium.conf",
        # Its config script overwrites what was preseeded, so the twin ends up with the default.
        differences=("10-hinting-full.conf", "10-hinting-slight.conf"),
    ),
    Case(
        "nslcd",
        {
            "nslcd/ldap-uris": "string ldap://127.0.0.1/",
            "nslcd/ldap-base": "string dc=example,dc=org",
            "nslcd/ldap-auth-type": "select simple",
            "nslcd/ldap-binddn": "string cn=reader,dc=example,dc=org",
            "nslcd/ldap-bindpw": "password first-secret",
        },
        {"nslcd/ldap-bindpw": "second-secret"},
        "grep '^bindpw second-secret' /etc/nslcd.conf",
    ),
    boolean("davfs2", "davfs2/suid_file", "test -u /usr/sbin/mount.davfs"),
    boolean("iperf3", "iperf3/start_daemon", "grep ^START.*yes /etc/default/iperf3"),
    boolean(
        "macchanger",
        "macchanger/automatically_run",
        "grep ^ENABLE_ON_POST_UP_DOWN=true /etc/default/macchanger",
    ),
    Case(
        "tftpd-hpa",
        {"tftpd-hpa/directory": "string /srv/boot"},
        {"tftpd-hpa/directory": "/srv/netboot"},
        "grep /srv/netboot /etc/default/tftpd-hpa",
    ),
    boolean("kexec-tools", "kexec-tools/load_kexec", "grep ^LOAD_KEXEC=true /etc/default/kexec"),
    Case(
        "apt-listchanges",
        {"apt-listchanges/frontend": "select mail"},
        {"apt-listchanges/frontend": "text"},
        "grep -E '^frontend ?= ?text' /etc/apt/listchanges.conf",
    ),
    Case(
        "apt-cacher-ng",
        {"apt-cacher-ng/port": "string 3200"},
        {"apt-cacher-ng/port": "3300"},
        "grep '^Port: 3300' /etc/apt-cacher-ng/zz_debconf.conf",
    ),
    Case(
        "mdadm",
        {"mdadm/autocheck": "boolean false", "mdadm/mail_to": "string ops@example.org"},
        {"mdadm/autocheck": True},
        "grep ^AUTOCHECK=true /etc/default/mdadm",
    ),
    boolean("wireshark-common", "wireshark-common/install-setuid", "getent group wireshark"),
    Case(
        "libnss-ldapd",
        {"libnss-ldapd/nsswitch": "multiselect passwd, group"},
        {"libnss-ldapd/nsswitch": ["group", "passwd", "shadow"]},
        "grep '^shadow:.*ldap' /etc/nsswitch.conf",
    ),
]

NO_SERVICES = "printf '#!/bin/sh\\nexit 101' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy*"
FILES = r"""
cd /; find etc usr/bin usr/sbin usr/lib/man-db -printf '%p %m %u:%g %l\n' 2>/dev/null
grep -r -I '' etc var/lib/dpkg/statoverride
"""
# Any two installations differ in these keys, identifiers and times.
RANDOM = re.compile(
    r"etc/ssh/ssh_host_\w+(\.pub)?:|etc/ssl/.*snakeoil|etc/ssl/certs/\w{8}\.0 .*snakeoil"
    r"|etc/ldap/slapd.d/.*:(# CRC32|entryUUID|entryCSN|\w+Timestamp|olcRootPW)"
    r"|etc/popularity-contest.conf:(MY_HOSTID|DAY)|etc/cron.d/popularity-contest:\d"
    r"|etc/mdadm/mdadm.conf:# This configuration was auto-generated|etc/(hosts|hostname)\b"
)


@cache
def image():
    """tzdata is taken out, so that it too is installed for the first time."""
    script = f"""
        echo 'APT::Install-Recommends "false";' > /etc/apt/apt.conf.d/lean
        apt-get purge -y tzdata
        {NO_SERVICES}
        apt-get update
        apt-get install -y --download-only ldap-utils {" ".join(case.package for case in CASES)}
        apt-get install -y --download-only needrestart policy-rcd-declarative
    """
    base = images.derive("bookworm-questions", images.system("bookworm"), script, network="host")
    return images.with_pkgbatch("bookworm-questions", base)


def new_host():
    return closing(Host(image(), "apt", options=["--hostname=host.example.com"]))


def files_of(host):
    return {line for line in host.run(FILES).out.splitlines() if not RANDOM.match(line)}


def plan(package, answers):
    packages = [package, "ldap-utils"] if package == "slapd" else [package]
    return [{"id": "it", "packages": packages, "debconf": answers}]


def values(answers):
    return {question: text.split(" ", 1)[1] for question, text in answers.items()}


def preseed_and_install(host, package, answers):
    lines = "".join(f"{package} {question} {text}\n" for question, text in answers.items())
    host.sh("debconf-set-selections", stdin=lines)
    packages = " ".join(plan(package, answers)[0]["packages"])
    host.sh(f"DEBIAN_FRONTEND=noninteractive apt-get install -y {packages}")


def apply(host, states, *flags):
    return host.apply(states, "--refresh=never", *flags)


def check(host, user="root"):
    return host.run(
        f"runuser -u {user} -- pkgbatch check --refresh=never --plan=/tmp/plan.json"
    ).code


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.package)
def test_answers_give_what_preseeding_by_hand_gives_and_a_change_is_true(case, record_property):
    first = plan(case.package, values(case.answers))
    second = plan(case.package, {**values(case.answers), **case.change})
    with new_host() as twin:
        preseed_and_install(twin, case.package, case.answers)
        by_hand = files_of(twin)
    with new_host() as host:
        installed = apply(host, first)
        assert installed.statuses == {"it": "changed"}, installed
        differing = files_of(host) ^ by_hand
        assert {line.rpartition("/")[2] for line in differing} == set(case.differences), differing
        has_password = any(text.startswith("password") for text in case.answers.values())
        assert (check(host), check(host, "nobody")) == (0, 1 if has_password else 0)
        assert host.run(case.effect).code != 0
        host.run("pkill slapd")

        host.command(second)
        before = files_of(host)
        assert (check(host), files_of(host)) == (4, before)
        changed, again = apply(host, second), apply(host, second)
        if case.takes_effect:
            assert changed.comment("it") == f"reconfigured {case.package}"
            assert (again.statuses, check(host)) == ({"it": "unchanged"}, 0), again
        else:
            assert "keeps its own value" in changed.comment("it")
            assert (again.reason("it"), check(host)) == ("unsupported", 1), again
            assert apply(host, first).statuses == {"it": "unchanged"}
        assert (host.run(case.effect).code == 0) == case.takes_effect
        assert "-secret" not in f"{changed}{again}" + host.sh("cat /var/cache/debconf/config.dat*")
    verdict = "took effect" if case.takes_effect else "failed and said why"
    record_property("tally", ("changed answers", {verdict: 1}))


def test_a_misspelt_time_zone_or_locale_changes_nothing():
    zone = {"tzdata/Areas": "Europe", "tzdata/Zones/Europe": "Berlinn"}
    states = [
        state("tzdata", debconf=zone),
        state("locales", debconf={"locales/locales_to_be_generated": "de_DE.UTF-8"}),
    ]
    with new_host() as host:
        before = files_of(host)
        outcome = apply(host, states)
        assert "(did you mean Berlin?); its choices are Amsterdam," in outcome.comment("tzdata")
        assert "(did you mean de_DE.UTF-8 UTF-8?)" in outcome.comment("locales")
        assert (outcome.difference, files_of(host)) == ({}, before)


def test_a_setting_that_was_changed_by_hand_is_found_and_put_back():
    states = [
        state("tzdata", debconf={"tzdata/Areas": "Europe", "tzdata/Zones/Europe": "Berlin"}),
        state("postfix", debconf=values(POSTFIX)),
    ]
    with new_host() as host:
        assert apply(host, states).report["ok"]
        host.sh("echo x.example > /etc/mailname; ln -sf /usr/share/zoneinfo/CET /etc/localtime")
        host.sh("postconf -e relayhost=relay.example")
        assert check(host) == 4
        assert set(apply(host, states).statuses.values()) == {"changed"}
        assert host.sh(
            "cat /etc/mailname; readlink /etc/localtime; postconf -h relayhost"
        ).split() == [
            "mail.example.org",
            "/usr/share/zoneinfo/Europe/Berlin",
            "relay.example",
        ]
        assert check(host) == 0


def test_a_locale_that_is_supported_but_not_offered_is_generated():
    def generating(*locales):
        return plan("locales", {"locales/locales_to_be_generated": list(locales)})

    with new_host() as host:
        typo = apply(host, generating("en_GB ISO-8859-1", "de_DE ISO-8859-l"))
        assert "has no choice 'de_DE ISO-8859-l'" in typo.comment("it")
        assert typo.difference == {}
        assert apply(host, generating("en_GB ISO-8859-1")).report["ok"]
        assert apply(host, generating("en_GB ISO-8859-1", "de_DE ISO-8859-1")).report["ok"]
        assert {"en_GB.iso88591", "de_DE.iso88591"} <= set(host.sh("locale -a").split())
        assert check(host) == 0


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_relay_host_that_was_changed_by_hand_is_found_and_put_back(by_hand):
    answers = {
        **POSTFIX,
        "postfix/main_mailer_type": "select Satellite system",
        "postfix/relayhost": "string [smtp.example.org]:587",
    }
    states = plan("postfix", values(answers))
    with new_host() as host:
        if by_hand:
            preseed_and_install(host, "postfix", answers)
        assert apply(host, states).report["ok"]
        host.sh("postconf -e relayhost=third.example.org")
        assert check(host) == 4
        assert apply(host, states).statuses == {"it": "changed"}
        assert host.sh("postconf -h relayhost") == "[smtp.example.org]:587\n"
        host.sh("postconf -e myhostname=other.example.org")
        again = apply(host, states)
        assert again.statuses == {"it": "unchanged"}
        assert again.comment("it").endswith("was compared for postfix/main_mailer_type")


def test_a_failure_names_the_edited_file_that_ucf_keeps():
    states = plan("unattended-upgrades", {"unattended-upgrades/enable_auto_updates": True})
    with new_host() as host:
        assert apply(host, states).report["ok"]
        host.sh("sed -i s/1/0/ /etc/apt/apt.conf.d/20auto-upgrades")
        host.sh("echo >> /etc/apt/apt.conf.d/50unattended-upgrades")
        for _ in range(2):
            named = re.findall(r"ucf does not replace (\S+),", apply(host, states).comment("it"))
            assert named == ["/etc/apt/apt.conf.d/20auto-upgrades"]


def test_an_answer_for_certificates_that_are_yet_to_come_is_stored():
    states = plan("ca-certificates", {"ca-certificates/trust_new_crts": "no"})
    with new_host() as host:
        trusted = host.sh("cat /etc/ca-certificates.conf")
        assert apply(host, states).statuses == {"it": "changed"}
        assert "trust_new_crts: no" in host.sh("debconf-show ca-certificates")
        assert (check(host), host.sh("cat /etc/ca-certificates.conf")) == (0, trusted)


def test_slapd_keeps_its_data_when_its_domain_is_changed():
    entry = "dn: ou=people,dc=example,dc=org\nobjectClass: organizationalUnit\nou: people\n"
    with new_host() as host:
        assert apply(host, plan("slapd", values(SLAPD))).report["ok"]
        host.sh("slapadd", stdin=entry)
        changed = apply(host, plan("slapd", {**values(SLAPD), "slapd/domain": "example.net"}))
        assert "the answer to slapd/domain does not take effect" in changed.comment("it")
        assert "dn: ou=people,dc=example,dc=org" in host.sh("slapcat")


def test_an_answer_for_a_later_upgrade_is_stored():
    with new_host() as host:
        states = plan("libc6", {"libraries/restart-without-asking": True})
        assert apply(host, states).statuses == {"it": "changed"}
        assert "restart-without-asking: true" in host.sh("debconf-show libc6:amd64")
        assert check(host) == 0


def test_needrestart_and_a_packaged_policy_start_nothing():
    with new_host() as host:
        host.sh("rm /usr/sbin/policy-rc.d; apt-get install -y needrestart")
        host.sh("printf '#!/bin/sh\\ntouch /tmp/restarted' > /usr/sbin/needrestart")
        quiet = state("policy-rcd-declarative", "policy-rcd-declarative", "tftpd-hpa")
        assert apply(host, [{**quiet, "start_services": False}]).report["ok"]
        assert (host.exists("/tmp/restarted"), host.run("pgrep tftpd").out) == (False, "")
        assert host.sh("realpath /usr/sbin/policy-rc.d") == "/usr/sbin/policy-rc.d-declarative\n"
        assert apply(host, [state("macchanger")]).report["ok"]
        assert host.exists("/tmp/restarted")
