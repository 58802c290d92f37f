"""A throwaway stand-in for CentOS Stream 9, with its own repositories and with pkgbatch."""

import re
from functools import cache

from containers import images
from containers.packages import Fixture
from containers.repositories import publish
from containers.stream9 import hosts
from tests.support.host import Host


def _of_vendor(vendor, name, version, **relations):
    fields = {"Vendor": vendor}
    return Fixture(name, version, vendor, arch="native", only="rpm", fields=fields, **relations)


# These imitate nginx.org and PGDG, whose real names and provides are what modules hide.
_PGDG = "16.6-1PGDG.rhel9"
VENDORS = [
    _of_vendor("nginx", "nginx", "2:1.26.2-1.el9.ngx", provides="webserver", requires="systemd"),
    _of_vendor("pgdg", "postgresql16-libs", _PGDG, provides="postgresql-libs = 16"),
    _of_vendor(
        "pgdg",
        "postgresql16",
        _PGDG,
        provides=f"postgresql >= {_PGDG}",
        requires=f"postgresql16-libs = {_PGDG}, libicu",
    ),
    _of_vendor(
        "pgdg",
        "postgresql16-server",
        _PGDG,
        provides=f"postgresql-server >= {_PGDG}",
        requires=f"postgresql16 = {_PGDG}, systemd",
    ),
]


@cache
def _image(target):
    return images.with_pkgbatch(f"{target.system}-{target.provider}-server", hosts.server(*target))


@cache
def volumes():
    return {**hosts.mounts(), "/vendors": publish(VENDORS)}


class StandIn(Host):
    def __init__(self, target, conf="rhel", default_streams=False, **options):
        """`conf` is rhel or fedora. With `default_streams`, AppStream is like RHEL 8's."""
        super().__init__(_image(target), target.provider, volumes=volumes(), **options)
        self.configure(conf, default_streams)

    def configure(self, conf, default_streams):
        self.write("/etc/dnf/dnf.conf", hosts.DNF_CONF[conf])
        self.write("/etc/yum.repos.d/centos.repo", hosts.repo_file(default_streams=default_streams))
        # dnf doubts metadata that is older than its settings.
        self.sh("touch -d 2025-01-01 /etc/dnf/dnf.conf /etc/yum.repos.d/centos.repo")

    def add_vendor(self, name, *settings):
        """Adds nginx or pgdg by hand. Each setting is a further line, such as module_hotfixes=1."""
        script = self.manager.add_repository(name, "file:///vendors")
        self.sh(
            "\n".join([script, *(f"echo {s} >> /etc/yum.repos.d/{name}.repo" for s in settings)])
        )
        return self

    def streams(self):
        """Returns each module's enabled stream, or "disabled", as dnf lists them."""
        listed = self.sh(f"{self.provider} module list")
        rows = re.findall(r"^(\S+) +([\d.]+) (?:\[d\])?\[([ex])\]", listed, re.MULTILINE)
        return {name: stream if mark == "e" else "disabled" for name, stream, mark in rows}

    def groups(self):
        """Returns the ids of the groups and environments that dnf lists as installed."""
        if self.provider == "dnf":
            listed = self.sh("dnf group list installed hidden ids")
            return set(re.findall(r"^   .*\((\S+)\)", listed, re.MULTILINE))
        listed = self.sh("dnf5 group list --installed --hidden; dnf5 environment list --installed")
        return set(re.findall(r"^(\S+) .* yes$", listed, re.MULTILINE))
