"""One container that stands in for any number of identical hosts, by going back to a snapshot."""

import json
import random
import re
import shlex
from functools import cache
from typing import NamedTuple

from containers import images
from containers.managers import manager_for
from containers.podman import Container
from containers.repositories import NOT_AUTOMATIC, publish
from tests.support.cases import Cases
from tests.support.host import image_for, with_fixtures
from tests.support.universe import REPOSITORIES, random_universe

_MIRROR = "/srv/mirror"
"""The host's sources are links to the fixtures, so that a case can break them."""
_IN_MEMORY = ["/var/lib", "/var/cache", "/var/log", "/usr/lib/sysimage", "/usr/share/fixtures"]
_SAVED = [*_IN_MEMORY, "/etc/apt", "/etc/dnf", "/etc/yum.repos.d", _MIRROR]
_SEGFAULT = 128 + 11

_APPLY = """
import pkgbatch
plan = pkgbatch.Plan(states={states!r})
result = pkgbatch.apply(plan, **{options!r}).model_dump(mode="json")
"""
_UNDO = """
import pkgbatch
result = pkgbatch.undo({run}).model_dump(mode="json")
"""
# apt only links to the index of a local source, where it would copy that of a remote one.
_COPY_LISTS = """
find /var/lib/apt/lists -type l -exec sh -c 'cp -p "$0" "$0.new" && mv "$0.new" "$0"' {} ';'
"""


class Snapshot(NamedTuple):
    installed: dict
    automatic: frozenset = frozenset()

    def changes_since(self, before):
        """Returns the old and the new versions of each package that moved. "" is absent."""
        old, new = before.installed, self.installed
        moved = (key for key in sorted({*old, *new}) if old.get(key) != new.get(key))
        return {key: (old.get(key, ""), new.get(key, "")) for key in moved}


@cache
def _with_unattended_upgrades(system):
    name = f"{system}-unattended"
    script = """
        apt-get update
        export DEBIAN_FRONTEND=noninteractive
        apt-get install -y --no-install-recommends unattended-upgrades
        rm /etc/apt/apt.conf.d/50unattended-upgrades
    """
    image = images.derive(name, images.system(system), script, network="host")
    return images.with_pkgbatch(name, with_fixtures(name, image, "apt"))


class Twin(Container):
    def __init__(self, target, seed):
        self.provider = target.provider
        self.manager = manager_for(target.provider)
        self.universe = universe = random_universe(seed, self.manager.family)
        self._chance = random.Random(f"{universe.family} cases {seed}")
        super().__init__(
            _with_unattended_upgrades(target.system) if universe.apt else image_for(target),
            mounts={"/fixtures": publish(universe.fixtures, universe.comps, groups_in="base")},
            options=[f"--tmpfs={folder}" for folder in (*_IN_MEMORY, _MIRROR, "/var/tmp")],
        )
        self.sh(self._empty_system())
        self.has_solver_3 = universe.apt and self.sh("apt-get --version").startswith("apt 3")
        self.has_groups = (
            not universe.apt and self.run(f"{self.provider} group list").code != _SEGFAULT
        )
        self._save("empty")

    def uri_of(self, repo):
        return f"file://{self._folder_of(repo)}"

    def file_of(self, repo):
        if self.universe.apt:
            return f"/etc/apt/sources.list.d/{repo}.list"
        return f"/etc/yum.repos.d/{repo}.repo"

    def _folder_of(self, repo):
        return f"{_MIRROR}/{self.universe.family}/{repo}"

    def _empty_system(self):
        """Every reset unpacks what is left here, so all that no case needs is deleted."""
        script = [self.manager.isolate(), f"mkdir {_MIRROR}/{self.universe.family}"]
        for repo in REPOSITORIES:
            automatic = repo != NOT_AUTOMATIC
            script.append(self._mirror(repo, repo))
            script.append(
                self.manager.add_repository(repo, f"file://{_MIRROR}", automatic=automatic)
            )
        if self.universe.apt:
            script += [
                "sed -i 's/signed-by=[^]]*/trusted=yes/' /etc/apt/sources.list.d/*",
                "rm /etc/apt/apt.conf.d/70debconf /var/lib/apt/extended_states",
                "rm -rf /var/cache/debconf/*",
                "cd /var/lib/dpkg; : > status; rm -rf info/*.* triggers/* diversions* *-old",
                """echo 'Acquire::Languages "none"; APT::Cache-Start "1000000";' \\
                    > /etc/apt/apt.conf.d/small""",
            ]
        else:
            script += [
                "sed -i 's/gpgcheck=1/gpgcheck=0/' /etc/yum.repos.d/*",
                # dnf 4 spends a fifth of its time on importing plugins that no case uses.
                "rm -f /usr/lib/python3/dist-packages/dnf-plugins/[!v]*.py",
                "rm -rf /var/lib/* /usr/lib/sysimage/* /var/cache/* /var/log/*; mkdir /var/lib/rpm",
            ]
        return "\n".join([*script, self.manager.command("refresh")])

    def _mirror(self, repo, contents):
        """Returns a script that fills the source with the packages of the repository `contents`."""
        folder = self._folder_of(repo)
        script = f"rm -rf {folder}; cp -rs /fixtures/{self.universe.family}/{contents} {folder}"
        if not self.universe.apt:
            return script
        fields = dict(self.universe.releases[repo])
        if repo == NOT_AUTOMATIC:
            fields["NotAutomatic"] = "yes"
        fields["Date"] = f"0{1 + (repo == contents)} Jan 2020 00:00:00 +0000"
        header = shlex.quote("\n".join(f"{name}: {value}" for name, value in fields.items()))
        hashes = f"sed -n '/^MD5Sum:/,$p' /fixtures/apt/{contents}/Release"
        return f"{script}; rm {folder}/Release; (echo {header}; {hashes}) > {folder}/Release"

    def hosts(self, count, having=5):
        """Yields each host's snapshot, and a generator of cases that `reset` accepts."""
        for _ in range(count):
            self._live_a_little(having)
            before = self.snapshot()
            yield before, Cases(self._chance, self, before.installed)

    def requests(self, hosts, each, **shape):
        for before, cases in self.hosts(hosts):
            for _ in range(each):
                yield before, cases.request(**shape)

    def _live_a_little(self, having):
        """The host gets old versions, automatic dependencies, and some that nothing needs."""
        chance, universe = self._chance, self.universe
        self._restore("empty")
        names = ["filler-base", *chance.sample(universe.names, having)]
        if universe.apt:
            install = self.manager.command("install", "--target-release=base", "--no-remove")
            self.run("\n".join(f"{install} {name}" for name in names))
            # apt-get may stop half-way at a loop of Pre-Depends, and no case is about that.
            half_way = (
                "dpkg-query -Wf '${db:Status-Abbrev} ${binary:Package}\\n' | grep -v '^.[icn] '"
            )
            self.run(f"{half_way} | cut -c5- | xargs -r dpkg --purge --force-all")
        else:
            lenient = "--skip-unavailable" if self.provider == "dnf5" else "--setopt=strict=0"
            options = f"--repo=base --skip-broken {lenient}"
            self.run(self.manager.command("install", options, shlex.join(names)))
        now = self.snapshot()
        if wanted := sorted(now.installed.keys() - now.automatic - {"filler-base"}):
            name = chance.choice(wanted)
            keep = "--setopt=clean_requirements_on_remove=0"
            # dpkg refuses where apt-get would take half of the host along.
            self.run(
                f"dpkg -r {name}" if universe.apt else self.manager.command("remove", keep, name)
            )
        self._save("host")

    def reset(self, case):
        script = [setting.command for setting in case.settings]
        if case.cold:
            script.append(self.manager.command("forget"))
        if case.outage.kind:
            script += self._outage(case.outage)
        self._restore("host", *script)

    def _outage(self, outage):
        repo, apt = outage.repo, self.universe.apt
        folder = self._folder_of(repo)
        copy_lists = _COPY_LISTS if apt else ""
        metadata = f"/var/lib/apt/lists/*_{repo}_*" if apt else f"/var/cache/*dnf*/{repo}[-.]*"
        return {
            "dead": [f"rm -rf {folder} {metadata}"],
            "stale": [copy_lists, f"cd {folder}; rm -rf Release Packages repodata"],
            "outdated": [
                f"rm -rf {metadata}",
                self._mirror(repo, NOT_AUTOMATIC),
                self.manager.command("refresh"),
                copy_lists,
                self._mirror(repo, repo),
            ],
            "unreadable": [f"chmod 600 {self.file_of(repo)}"],
            "absent": [f"rm {self.file_of(repo)}"],
        }[outage.kind]

    def load_in_order(self, repositories):
        """dnf5 loads cached repositories by id, so they get new ids, which are returned."""
        ids = {repo: f"{place}{repo}" for place, repo in enumerate(repositories)}
        script = []
        for repo, new in ids.items():
            script.append(f"sed -i '1s/.*/[{new}]/; /^metadata_expire/d' {self.file_of(repo)}")
            script.append(f"echo metadata_expire=never >> {self.file_of(repo)}")
        cache_all = "dnf5 makecache --setopt='*.enabled=1' --setopt='*.skip_if_unavailable=1'"
        self.run("\n".join([*script, cache_all]))
        return ids

    def _save(self, name):
        folders = " ".join(_SAVED)
        self.sh(f"tar -P --format=posix --ignore-failed-read -cf /var/tmp/{name}.tar {folders}")

    def _restore(self, name, *then):
        contents = " ".join(f"{folder}/*" for folder in _SAVED)
        self.sh("\n".join([f"rm -rf {contents}; tar -Pxf /var/tmp/{name}.tar", *then]))

    def snapshot(self):
        installed = self.manager.installed(self)
        return Snapshot(installed, self.manager.automatic(self) & installed.keys())

    def holds(self):
        """Returns the holds, and on rpm each lock with its versions."""
        if self.universe.apt:
            return self.manager.held(self)
        text = self.run("cat /etc/dnf/versionlock.toml /etc/dnf/plugins/versionlock.list").out
        if self.provider == "dnf":
            return set(re.findall(r"^[^#\s].*", text, re.MULTILINE))
        fields = re.compile(r'\b(?:name|key|comparator|value) = "(.*?)"')
        return {tuple(sorted(fields.findall(entry))) for entry in text.split("[[packages]]")[1:]}

    def apply(self, case, states=None, **options):
        """pkgbatch runs in the container's own Python process, which saves a third of the time."""
        options = {"provider": self.provider, **case.run_options, **options}
        return self.evaluate(_APPLY.format(states=states or case.states(), options=options))

    def dry_run_as_nobody(self, case):
        self.write("/tmp/plan.json", json.dumps({"states": case.states()}))
        nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups env HOME=/nonexistent"
        command = (
            f"pkgbatch install --dry-run --json --provider {self.provider} --plan /tmp/plan.json"
        )
        done = self.run(f"{nobody} {command}")
        assert done.out, done.err
        return json.loads(done.out)

    def undo(self, run):
        return self.evaluate(_UNDO.format(run=run))
