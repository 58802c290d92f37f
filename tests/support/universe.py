"""Seeded package universes, host settings and requests, for the differential tests."""

import random
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from containers.packages import Fixture, debian_relations
from containers.repositories import SECURITY

NAMES = ["app", "tool", "web", "mail", "libone", "libtwo", "libsix", "data"]
AWKWARD = ["g++", "389", "py3.11", "app-1.0", "web-doc", "x.noarch-y"]
VIRTUAL = ["mta", "api", "editor"]
VERSIONS = ["1.0-1", "1.0-2", "2.0-1", "3.0-1", "1:0.5-1"]
"""Oldest first."""
REPOSITORIES = ["base", SECURITY, "vendor", "backports"]


class Item(NamedTuple):
    """One package of a request. `name` may also be a pattern, a group or a path."""

    name: str
    ensure: str = "installed"
    operator: str = ""
    version: str = ""

    @property
    def typed(self):
        return f"{self.name}{self.operator}{self.version}"

    @property
    def removes(self):
        return self.ensure in ("removed", "purged")


class Universe:
    def __init__(self, seed, family):
        self.family, self.apt = family, family == "apt"
        self.foreign = ":i386" if self.apt else ".i686"
        self._chance = chance = random.Random(f"{family} universe {seed}")
        self.names = NAMES + chance.sample(AWKWARD, 4)
        self.fixtures = [fixture for name in self.names for fixture in self._builds(name)]
        if not self.apt:
            kernel = Fixture("kern", repo="base", only="rpm", provides="installonlypkg(kernel)")
            self.fixtures += [replace(kernel, version=version) for version in VERSIONS[:4]]
            self.names.append("kern")
        # Each repository exists, whatever the dice said.
        self.fixtures += [Fixture(f"filler-{r}", repo=r, only=family) for r in REPOSITORIES]
        self.fixtures = [replace(fixture, signed=False) for fixture in self.fixtures]
        self.group = dict(zip(chance.sample(NAMES, 4), _MEMBER_KINDS))

    def _builds(self, name):
        chance = self._chance
        arches = chance.choice([["all"]] * 4 + [["native"]] * 3 + [["native", "foreign"]] * 2)
        arches = ["foreign"] if chance.random() < 0.04 else arches
        versions = sorted(chance.sample(VERSIONS, chance.choice([1, 2, 2, 3])), key=VERSIONS.index)
        build = self._with_relations(Fixture(name, only=self.family))
        for number, version in enumerate(versions):
            build = self._with_relations(build) if chance.random() < 0.5 else build
            repo = chance.choice(["base"] * (2 if number else 20) + REPOSITORIES)
            copies = [replace(build, version=version, repo=repo)]
            if repo != "vendor" and chance.random() < 0.1:  # one version from two sources
                copies.append(replace(copies[0], repo="vendor", requires=self._needs(name, 1)))
            for copy in copies:
                if not self.apt:
                    copy = replace(copy, fields={**copy.fields, "Vendor": copy.repo[0]})
                yield from (replace(copy, arch=arch) for arch in arches)

    def _with_relations(self, build):
        chance, name = self._chance, build.name

        def sometimes(odds, text):
            return text if chance.random() < odds else ""

        provides = sometimes(0.4, chance.choice(VIRTUAL) + chance.choice(["", "", " = 1", " = 5"]))
        rival = self._other(name) + chance.choice(["", " < 2.0"])
        fields = {"Suggests": sometimes(0.15, self._other(name))}
        if self.apt:
            fields |= {
                "Breaks": debian_relations(sometimes(0.15, f"{self._other(name)} < 2.0")),
                "Replaces": debian_relations(sometimes(0.2, rival)),
                "Pre-Depends": sometimes(0.04, self._other(name)),
                "Multi-Arch": chance.choice(["", "same", "same", "same", "foreign"]),
                "Section": chance.choice(["misc"] * 6 + ["metapackages", "oldlibs"]),
                "Priority": chance.choice(["optional"] * 4 + ["standard"]),
                "Phased-Update-Percentage": sometimes(0.05, "0"),
            }
            if fields["Multi-Arch"] == "same":
                del fields["Multi-Arch"]  # the builder's default, where the architecture allows
        else:
            fields["Supplements"] = sometimes(0.08, self._other(name))
        return replace(
            build,
            requires=self._needs(name, chance.choice([0, 0, 1, 1, 2])),
            recommends=sometimes(0.3, self._needs(name, 1)),
            provides=provides or sometimes(0.08, self._other(name)),
            conflicts=sometimes(0.12, rival),
            obsoletes="" if self.apt else sometimes(0.1, rival),
            fields=fields,
        )

    def _other(self, name):
        return self._chance.choice([other for other in self.names if other != name])

    def _needs(self, name, count):
        chance = self._chance

        def one():
            if chance.random() < 0.12:
                return chance.choice([*VIRTUAL * 3, "api >= 2", "nowhere"])
            return self._other(name) + chance.choice([*[""] * 9, " >= 2.0", " >= 2.0", " < 2.0"])

        either = "{} | {}" if self.apt else "({} or {})"
        return ", ".join(
            either.format(one(), one()) if chance.random() < 0.45 else one() for _ in range(count)
        )

    @property
    def comps(self):
        members = "".join(
            f'<packagereq type="{kind}"{condition}>{name}</packagereq>'
            for name, kind in self.group.items()
            for condition in [f' requires="{next(iter(self.group))}"' * (kind == "conditional")]
        )
        group = f"<id>kit</id><name>Kit</name><description/><packagelist>{members}</packagelist>"
        return f"<comps><group>{group}</group></comps>"

    def builds(self, name):
        return [fixture for fixture in self.fixtures if fixture.name == name]

    def name_of(self, key):
        return key.removesuffix(self.foreign)

    def answering(self, item, installed):
        """The installed packages that an item stands for."""
        name, keys = self.name_of(item.name), []
        for key, versions in installed.items():
            # To dnf a bare name is any architecture; to apt that is so only for a removal.
            if key.endswith(self.foreign) != item.name.endswith(self.foreign):
                native = any(build.arch != "foreign" for build in self.builds(name))
                if name != item.name or (self.apt and native and not item.removes):
                    continue
            for version in versions.split(","):
                offered = [version] if fnmatchcase(self.name_of(key), name) else []
                if name in VIRTUAL and not item.removes:
                    offered = self._provided(self.name_of(key), version, name)
                if any(self._meets(item, offer) for offer in offered):
                    keys.append(key)
        return keys

    def _provided(self, name, version, virtual):
        builds = (build for build in self.builds(name) if build.version == version)
        words = next(builds).provides.split(" = ")
        return ["".join(words[1:])] if words[0] == virtual else []

    def _meets(self, item, version):
        if not item.operator or not version:  # on rpm, a provide without a version meets any
            return not (item.operator and self.apt)
        order = int if item.name in VIRTUAL else VERSIONS.index
        have, asked = order(version), order(item.version)
        return {"=": have == asked, ">=": have >= asked, "<": have < asked}[item.operator]


_MEMBER_KINDS = ["mandatory", "default", "optional", "conditional"]
