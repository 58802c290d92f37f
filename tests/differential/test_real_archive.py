"""On Debian's real archive, a dry run chooses exactly what apt-get chooses."""

import re
from contextlib import closing

import pytest

from containers import images
from tests.support.host import Host
from tests.support.plans import state

SETS = [
    "php nginx php-fpm",
    "postfix dovecot-imapd spamassassin",
    "libc6:i386 libstdc++6:i386 zlib1g:i386",
    "-t backports curl rsync",
    "gnome-core sysvinit-core",
    "gnome-core",
    "task-xfce-desktop",
    "kde-plasma-desktop",
    "mate-desktop-environment lightdm",
    "lxqt sddm",
    "cinnamon-core",
    "sway foot xwayland",
    "xorg i3 firefox-esr",
    "libreoffice-writer gimp",
    "exim4 mailutils",
    "mailutils postfix",
    "sendmail procmail",
    "msmtp-mta bsd-mailx logwatch",
    "roundcube postfix mariadb-server",
    "opensmtpd cron smartmontools",
    "apache2 libapache2-mod-php php-mysql mariadb-server",
    "wordpress nginx php-fpm",
    "phpmyadmin lighttpd php-cgi",
    "nginx postgresql redis-server certbot python3-certbot-nginx",
    "haproxy varnish memcached",
    "default-jdk maven",
    "nodejs npm",
    "ruby-full rails",
    "build-essential devscripts debhelper",
    "docker.io podman buildah",
    "libvirt-daemon-system qemu-system-x86 virt-manager",
    "samba winbind krb5-user",
    "prometheus munin-node chrony",
    "linux-image-amd64 dracut",
    "wine wine32:i386",
    "libgl1:i386 libgl1-mesa-dri:i386 libasound2-plugins:i386",
    "gcc-multilib libssl-dev:i386 libssl-dev",
    "-t backports linux-image-amd64",
    "-t backports cockpit",
    "-t backports libreoffice-calc golang",
]
SETS_A_SEED = 4


def with_archive(suite):
    """Unstable has no backports, so experimental stands in."""
    extra = "experimental" if suite == "sid" else f"{suite}-backports"
    script = f"""
        sed -n '1s/ {suite} / {extra} /p' /etc/apt/sources.list > /etc/apt/sources.list.d/extra.list
        dpkg --add-architecture i386
        apt-get update
        apt-cache policy | grep -q {extra}
    """
    image = images.derive(f"{suite}-lists", images.system(suite), script, network="host")
    return images.with_pkgbatch(f"{suite}-lists", image), extra


def simulated(output):
    installed = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", output, re.MULTILINE)
    return {
        **dict.fromkeys(re.findall(r"^Remv (\S+)", output, re.MULTILINE), ""),
        **dict(installed),
    }


@pytest.mark.only("apt")
@pytest.mark.long
def test_apt_get_agrees(target, seed, tally):
    image, extra = with_archive(target.system)
    with closing(Host(image, "apt")) as host:
        for line in SETS[seed * SETS_A_SEED % len(SETS) :][:SETS_A_SEED]:
            names = line.removeprefix("-t backports ").split()
            options = {"from_repo": extra} if line.startswith("-t") else {}
            outcome = host.apply(
                [state(n, allow_remove=True, **options) for n in names], "--dry-run"
            )
            native = host.run(f"apt-get -s install --no-upgrade {line.replace('backports', extra)}")
            assert outcome.report["ok"] == (native.code == 0), (line, outcome, native)
            if native.code == 0:
                chosen = {name: new for name, (_, new) in outcome.credited()}
                assert chosen == simulated(native.out), line
            tally["both refuse" if native.code else "same"] += 1
