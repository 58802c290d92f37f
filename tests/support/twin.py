"""One container that stands in for any number of identical hosts, by going back to a snapshot."""

import random
import re
import shlex
from typing import NamedTuple

from containers.managers import manager_for
from containers.podman import Container
from containers.repositories import NOT_AUTOMATIC, publish
from tests.support.cases import Cases
from tests.support.host import image_for
from tests.support.universe import REPOSITORIES, Universe

_STATE = ["/var/lib", "/var/cache", "/var/log", "/usr/lib/sysimage", "/usr/share/fixtures"]
_SETTINGS = ["/etc/apt", "/etc/dnf", "/etc/yum.repos.d"]
_SEGFAULT = 128 + 11

_APPLY = """
import pkgbatch
plan = pkgbatch.Plan(states={states!r})
result = pkgbatch.apply(plan, provider={provider!r}, dry_run={dry_run}).model_dump(mode="json")
"""


class Snapshot(NamedTuple):
    installed: dict
    automatic: set


class Twin(Container):
    def __init__(self, target, seed):
        self.provider, self.manager = target.provider, manager_for(target.provider)
        self.universe = universe = Universe(seed, self.manager.family)
        self._chance = random.Random(f"{universe.family} cases {seed}")
        self._folder = publish(universe.fixtures, universe.comps, groups_in="base")
        in_memory = [f"--tmpfs={folder}" for folder in (*_STATE, "/var/tmp")]
        super().__init__(image_for(target), mounts={"/fixtures": self._folder}, options=in_memory)
        self.sh(self._empty_system())
        self.has_solver_3 = universe.apt and self.sh("apt-get --version").startswith("apt 3")
        self.has_groups = (
            not universe.apt and self.run(f"{self.provider} group list").code != _SEGFAULT
        )
        self._save("empty")

    def _empty_system(self):
        script = [self.manager.isolate()]
        for repo in REPOSITORIES:
            script.append(self.manager.add_repository(repo, automatic=repo != NOT_AUTOMATIC))
        if self.universe.apt:
            script += [
                "sed -i 's/signed-by=[^]]*/trusted=yes/' /etc/apt/sources.list.d/*",
                "rm /etc/apt/apt.conf.d/70debconf /var/lib/apt/extended_states",
                "cd /var/lib/dpkg; : > status; rm -rf info/*.* triggers/* diversions*",
            ]
        else:
            script += [
                "sed -i 's/gpgcheck=1/gpgcheck=0/' /etc/yum.repos.d/*",
                "rm -rf /var/lib/* /usr/lib/sysimage/* /var/cache/*; mkdir /var/lib/rpm",
            ]
        return "\n".join([*script, self.manager.command("refresh")])

    def cases(self, hosts, each, having=5, **shape):
        """Each is yielded with the host as it was before, and ready for `reset`."""
        for _ in range(hosts):
            self._live_a_little(having)
            before = self.snapshot()
            cases = Cases(self._chance, self, before.installed)
            for _ in range(each):
                yield before, cases.case(**shape)

    def _live_a_little(self, having):
        """Old versions, dependencies that are automatic, and some that nothing needs any more."""
        chance, universe = self._chance, self.universe
        self._restore("empty")
        install = self.manager.command("install", "-t base" if universe.apt else "--repo=base")
        names = ["filler-base", *chance.sample(universe.names, having)]
        if universe.apt:
            self.run("\n".join(f"{install} {name}" for name in names))
        else:
            lenient = "--skip-unavailable" if self.provider == "dnf5" else "--setopt=strict=0"
            self.run(f"{install} --skip-broken {lenient} {shlex.join(names)}")
        if wanted := sorted(
            self.manager.installed(self).keys() - self.manager.automatic(self) - {"filler-base"}
        ):
            keep = "" if universe.apt else "--setopt=clean_requirements_on_remove=0"
            self.run(self.manager.command("remove", keep, chance.choice(wanted)))
        self._save("host")

    def reset(self, case):
        self._restore("host", *case.settings, *[self.manager.command("forget")] * case.cold)

    def load_in_order(self, repositories):
        """dnf5 loads cached repositories by id, so they get new ids, which are returned."""
        ids = {repo: f"{place}{repo}" for place, repo in enumerate(repositories)}
        for repo, new in ids.items():
            self.sh(f"sed -i '1s/.*/[{new}]\\nmetadata_expire=never/' /etc/yum.repos.d/{repo}.repo")
        self.sh("dnf5 makecache --setopt='*.enabled=1'")
        return ids

    def _save(self, name):
        folders = " ".join(_STATE + _SETTINGS)
        self.sh(f"tar -P --format=posix --ignore-failed-read -cf /var/tmp/{name}.tar {folders}")

    def _restore(self, name, *then):
        contents = " ".join(f"{folder}/*" for folder in _STATE + _SETTINGS)
        self.sh("\n".join([f"rm -rf {contents}; tar -Pxf /var/tmp/{name}.tar", *then]))

    def snapshot(self):
        installed = self.manager.installed(self)
        return Snapshot(installed, self.manager.automatic(self) & installed.keys())

    def apply(self, states, *, dry_run=False):
        """In the container's own Python process, which saves a third of the time."""
        return self.evaluate(_APPLY.format(states=states, provider=self.provider, dry_run=dry_run))

    def path_of(self, build):
        apt, version = self.universe.apt, build.version.split(":")[-1]
        arch = {
            "all": ("noarch", "all"),
            "native": ("x86_64", "amd64"),
            "foreign": ("i686", "i386"),
        }
        form = "apt/{}/{}_{}_{}.deb" if apt else "rpm/{}/{}-{}.{}.rpm"
        return "/fixtures/" + form.format(build.repo, build.name, version, arch[build.arch][apt])

    def build_at(self, path):
        return next(build for build in self.universe.fixtures if self.path_of(build) == path)

    def lock_command(self, name, version):
        """A lock on the version, or without one, on the versions before 2."""
        if self.provider == "dnf":
            exact = version and version.split(",")[0]
            entry = (
                f"{name}-{exact if ':' in exact else f'0:{exact}'}.*" if exact else f"{name}-0:1.*"
            )
            return f"echo {shlex.quote(entry)} >> /etc/dnf/plugins/versionlock.list"
        comparator, value = ("=", version.split(",")[0]) if version else ("<", "2")
        condition = f'{{key = "evr", comparator = "{comparator}", value = "{value}"}}'
        entry = f'[[packages]]\nname = "{name}"\nconditions = [{condition}]'
        path = "/etc/dnf/versionlock.toml"
        return f"[ -s {path} ] || echo 'version = \"1.0\"' > {path}; echo '{entry}' >> {path}"

    def held(self, case):
        """The names that the case's settings hold or lock."""
        patterns = (r"echo (\S+) hold", r"echo '(\S+?)-\d:\S+' >> \S+lock", r'name = "(\S+)"')
        return {name for p in patterns for name in re.findall(p, "\n".join(case.settings))}
