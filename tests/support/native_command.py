"""The commands that an admin would type for a case. Each starts from the case's own host."""

import re
import shlex
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from containers.repositories import SECURITY
from tests.support.cases import Outage
from tests.support.twin import Snapshot
from tests.support.universe import VIRTUAL, is_newer, versions_in

_CHATTER = re.compile(
    r"\W*($|Reading|Building|Get:|Selecting|Preparing|Unpacking|Setting|Need|After|Running|Verif"
    r"|\w+ +: (?!Depends|PreDepends|Conflicts|Breaks)|\d+/\d+|Total|Last meta|Transaction"
    r"|Downloading|Updating and|Repositories loaded|replacing|\S+ +(noarch|x86_64|i686) )"
)
_UNATTENDED_UPGRADES = f"""
Unattended-Upgrade {{
    Origins-Pattern:: "archive={SECURITY}";
    MinimalSteps false;
    OnlyOnACPower false;
    Skip-Updates-On-Metered-Connections false;
    Remove-New-Unused-Dependencies false;
    Remove-Unused-Kernel-Packages false;
    DevRelease true;
}};
"""


class Native(NamedTuple):
    ok: bool
    after: Snapshot
    log: str = ""


class Policy(NamedTuple):
    """What `apt-cache policy` says of one package."""

    candidate: str
    priorities: dict


def native_command(twin, before, case):
    return (AptGet if twin.universe.apt else Dnf)(twin, before, case)


class _NativeCommand:
    """Each `versions` below maps a package's key to the versions that it must have, or to ""."""

    def __init__(self, twin, before, case):
        self.provider, self.universe = twin.provider, twin.universe
        self.before, self.case = before, case
        self._twin = twin
        self._ids = {}

    def install(self, items, versions=None, *, one_at_a_time=False, load_order=(), wanted=()):
        def needed(items, host):
            return [item for item in items if self._is_needed(item, host.installed)]

        native = Native(True, self.before)
        if not (items := needed(items, self.before)):
            return native
        self._reset(load_order)
        if wanted:
            self._twin.sh(shlex.join(["apt-mark", "manual", *sorted(wanted)]))
        for part in [[item] for item in items] if one_at_a_time else [items]:
            if native.ok and (part := needed(part, native.after)):
                step = self._install(part, versions or {}, native.after)
                native = step._replace(log=native.log + step.log)
        return native

    def _is_needed(self, item, installed):
        """To dnf, an installed package that the host excludes provides nothing."""
        keys = self.universe.answering(item, installed) if item.name in VIRTUAL else []
        hidden = keys and all(self.case.has(f"excludepkgs={re.escape(key)} ") for key in keys)
        return self.universe.needs_the_command(item, installed) or (hidden and not item.removes)

    def is_excluded(self, key):
        patterns = self.case.options.get("exclude", ())
        return any(fnmatchcase(self.universe.name_of(key), pattern) for pattern in patterns)

    def _reset(self, load_order=()):
        # dnf has no way to use the old metadata of just one source, and that metadata is current.
        mended = self.case.outage.kind == "stale" and not self.universe.apt
        self._twin.reset(self.case._replace(outage=Outage()) if mended else self.case)
        if self.case.outage.kind == "outdated" or (self.case.cold and self.universe.apt):
            self._twin.run(self._REFRESH.format(self.provider))
        self._ids = self._twin.load_in_order(load_order) if load_order else {}

    def _run(self, command):
        done = self._twin.run(command)
        lines = (line for line in (done.out + done.err).splitlines() if not _CHATTER.match(line))
        log = "\n".join([f"$ {command}", *lines, ""])
        return Native(done.code == 0, self._twin.snapshot(), log)


class AptGet(_NativeCommand):
    _REFRESH = "apt-get update"

    def _command(self, verb, *words):
        return self._twin.manager.command(verb, shlex.join(words))

    def _install(self, items, versions, host):
        options = self.case.options
        # The command is allowed to do harm, so that its result shows the harm.
        words = ["--allow-downgrades", "--allow-change-held-packages"]
        if "recommends" in options:
            words.append(f"-oAPT::Install-Recommends={options['recommends']}")
        if "from_repo" in options:
            words.append(f"--target-release={options['from_repo']}")
        for item in items:
            keys = self.universe.answering(item, host.installed)
            words += [f"{key}-" for key in keys] if item.removes else [item.typed]
        # By its version, apt-get could take another source's build of a package that is to stay.
        staying = {k: "installed" for k, v in versions.items() if v == host.installed.get(k)}
        return self._run(self._command("install", *words, *self._exactly(versions | staying)))

    def _exactly(self, versions):
        return [
            f"{self.universe.name_of(key)}:{self.universe.arch_of(key)}"
            + (f"={version}" if version else "-")
            for key, version in versions.items()
        ]

    def _reset_for_upgrade(self, keep=()):
        """apt-get has no exclusions, so an admin holds those packages."""
        self._reset()
        keys = {self.universe.key_of(build) for build in self.universe.fixtures}
        script = ["echo 'APT::Ignore-Hold false;' > /etc/apt/apt.conf.d/zzz"]
        if excluded := [*keep, *sorted(filter(self.is_excluded, keys))]:
            script += [f"apt-mark hold {shlex.quote(key)}" for key in excluded]
        self._twin.run("\n".join(script))

    def upgrade(self, keep=()):
        self._reset_for_upgrade(keep)
        verb = "dist-upgrade" if self.case.options["allow_remove"] else "upgrade --with-new-pkgs"
        return self._run(self._command(verb, "--allow-downgrades"))

    def unattended_upgrade(self):
        self._reset()
        names = [name for name in self.universe.names if self.is_excluded(name)]
        patterns = (re.sub("([+.])", r"[\1]", name) for name in names)
        blacklist = "".join(f'Unattended-Upgrade::Package-Blacklist:: "{p}$";\n' for p in patterns)
        self._twin.write("/etc/apt/apt.conf.d/50unattended", _UNATTENDED_UPGRADES + blacklist)
        return self._run("unattended-upgrade --verbose")

    @cached_property
    def policies(self):
        self._reset()
        keys = {self.universe.key_of(build) for build in self.universe.fixtures}
        listed = self._twin.run(shlex.join(["apt-cache", "policy", *keys])).out
        policies = {}
        entries = re.findall(r"^(\S+):\n.*\n +Candidate: (\S+)\n((?: .*\n)*)", listed, re.MULTILINE)
        for key, candidate, table in entries:
            rows = re.findall(r"^ [* ]{3} (\S+) (-?\d+)", table, re.MULTILINE)
            priorities = {version: int(priority) for version, priority in rows}
            policies[key] = Policy(candidate.replace("(none)", ""), priorities)
        return policies

    def install_fixes(self, versions):
        self._reset_for_upgrade()
        words = ["-oAPT::Get::Upgrade-By-Source-Package=false"]
        if not self.case.options["allow_remove"]:
            words.append("--no-remove")
        return self._run(self._command("install", *words, *self._exactly(versions)))

    def go_back(self, now):
        """This alone starts from the host as it is now."""
        versions = {key: old for key, (old, _) in now.changes_since(self.before).items()}
        words = ["--allow-downgrades", "--allow-change-held-packages", "--no-install-recommends"]
        return self._run(self._command("install", *words, *self._exactly(versions)))


class Dnf(_NativeCommand):
    _REFRESH = "{} --refresh makecache"

    def _flags(self):
        flags = ["-y", "--setopt=clean_requirements_on_remove=0"]
        if self.case.outage.kind == "dead":
            flags.append("--setopt=*.skip_if_unavailable=1")
        return flags

    def _install(self, items, versions, host):
        native = self._run(self._request(items, versions, host))
        may_erase = self.case.options["allow_remove"] and not items[0].removes
        if native.ok or not may_erase or "Problem" not in native.log:
            return native
        erasing = self._run(self._request(items, versions, host, "--allowerasing"))
        erased = host.installed.keys() - erasing.after.installed.keys()
        return Native(erasing.ok and bool(erased), erasing.after, native.log + erasing.log)

    def _request(self, items, versions, host, *more):
        options = self.case.options
        flags = [*self._flags(), *more]
        if "recommends" in options:
            flags.append(f"--setopt=install_weak_deps={options['recommends']}")
        specs = {}
        # `dnf shell` wants files first.
        for item in sorted(items, key=lambda item: not item.is_file):
            present = not self.universe.needs_the_command(
                item._replace(ensure="installed"), host.installed
            )
            upgrades = item.ensure == "latest" and present
            verb = "remove" if item.removes else "upgrade" if upgrades else "install"
            separator = {"=": "-", "": ""}.get(item.operator, f" {item.operator} ")
            specs.setdefault(verb, []).append(f"{item.name}{separator}{item.version}")
        for key, wanted in versions.items():
            # Under `--from-repo`, only an exclusion can keep an installed version.
            stays = "from_repo" in options and wanted == host.installed.get(key)
            if wanted and not stays:
                specs.setdefault("install", []).extend(self._exactly(key, versions_in(wanted)))
            else:
                flags.append(f"--exclude={self.universe.name_of(key)}.{self.universe.arch_of(key)}")
        repo = options.get("from_repo")
        return self._transaction(specs, flags, self._ids.get(repo, repo))

    def _exactly(self, key, versions):
        name, arch = self.universe.name_of(key), self.universe.arch_of(key)
        return [f"{name}-{version}.{arch}" for version in sorted(versions)]

    def _transaction(self, specs, flags, repo=None):
        """Returns one command that carries out each verb on its specs."""
        dnf = self.provider
        if repo:
            flags = [*flags, f"--setopt={repo}.enabled=1"]
        if dnf == "dnf5":
            flags = [*flags, f"--from-repo={repo}"] if repo else flags
            if len(specs) == 1:
                ((verb, words),) = specs.items()
                return shlex.join([dnf, verb, *flags, *words])
            actions = (word for verb in specs for word in (f"--action={verb}", *specs[verb]))
            return shlex.join([dnf, "do", *flags, *actions])
        lines = [[verb, *words] for verb, words in specs.items()]
        if repo:  # `repository-packages` takes no files.
            files = [spec for spec in specs.get("install", ()) if spec[0] == "/"]
            named = ([word for word in line if word not in files] for line in lines)
            lines = [["install", *files]] if files else []
            lines += [["repository-packages", repo, *line] for line in named if len(line) > 1]
        if len(lines) == 1:
            return shlex.join([dnf, *flags, *lines[0]])
        # `dnf shell` exits with 0 whatever happens. A problem that it lists after it has resolved
        # the request, or beside a table of what it skips, has not stopped it.
        script = shlex.quote("\n".join([*map(shlex.join, lines), "run"]))
        failure = "Error(?!s during|: Failed to download meta)|No match|Unable to find| ?Problem"
        return (
            f"echo {script} > /tmp/shell; {shlex.join([dnf, *flags])} shell /tmp/shell 2>&1"
            " | tee /tmp/log; ! grep -q '^Skipping packages' /tmp/log || sed -i /Problem/d /tmp/log"
            "; ! sed '/^Dependencies resolved/,${/Problem/d}' /tmp/log"
            f" | grep -qP '^({failure})'"
        )

    def upgrade(self, *, best=True, load_order=(), sees_installed=False, keep=()):
        """With `best` false, the host's own `best=True` is overridden.

        With `sees_installed`, the exclusions leave out only the versions that are not installed.
        The older versions of the keys in `keep` are left out too.
        """
        self._reset(load_order)
        if self.case.has("disable_excludes=main"):  # It would disable `--exclude` too.
            self._twin.sh("sed -i '/^disable_excludes=/d; /^excludepkgs=/d' /etc/dnf/dnf.conf")
        words = [self.provider, "upgrade", *self._flags()]
        excluded = self._excluded_builds() if sees_installed else self.case.options.get("exclude")
        words += [f"--exclude={pattern}" for pattern in (*(excluded or ()), *self._older(keep))]
        if self.case.options["upgrade"] == "security":
            words.append("--security")
        if not best:
            words.append("--setopt=best=0")
        return self._run(shlex.join(words))

    def _older(self, keys):
        for build in self.universe.fixtures:
            key = self.universe.key_of(build)
            if key in keys and is_newer(self.before.installed[key], build.version):
                yield from self._exactly(key, [build.version])

    def _excluded_builds(self):
        for build in self.universe.fixtures:
            key = self.universe.key_of(build)
            installed = versions_in(self.before.installed.get(key, ""))
            if self.is_excluded(key) and build.version not in installed:
                yield from self._exactly(key, [build.version])

    @cached_property
    def offered(self):
        """The key and the version of each build that the host's settings leave in sight."""
        self._reset()
        form = "%{name}.%{arch} %{evr}\\n"
        listed = self._twin.sh(
            shlex.join([self.provider, "repoquery", *self._flags(), "--qf", form])
        )
        rows = re.findall(r"^(\S+\.\w+) (?:0:)?(\d\S*)$", listed, re.MULTILINE)
        builds = {(re.sub(r"\.(noarch|x86_64)$", "", name), version) for name, version in rows}
        # repoquery knows nothing of version locks.
        ranged = {setting.holds for setting in self.case.settings if setting.below_2}
        return {
            (key, version)
            for key, version in builds
            if self.universe.name_of(key) not in ranged or version.startswith("1.")
        }

    def go_back(self, now):
        """This alone starts from the host as it is now."""
        specs = {}
        for key, texts in now.changes_since(self.before).items():
            old, new = map(versions_in, texts)
            if old - new:
                specs.setdefault("install", []).extend(self._exactly(key, old - new))
            if new - old and (not old or len(old | new) > 2 or old < new):
                specs.setdefault("remove", []).extend(self._exactly(key, new - old))
        return self._run(self._transaction(specs, [*self._flags(), "--setopt=install_weak_deps=0"]))
