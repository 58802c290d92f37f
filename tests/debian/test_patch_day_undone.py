"""A patch day on Debian 12, with real packages from before their security updates."""

import re
from contextlib import closing
from functools import cache

import pytest

from containers import images
from tests.support.host import Host

PATCH = [{"id": "patch", "upgrade": "security"}]
# The fixes are served from the image, so the tests need no network.
OUTDATED = r"""
export DEBIAN_FRONTEND=noninteractive
apt-get update
apt-get install -y --no-install-recommends apt-utils dpkg-repack needrestart nginx
main() { apt-cache madison $1 | grep ' bookworm/main ' | awk '{print $1 "=" $3}'; }
for name in libc6 libc-bin libssl3 openssl nginx nginx-common; do old="$old $(main $name)"; done
apt-get install -y --allow-downgrades --no-install-recommends $old
apt-mark auto libc6 libssl3 nginx-common
mkdir /srv/fixes /srv/old
(cd /srv/old; apt-get download $(main nginx))
cd /srv/fixes
apt-get download $(apt-get -s upgrade | awk '/^Inst/ {print $2}')
for f in *%3a*; do [ ! -e "$f" ] || mv "$f" "$(echo "$f" | tr -d %)"; done
apt-ftparchive packages . > Packages
apt-ftparchive -oAPT::FTPArchive::Release::Suite=stable-security release . > /tmp/Release
mv /tmp/Release .
rm -f /etc/apt/sources.list.d/* /etc/apt/apt.conf.d/99needrestart
echo 'deb [trusted=yes] file:/srv/fixes ./' > /etc/apt/sources.list
apt-get update
apt-get clean
"""


@cache
def image():
    base = images.with_systemd("bookworm", images.system("bookworm"))
    outdated = images.derive("bookworm-outdated", base, OUTDATED, network="host")
    return images.with_pkgbatch("bookworm-outdated", outdated)


def verdicts(host):
    return sorted(host.run("dpkg --verify").out.splitlines())


@pytest.mark.long
def test_security_updates_are_undone_without_any_source_or_cache():
    with closing(Host(image(), "apt")) as host:
        host.sh("echo '# mine' >> /etc/nginx/nginx.conf")
        host.sh("cp /srv/old/*.deb /var/cache/apt/archives")
        before = host.snapshot(), verdicts(host), host.sh("cat /etc/nginx/nginx.conf")
        assert {"libc6", "libssl3"} <= set(host.apply(PATCH, "--dry-run").report["not_undoable"])
        outcome = host.apply(PATCH, "--undoable")
        assert (outcome.code, outcome.report["undoable"]) == (0, True), outcome
        assert {"libc6", "libssl3", "nginx", "nginx-common"} <= outcome.difference.keys()
        host.sh(": > /etc/apt/sources.list; apt-get clean; rm -r /srv/*")
        host.native("forget")

        assert sorted(host.undo("--only", "nginx").difference) == ["nginx", "nginx-common"]
        assert list(host.undo("1", "--only", "libssl3").difference) == ["libssl3"]
        undone = host.undo("1")
        assert (undone.code, "from dpkg-repack" in undone.comment("undo 1")) == (0, True), undone
        assert (host.snapshot(), verdicts(host), host.sh("cat /etc/nginx/nginx.conf")) == before


@pytest.mark.long
def test_an_edit_outlives_the_upgrade_that_follows_an_undo():
    with closing(Host(image(), "apt")) as host:
        host.sh("echo '# mine' >> /etc/nginx/nginx.conf; rm /etc/nginx/koi-win")
        patch = [{"id": "web", "packages": ["nginx", "nginx-common"], "ensure": "latest"}]
        assert (host.apply(patch, "--undoable").code, host.undo().code) == (0, 0)
        assert not host.exists("/etc/nginx/koi-win")
        assert host.apply(patch).code == 0
        assert host.sh("tail -1 /etc/nginx/nginx.conf") == "# mine\n"


def test_a_service_is_listed_until_it_is_restarted_as_needrestart_lists_it():
    def by_needrestart():
        listed = host.sh("needrestart -b -l -r l")
        return set(re.findall(r"^NEEDRESTART-SVC: (\S+\.service)$", listed, re.MULTILINE))

    def by_pkgbatch():
        report = host.apply([{"id": "ssl", "packages": ["libssl3"], "ensure": "latest"}]).report
        assert report["warnings"] == []
        return {name for name in report["restart"] if name.endswith(".service")}

    with closing(Host(image(), "apt", systemd=True, options=["--cap-add=SYS_PTRACE"])) as host:
        host.sh("systemctl start nginx")
        pid = host.sh("systemctl show nginx -p MainPID")
        due = by_pkgbatch()
        assert ("nginx.service" in due, due) == (True, by_needrestart())
        assert (by_pkgbatch(), host.sh("systemctl show nginx -p MainPID")) == (due, pid)
        host.sh("systemctl restart nginx")
        assert by_pkgbatch() == by_needrestart() == due - {"nginx.service"}
