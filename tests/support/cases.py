"""Random settings, outages and requests, on a host in a `Universe`."""

import re
import shlex
from typing import NamedTuple

from containers.repositories import NOT_AUTOMATIC, SECURITY
from tests.support.universe import GROUP, REPOSITORIES, VERSIONS, VIRTUAL, Item

# These settings of apt.conf(5), apt-get(8) and dnf.conf(5) bear on which packages are chosen.
APT_SETTINGS = [
    "APT::Install-Recommends false",
    "Binary::apt-get::APT::Install-Recommends false",
    "APT::Install-Suggests true",
    "APT::Default-Release base",
    "APT::Default-Release {vendor}",
    "APT::Architectures amd64",
    "APT::Ignore-Hold true",
    "APT::AutoRemove::RecommendsImportant false",
    "APT::AutoRemove::SuggestsImportant false",
    "APT::NeverAutoRemove:: ^lib",
    "APT::Never-MarkAuto-Sections:: misc",
    "APT::Get::Purge true",
    "APT::Get::Remove false",
    "APT::Get::Fix-Broken true",
    "APT::Get::Fix-Policy-Broken true",
    "APT::Get::AutoSolving false",
    "APT::Get::Upgrade-By-Source-Package false",
    "APT::Get::Never-Include-Phased-Updates true",
    "APT::Get::Always-Include-Phased-Updates true",
    "APT::Get::Phase-Policy true",
    "APT::Solver internal",
    "pkgProblemResolver::FixByInstall false",
    "pkgProblemResolver::Scores::Depends 100",
]
APT_3_SETTINGS = [
    *["APT::Solver 3.0", "Binary::apt-get::APT::Solver 3.0"] * 3,
    "APT::Solver::Strict-Pinning false",
    "APT::Solver::RemoveManual true",
]
DNF_SETTINGS = [
    *["best=True"] * 8,
    "install_weak_deps=False",
    "obsoletes=False",
    "multilib_policy=all",
    "allow_vendor_change=False",
    "allow_downgrade=False",
    "installonly_limit=2",
    "installonlypkgs={name}",
    "protected_packages={name}",
    "excludepkgs={name}",
    "excludepkgs={name}-{version}",
    "excludepkgs=*.i686",
    "disable_excludes=main",
    "exclude_from_weak={name}",
    "exclude_from_weak_autodetect=False",
    "group_package_types=mandatory,optional",
    "cachedir=/var/cache/elsewhere",
    "keepcache=True",
    "metadata_expire=0",
]
REPOSITORY_SETTINGS = [
    *["priority=10", "priority=120"] * 2,
    "cost=10",
    "enabled=0",
    "excludepkgs={name}",
    "includepkgs=lib*,app*,mail",
]


_DNF_CONF = "/etc/dnf/dnf.conf"
_UPSETS_AN_OUTAGE = re.compile("cachedir=|metadata_expire=|enabled=0|Default-Release")


class Setting(NamedTuple):
    """One thing that the host's admin has done."""

    command: str
    holds: str = ""
    """The key that it holds on apt, or the name that it locks on rpm."""
    below_2: bool = False
    """Whether the lock allows every version before 2, and not only the installed one."""

    @property
    def excludes(self):
        return bool(re.search("excludepkgs=|includepkgs=|Priority: -1", self.command))


class Outage(NamedTuple):
    """What is wrong with one source.

    dead: it has no metadata, and cannot be refreshed.
    stale: it has metadata and packages, but cannot be refreshed.
    outdated: it works, but has published its packages since the last refresh.
    unreadable: only root may read its file.
    absent: the host does not have it.
    """

    kind: str = ""
    repo: str = ""
    ignored_as: str = ""
    """The name under which the run is told to ignore it."""
    skippable: bool = False
    """Whether the host's `skip_if_unavailable` is true for it."""

    @property
    def fails_refresh(self):
        return self.kind in ("dead", "stale") and not self.ignored_as

    @property
    def fails_installs(self):
        return self.kind == "dead" and not (self.ignored_as or self.skippable)


class Case(NamedTuple):
    """A plan, with one state for each item or else one upgrade, and the host's circumstances."""

    items: tuple = ()
    options: dict = {}  # noqa: RUF012 - it is never changed
    """Every state has these."""
    settings: tuple = ()
    cold: bool = False
    """Whether the host has no metadata yet."""
    outage: Outage = Outage()

    @property
    def held(self):
        return {setting.holds for setting in self.settings if setting.holds}

    @property
    def wants_newest(self):
        return "upgrade" in self.options or any(item.ensure == "latest" for item in self.items)

    @property
    def needs_metadata(self):
        """Whether dnf has to download some, or to ask whether its own is current."""
        refreshes = self.wants_newest or self.outage.kind or self.has("cachedir=|metadata_expire=")
        return bool(self.cold or "from_repo" in self.options or refreshes)

    @property
    def run_options(self):
        """A plain install would not notice a stale source, unless it is made to refresh."""
        forced = self.outage.kind == "stale" and not self.wants_newest
        ignored = [self.outage.ignored_as] if self.outage.ignored_as else []
        return {"refresh": "always" if forced else "auto", "ignore_repositories": ignored}

    @property
    def has_security_source(self):
        gone = self.outage.repo == SECURITY and self.outage.kind in ("dead", "absent")
        return not (gone or self.has(f"enabled=0 >> .*{SECURITY}"))

    def has(self, pattern):
        return any(re.search(pattern, setting.command) for setting in self.settings)

    def states(self, **extra):
        if "upgrade" in self.options:
            return [{"id": "patch", **self.options, **extra}]
        return [
            {
                "id": f"s{n}",
                "packages": [item.typed],
                "ensure": item.ensure,
                **self.options,
                **extra,
            }
            for n, item in enumerate(self.items)
        ]


class Cases:
    def __init__(self, chance, twin, installed):
        self._chance, self._twin = chance, twin
        self._installed = {
            key: version for key, version in installed.items() if "filler" not in key
        }
        self._universe = twin.universe

    def request(self, most=3, *, mixed=False, distinct=True, outages=0.0):
        """dnf's command either removes or installs, so its cases do too unless `mixed`."""
        chance, universe = self._chance, self._universe
        removing = 0.2 if universe.apt or mixed else chance.random() < 0.2
        items = [
            self._removal() if chance.random() < removing else self._installation()
            for _ in range(chance.randint(1, most))
        ]
        # Two wishes for one package would be a contradiction, or are not one command's.
        items = list({self._stem(item): item for item in items}.values()) if distinct else items
        repo = universe.release_name(chance.choice(["backports", "backports", "vendor"]))
        choices = [*[{}] * 12, {"recommends": False}, {"recommends": True}]
        if removing < 1:
            choices += [{"from_repo": repo}] * 2
        options = {**chance.choice(choices), "allow_remove": chance.random() < 0.4}
        case = Case(tuple(items), options, self._settings(), cold=chance.random() < 0.2)
        if chance.random() < outages:
            kinds = ["dead", "dead", "stale", "stale", "unreadable"]
            return self._with_outage(case, kinds + ["outdated"] * (items[0].ensure == "latest"))
        return case

    def upgrade(self, scope, *, outages=0.0):
        """Holds and exclusions fall on packages that have an upgrade, where they matter."""
        chance, universe = self._chance, self._universe
        pending = list(map(universe.key_of, universe.upgrades(self._installed))) or ["filler-base"]
        options = {"upgrade": scope, "allow_remove": universe.apt and chance.random() < 0.3}
        if chance.random() < 0.4:
            options["exclude"] = [universe.name_of(chance.choice([*pending, "lib*"]))]
        settings = self._settings()
        if chance.random() < 0.3:
            settings += (self._hold(chance.choice(pending)),)
        case = Case((), options, settings, cold=chance.random() < 0.1)
        if chance.random() < outages:
            return self._with_outage(case, ["dead", "stale", "outdated", "unreadable", "absent"])
        return case

    def _with_outage(self, case, kinds):
        chance, universe = self._chance, self._universe
        kind = chance.choice(kinds)
        enabled = [repo for repo in REPOSITORIES if universe.apt or repo != NOT_AUTOMATIC]
        repo = SECURITY if kind in ("outdated", "absent") else chance.choice([*enabled, SECURITY])
        outage = Outage(kind, repo)
        settings = tuple(s for s in case.settings if not _UPSETS_AN_OUTAGE.search(s.command))
        if outage.fails_refresh and chance.random() < 0.35:
            names = [repo, self._twin.uri_of(repo)] if universe.apt else [repo]
            outage = outage._replace(ignored_as=chance.choice(names))
        if not universe.apt:
            main, own = chance.choice([None, False, True]), chance.choice([None, None, False, True])
            settings += (
                _dnf_option(_DNF_CONF, "skip_if_unavailable", main),
                _dnf_option(self._twin.file_of(repo), "skip_if_unavailable", own),
            )
            outage = outage._replace(skippable=bool(main if own is None else own))
        return case._replace(settings=settings, outage=outage, cold=case.cold and kind == "dead")

    def _stem(self, item):
        name = self._universe.name_of(item.name).rsplit("/", 1)[-1]
        return name[:3]

    def _build(self):
        return self._chance.choice(self._universe.builds(self._chance.choice(self._universe.names)))

    def _removal(self):
        chance, build = self._chance, self._build()
        key = chance.choice([*self._installed, self._universe.key_of(build)])
        ensure = chance.choice(["removed", "removed", "purged"])
        return chance.choice([Item(key, ensure)] * 8 + [Item("lib*", ensure)])

    def _installation(self):
        chance, universe, build = self._chance, self._universe, self._build()
        forms = [
            *[Item(build.name)] * 8,
            *[Item(universe.key_of(build))] * 2,
            *[Item(universe.key_of(build), "latest")] * 3,
            *[Item(chance.choice([*self._installed, build.name]), "latest")] * 4,
            *[Item(build.name, "installed", "=", build.version)] * 3,
            *[Item(chance.choice(VIRTUAL))] * 2,
            Item(universe.path_of(build)),
            *[Item("no-such-name")] * (chance.random() < 0.3),
        ]
        # The command would upgrade those of a pattern's packages that are installed.
        if not any(key.startswith("lib") for key in self._installed):
            forms += [Item("lib*")] * 2
        if universe.apt:
            forms.append(Item("api", "installed", "=", "5"))
        else:
            forms += [
                Item("api", "installed", ">=", "2"),
                *[Item(GROUP)] * 2 * self._twin.has_groups,
            ]
            # On the command line a range is a capability, which another package may provide.
            if not any(build.name == other.provides for other in universe.fixtures):
                bound = chance.choice(
                    [v for v in VERSIONS if ":" in v] if chance.random() < 0.1 else VERSIONS[1:4]
                )
                if not any(":" in b.version for b in universe.builds(build.name)) or ":" in bound:
                    forms += [Item(build.name, "installed", op, bound) for op in (">=", "<")]
        return chance.choice(forms)

    def _settings(self):
        return tuple(self._setting() for _ in range(self._chance.choice([0, 1, 1, 2, 3])))

    def _setting(self):
        chance, build = self._chance, self._build()
        kind = chance.choice(["main", "main", "main", "source", "source", "hold"])
        if kind == "hold":
            # dpkg ignores a hold on a package that it does not have.
            other = "filler-base" if self._universe.apt else build.name
            return self._hold(chance.choice([*self._installed, other]))
        if self._universe.apt:
            return self._apt_option() if kind == "main" else self._pin(build)
        path = _DNF_CONF if kind == "main" else self._twin.file_of(chance.choice(REPOSITORIES))
        line = chance.choice(DNF_SETTINGS if kind == "main" else REPOSITORY_SETTINGS)
        return _dnf_option(path, *line.format(name=build.name, version=build.version).split("="))

    def _hold(self, key):
        name = self._universe.name_of(key)
        if self._universe.apt:
            selection = f"{name}:{self._universe.arch_of(key)} hold"
            return Setting(f"echo {selection} | dpkg --set-selections", holds=key)
        exact = self._installed.get(key, "").split(",")[0] if self._chance.random() < 0.6 else ""
        if self._twin.provider == "dnf":
            version = exact if ":" in exact else f"0:{exact or 1}"
            command = f"echo '{name}-{version}.*' >> /etc/dnf/plugins/versionlock.list"
        else:
            comparator, value = ("=", exact) if exact else ("<", "2")
            condition = f'{{key = "evr", comparator = "{comparator}", value = "{value}"}}'
            entry = f'[[packages]]\nname = "{name}"\nconditions = [{condition}]'
            path = "/etc/dnf/versionlock.toml"
            command = (
                f"[ -s {path} ] || echo 'version = \"1.0\"' > {path}; echo '{entry}' >> {path}"
            )
        return Setting(command, holds=name, below_2=not exact)

    def _apt_option(self):
        line = self._chance.choice(APT_SETTINGS + APT_3_SETTINGS * self._twin.has_solver_3)
        name, value = line.format(vendor=self._universe.release_name("vendor")).split()
        return Setting(f"echo '{name} \"{value}\";' >> /etc/apt/apt.conf.d/zz")

    def _pin(self, build):
        chance = self._chance

        def release(repo):
            fields = {"a": "Suite", "n": "Codename", "o": "Origin", "l": "Label"}
            letter = chance.choice("aaanol")
            return f"release {letter}={self._universe.releases[repo][fields[letter]]}"

        package, pin = chance.choice(
            [
                ("*", release(chance.choice(REPOSITORIES))),
                (build.name, release(build.repo)),
                (build.name, f"version {build.version}"),
            ]
        )
        priority = chance.choice([-1, 50, 100, 600, 990, 1001])
        stanza = f"Package: {package}\\nPin: {pin}\\nPin-Priority: {priority}\\n\\n"
        return Setting(f"printf '{stanza}' >> /etc/apt/preferences")


def _dnf_option(path, name, value):
    """None takes the option out of the file."""
    command = f"sed -i '/^{name}=/d' {path}"
    if value is not None:
        command += f"; echo {shlex.quote(f'{name}={value}')} >> {path}"
    return Setting(command)
