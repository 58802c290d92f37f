"""Observes each package manager through its own commands and files, never through pkgbatch."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any

from containers.podman import Container

_APT_NAMES = "apt-cache -oDir::Cache::pkgcache= -oDir::Cache::srcpkgcache= pkgnames"
_SELECT = """
import contextlib, glob, sqlite3
result = []
for path in glob.glob({path!r}):
    with contextlib.closing(sqlite3.connect(path)) as database:
        result += database.execute({query!r})
"""


class Manager(ABC):
    family: str
    foreign: str
    """The key of a package of the other architecture ends in this suffix."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def list_names(self) -> str:
        """Returns a script that prints the name of each package that the distribution has."""

    @abstractmethod
    def isolate(self) -> str:
        """Returns a script that removes the distribution's repositories and the build's logs."""

    @abstractmethod
    def add_repository(
        self, repo: str, root: str = "file:///fixtures", *, automatic: bool = True
    ) -> str:
        """Returns a script that adds a repository of fixtures."""

    @abstractmethod
    def command(self, verb: str, *arguments: str) -> str:
        """Returns the command to install, remove, autoremove, refresh, hold or forget metadata."""

    @abstractmethod
    def installed(self, container: Container) -> dict[str, str]:
        """Returns the versions of every package that is fully installed."""

    @abstractmethod
    def held(self, container: Container) -> set[str]: ...

    @abstractmethod
    def automatic(self, container: Container) -> set[str]:
        """Returns the installed packages that are marked as mere dependencies."""

    @abstractmethod
    def transactions(self, container: Container) -> int:
        """Counts the transactions in the native history that changed a package."""


class Apt(Manager):
    family, foreign = "apt", ":i386"

    def list_names(self) -> str:
        return _APT_NAMES

    def isolate(self) -> str:
        files = "/etc/apt/sources.list /etc/apt/sources.list.d/* /var/log/apt/*"
        # Docker's images delete every archive and keep no binary cache, as no server does.
        return f"rm -f {files} /etc/apt/apt.conf.d/docker-*; {self.command('forget')}"

    def add_repository(
        self, repo: str, root: str = "file:///fixtures", *, automatic: bool = True
    ) -> str:
        line = f"deb [signed-by=/fixtures/key.asc] {root}/apt/{repo} ./"
        return f"echo '{line}' > /etc/apt/sources.list.d/{repo}.list"

    def command(self, verb: str, *arguments: str) -> str:
        special = {
            "refresh": "apt-get update",
            "hold": "apt-mark hold",
            "forget": "find /var/lib/apt/lists /var/cache/apt -maxdepth 1 ! -type d -delete",
        }
        usual = f"DEBIAN_FRONTEND=noninteractive apt-get -y {verb}"
        return " ".join([special.get(verb, usual), *arguments])

    def installed(self, container: Container) -> dict[str, str]:
        listed = container.sh(
            "dpkg-query -W -f '${db:Status-Status} ${Package} ${Architecture} ${Version}\\n'"
        )
        rows = (line.split(" ") for line in listed.splitlines())
        return {
            name + self.foreign * (arch == "i386"): version
            for status, name, arch, version in rows
            if status == "installed"
        }

    def held(self, container: Container) -> set[str]:
        return set(re.findall(r"(\S+)\s+hold\n", container.sh("dpkg --get-selections")))

    def automatic(self, container: Container) -> set[str]:
        return set(container.sh("apt-mark -oAPT::Default-Release= showauto").split())

    def transactions(self, container: Container) -> int:
        entries = container.run("cat /var/log/apt/history.log").out.split("Start-Date")
        return sum(
            bool(re.search(r"\n(Install|Upgrade|Downgrade|Remove|Purge): ", e)) for e in entries
        )


class Rpm(Manager):
    family, foreign = "rpm", ".i686"

    def list_names(self) -> str:
        # Debian's dnf has no repositories, and there apt knows the distribution.
        return f"""
            {self.name} --cacheonly --quiet list | sed -n 's/^\\([^ ]*\\)\\.[^ ]*.*/\\1/p'
            ! command -v apt-cache >/dev/null || {_APT_NAMES}
        """

    def isolate(self) -> str:
        return f"rm -f /etc/yum.repos.d/* /usr/share/dnf5/repos.d/*; {self.command('forget')}"

    def add_repository(
        self, repo: str, root: str = "file:///fixtures", *, automatic: bool = True
    ) -> str:
        # dnf ignores a repository whose id is "main".
        settings = (
            f"[{'fixtures' if repo == 'main' else repo}] name={repo} baseurl={root}/rpm/{repo} "
            f"enabled={automatic:d} gpgcheck=1 gpgkey=file:///fixtures/key.asc"
        )
        return f"echo '{settings}' | tr ' ' '\\n' > /etc/yum.repos.d/{repo}.repo"

    def command(self, verb: str, *arguments: str) -> str:
        if verb == "forget":
            return "rm -rf /var/cache/dnf/* /var/cache/libdnf5/* /var/cache/yum/*"
        special = {"refresh": "makecache", "hold": "versionlock add"}
        return " ".join([self.name, "-y", special.get(verb, verb), *arguments])

    def installed(self, container: Container) -> dict[str, str]:
        listed = container.sh("rpm -qa --qf '%{NAME} %{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}\\n'")
        versions = defaultdict(list)
        for name, arch, version in map(str.split, listed.splitlines()):
            if name != "gpg-pubkey":
                versions[name + self.foreign * (arch == "i686")].append(version.removeprefix("0:"))
        return {name: ",".join(sorted(found)) for name, found in versions.items()}

    def held(self, container: Container) -> set[str]:
        lists = "/etc/dnf/versionlock.toml /etc/*/plugin*/versionlock.list"
        text = container.run(f"cat {lists}").out
        patterns = (r'^name = "(.*)"', r"^([^#\n]*)-\d+:", r"^\d+:(.*)-[^-\n]+-[^-\n]+$")
        return {name for pattern in patterns for name in re.findall(pattern, text, re.MULTILINE)}

    def automatic(self, container: Container) -> set[str]:
        if self.name == "dnf5":
            text = container.run("cat /usr/lib/sysimage/libdnf5/packages.toml").out
            marked = re.findall(r'"(.+?)" *= *\{ *reason *= *"(?:Weak )?Dependency"', text)
        elif self.name == "yum":  # A package's folder is called HASH-NAME-VERSION-RELEASE-ARCH.
            text = container.run("grep -lx dep /var/lib/yum/yumdb/*/*/reason").out
            marked = re.findall(r"/\w+-([^/]+)-[^-/]+-[^-/]+-[^-/]+/reason", text)
        else:
            # Actions 3, 5, 7 and 10 are the old halves of replacements; reasons 1, 3 and 4 are
            # dependency, clean and weak dependency.
            query = (
                "select name || '.' || arch, reason from trans_item join rpm using (item_id) "
                "where action not in (3, 5, 7, 10) order by id"
            )
            reasons = dict(_select(container, "/var/lib/dnf/history.sqlite", query))
            marked = [name for name, reason in reasons.items() if reason in (1, 3, 4)]
        return {re.sub(r"\.(noarch|x86_64)$", "", name) for name in marked}

    def transactions(self, container: Container) -> int:
        # Action 11 of dnf, and 7 of dnf5, only changes a package's reason.
        path, query = {
            "dnf": (
                "/var/lib/dnf/history.sqlite",
                "select distinct trans_id from trans_item where action != 11",
            ),
            "dnf5": (
                "/usr/lib/sysimage/libdnf5/transaction_history.sqlite",
                "select distinct trans_id from trans_item where action_id != 7",
            ),
            "yum": ("/var/lib/yum/history/history-*.sqlite", "select tid from trans_beg"),
        }[self.name]
        return len(_select(container, path, query))


def _select(container: Container, path: str, query: str) -> list[Any]:
    return list(container.evaluate(_SELECT.format(path=path, query=query)))


def manager_for(provider: str) -> Manager:
    return Apt(provider) if provider == "apt" else Rpm(provider)
