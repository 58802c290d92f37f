"""Random settings and requests, on a host in a `Universe`."""

import re
import shlex
from typing import NamedTuple

from tests.support.universe import REPOSITORIES, VERSIONS, VIRTUAL, Item

# Those of apt.conf(5), apt-get(8) and dnf.conf(5) that bear on which packages are chosen.
APT_SETTINGS = [
    "APT::Install-Recommends false",
    "Binary::apt-get::APT::Install-Recommends false",
    "APT::Install-Suggests true",
    "APT::Default-Release base",
    "APT::Default-Release vendor",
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


class Case(NamedTuple):
    settings: list
    """Shell commands."""
    cold: bool
    items: list
    options: dict
    """For every state."""

    @property
    def needs_metadata(self):
        """Whether dnf has to download some."""
        moved = re.search("cachedir=|metadata_expire=", "".join(self.settings))
        return self.cold or "from_repo" in self.options or bool(moved)

    def states(self, **extra):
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

    def case(self, most=3, *, mixed=False, distinct=True):
        """dnf's command either removes or installs, so its cases do too unless `mixed`."""
        chance, apt = self._chance, self._universe.apt
        removing = 0.2 if apt or mixed else chance.random() < 0.2
        items = [
            self._removal() if chance.random() < removing else self._installation()
            for _ in range(chance.randint(1, most))
        ]
        # Two wishes for one package would be a contradiction, or are not one command's.
        items = list({self._stem(item): item for item in items}.values()) if distinct else items
        choices = [
            *[{}] * 12,
            {"recommends": False},
            {"recommends": True},
            *[{"from_repo": chance.choice(["backports", "backports", "vendor"])}]
            * (removing < 1)
            * 2,
        ]
        options = {**chance.choice(choices), "allow_remove": chance.random() < 0.4}
        settings = [self._setting() for _ in range(chance.choice([0, 1, 1, 2, 3]))]
        return Case(settings, chance.random() < 0.2, items, options)

    def _stem(self, item):
        name = self._universe.name_of(item.name).rsplit("/", 1)[-1]
        return name[:3]

    def _build(self):
        return self._chance.choice(self._universe.builds(self._chance.choice(self._universe.names)))

    def _key(self, build):
        return build.name + self._universe.foreign * (build.arch == "foreign")

    def _removal(self):
        chance, build = self._chance, self._build()
        key = chance.choice([*self._installed, self._key(build)])
        ensure = chance.choice(["removed", "removed", "purged"])
        return chance.choice([Item(key, ensure)] * 8 + [Item("lib*", ensure)])

    def _installation(self):
        chance, universe, build = self._chance, self._universe, self._build()
        forms = [
            *[Item(build.name)] * 8,
            *[Item(self._key(build))] * 2,
            *[Item(self._key(build), "latest")] * 3,
            *[Item(chance.choice([*self._installed, build.name]), "latest")] * 4,
            *[Item(build.name, "installed", "=", build.version)] * 3,
            *[Item(chance.choice(VIRTUAL))] * 2,
            Item(self._twin.path_of(build)),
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
                *[Item("@kit")] * 2 * self._twin.has_groups,
            ]
            # On the command line a range is a capability, which another package may provide.
            if not any(build.name == other.provides for other in universe.fixtures):
                bound = chance.choice(
                    [v for v in VERSIONS if ":" in v] if chance.random() < 0.1 else VERSIONS[1:4]
                )
                if not any(":" in b.version for b in universe.builds(build.name)) or ":" in bound:
                    forms += [Item(build.name, "installed", op, bound) for op in (">=", "<")]
        return chance.choice(forms)

    def _setting(self):
        chance, build = self._chance, self._build()
        held = self._universe.name_of(chance.choice([*self._installed, build.name]))
        if self._universe.apt:
            return self._apt_setting(build, held)
        kind = chance.choice(["main", "main", "main", "repository", "repository", "lock"])
        if kind == "lock":
            return self._twin.lock_command(
                held, self._installed.get(held) if chance.random() < 0.6 else None
            )
        path = f"/etc/yum.repos.d/{chance.choice(REPOSITORIES)}.repo"
        line = chance.choice(DNF_SETTINGS if kind == "main" else REPOSITORY_SETTINGS)
        line = line.format(name=build.name, version=build.version)
        path = "/etc/dnf/dnf.conf" if kind == "main" else path
        return f"sed -i '/^{line.split('=')[0]}=/d' {path}; echo {shlex.quote(line)} >> {path}"

    def _apt_setting(self, build, held):
        chance = self._chance
        kind = chance.choice(["option", "option", "option", "pin", "pin", "hold"])
        if kind == "hold":
            # With both architectures installed, dpkg finds the bare name ambiguous.
            names = (held, f"{held}:amd64")
            return " || ".join(f"echo {name} hold | dpkg --set-selections" for name in names)
        if kind == "option":
            name, value = chance.choice(
                APT_SETTINGS + APT_3_SETTINGS * self._twin.has_solver_3
            ).split()
            return f"echo '{name} \"{value}\";' >> /etc/apt/apt.conf.d/zz"
        package, pin = chance.choice(
            [
                ("*", f"release a={chance.choice(REPOSITORIES)}"),
                (build.name, f"release a={build.repo}"),
                (build.name, f"version {build.version}"),
            ]
        )
        priority = chance.choice([-1, 50, 100, 600, 990, 1001])
        stanza = f"Package: {package}\\nPin: {pin}\\nPin-Priority: {priority}\\n\\n"
        return f"printf '{stanza}' >> /etc/apt/preferences"
