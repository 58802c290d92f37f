"""A small world of packages, what a request means in it, and a seeded generator of such worlds."""

import random
import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from containers.packages import Fixture, debian_relations
from containers.repositories import SECURITY

NAMES = ["app", "tool", "web", "mail", "libone", "libtwo", "libsix", "data"]
AWKWARD = ["gx++", "389", "py3.11", "app-1.0", "web-doc", "x.noarch-y"]
VIRTUAL = ["mta", "api", "editor"]
GROUP = "@kit"
VERSIONS = ["1.0-1", "1.0-2", "2.0-1", "3.0-1", "1:0.5-1"]
"""The versions are listed oldest first."""
REPOSITORIES = ["base", SECURITY, "vendor", "backports"]

_MEMBER_KINDS = ["mandatory", "default", "optional", "conditional"]
_VENDORS = {"vendor": "Acme", "backports": "Friends"}
_ARCHES = {
    "apt": {"all": "all", "native": "amd64", "foreign": "i386"},
    "rpm": {"all": "noarch", "native": "x86_64", "foreign": "i686"},
}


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

    @property
    def is_file(self):
        return self.name.startswith("/")


def versions_in(text):
    """Several versions of an rpm may be installed, and are then joined by commas."""
    return set(filter(None, (text or "").split(",")))


def is_newer(version, installed):
    return all(VERSIONS.index(version) > VERSIONS.index(old) for old in versions_in(installed))


@dataclass
class Universe:
    """Each `installed` below maps a package's key to its versions, as a snapshot does."""

    family: str
    fixtures: list
    group: dict = field(default_factory=dict)
    """The kind of each member of the one rpm group."""
    releases: dict = field(default_factory=dict)
    """The fields of each apt repository's Release file."""

    @property
    def apt(self):
        return self.family == "apt"

    @property
    def foreign(self):
        return ":i386" if self.apt else ".i686"

    @property
    def names(self):
        return list(dict.fromkeys(b.name for b in self.fixtures if "filler" not in b.name))

    @property
    def comps(self):
        members = "".join(
            f'<packagereq type="{kind}"{condition}>{name}</packagereq>'
            for name, kind in self.group.items()
            for condition in [f' requires="{next(iter(self.group))}"' * (kind == "conditional")]
        )
        group = f"<id>kit</id><name>Kit</name><description/><packagelist>{members}</packagelist>"
        return f"<comps><group>{group}</group></comps>"

    def release_name(self, repo):
        """apt's commands select a source by its suite, and dnf's by its id."""
        return self.releases[repo]["Suite"] if self.apt else repo

    def builds(self, name):
        return [fixture for fixture in self.fixtures if fixture.name == name]

    def installed_builds(self, key, installed):
        versions = versions_in(installed.get(key))
        return [b for b in self.fixtures if self.key_of(b) == key and b.version in versions]

    def name_of(self, key):
        return key.removesuffix(self.foreign)

    def key_of(self, build):
        return build.name + self.foreign * (build.arch == "foreign")

    def arch_of(self, key):
        build = next(build for build in self.fixtures if self.key_of(build) == key)
        return _ARCHES[self.family][build.arch]

    def path_of(self, build):
        form = "apt/{}/{}_{}_{}.deb" if self.apt else "rpm/{}/{}-{}.{}.rpm"
        version = build.version.split(":")[-1]
        arch = _ARCHES[self.family][build.arch]
        return "/fixtures/" + form.format(build.repo, build.name, version, arch)

    def build_at(self, path):
        return next(build for build in self.fixtures if self.path_of(build) == path)

    def upgrades(self, installed):
        """Returns the builds that are newer than an installed package."""
        present = (build for build in self.fixtures if self.key_of(build) in installed)
        return [
            build for build in present if is_newer(build.version, installed[self.key_of(build)])
        ]

    def fixes(self, installed):
        """Returns the key and the version of each pending security fix, oldest first."""
        fixes = (build for build in self.upgrades(installed) if build.repo == SECURITY)
        oldest_first = sorted(fixes, key=lambda build: VERSIONS.index(build.version))
        return [(self.key_of(build), build.version) for build in oldest_first]

    def obsoleters(self, key, before, after):
        """Returns the installed packages whose `Obsoletes` covers what the package was before."""

        def covers(relation):
            name, _, bound = relation.partition(" < ")
            older = any(version.startswith("1.") for version in versions_in(before[key]))
            return name == self.name_of(key) and (older or not bound)

        return [
            other
            for other in after
            if any(covers(build.obsoletes) for build in self.installed_builds(other, after))
        ]

    def requires(self, key, name, installed):
        """Returns whether the installed package's dependencies mention the name."""
        builds = self.installed_builds(key, installed)
        return any(name in re.split(r"[\s,()]+", build.requires) for build in builds)

    def answering(self, item, installed):
        """Returns the installed packages that an item stands for."""
        if item.name == GROUP:
            members = (self.answering(Item(name), installed) for name in self.group)
            return [key for keys in members for key in keys]
        return self._named(item, installed) or self.stand_ins(item, installed)

    def needs_the_command(self, item, installed):
        """`installed` upgrades nothing, so nobody would name a package that is there."""
        if item.ensure == "latest" or item.name == GROUP:
            return True
        return bool(self._named(item, installed)) == item.removes

    def _named(self, item, installed):
        if item.is_file:
            build = self.build_at(item.name)
            key = self.key_of(build)
            return [key] if build.version in versions_in(installed.get(key)) else []
        name = self.name_of(item.name)
        keys = []
        for key, versions in installed.items():
            # To dnf a bare name is any architecture; to apt that is so only for a removal.
            if key.endswith(self.foreign) != item.name.endswith(self.foreign):
                native = any(build.arch != "foreign" for build in self.builds(name))
                if name in VIRTUAL and self.apt:
                    native = self._has_other_native_provider(name, key, installed)
                if name != item.name or (self.apt and native and not item.removes):
                    continue
            for version in versions.split(","):
                offered = [version] if fnmatchcase(self.name_of(key), name) else []
                if name in VIRTUAL and not item.removes:
                    offered = self._provided(self.name_of(key), version, name)
                if any(self._meets(item, offer) for offer in offered):
                    keys.append(key)
        return keys

    def _has_other_native_provider(self, virtual, key, installed):
        """On apt, a foreign package provides a native name only if it is `Multi-Arch: foreign`."""

        def is_native(build):
            return build.arch != "foreign" or build.fields.get("Multi-Arch") == "foreign"

        providers = (b for b in self.fixtures if b.provides.split(" ")[0] == virtual)
        own = self.installed_builds(key, installed)
        return not any(map(is_native, own)) and any(map(is_native, providers))

    def stand_ins(self, item, installed):
        """Returns the packages that obsolete the item's name, or provide it."""
        if item.removes or item.is_file or item.name in VIRTUAL:
            return []
        name = self.name_of(item.name)
        return [
            key
            for key in installed
            for build in self.installed_builds(key, installed)
            if any(
                fnmatchcase(text.split(" ")[0], name) for text in (build.obsoletes, build.provides)
            )
        ]

    def _provided(self, name, version, virtual):
        builds = (build for build in self.builds(name) if build.version == version)
        words = next(builds).provides.split(" = ")
        return ["".join(words[1:])] if words[0] == virtual else []

    def _meets(self, item, version):
        if not item.operator or not version:  # On rpm, a provide without a version meets any.
            return not (item.operator and self.apt)
        order = int if item.name in VIRTUAL else VERSIONS.index
        have, asked = order(version), order(item.version)
        return {"=": have == asked, ">=": have >= asked, "<": have < asked}[item.operator]


def random_universe(seed, family):
    return _Generator(seed, family).universe()


class _Generator:
    def __init__(self, seed, family):
        self._family = family
        self._apt = family == "apt"
        self._chance = random.Random(f"{family} universe {seed}")
        self._names = NAMES + self._chance.sample(AWKWARD, 4)

    def universe(self):
        chance, family = self._chance, self._family
        shuffled = chance.sample(self._names, len(self._names))
        sources = [shuffled[:3], shuffled[3:5], *([name] for name in shuffled[5:-2])]
        fixtures = [build for binaries in sources for build in self._source(binaries)]
        fixtures += [build for name in shuffled[-2:] for build in self._plain_fix(name)]
        if not self._apt:
            kernel = Fixture("kern", repo="base", provides="installonlypkg(kernel)")
            fixtures += [replace(kernel, version=version) for version in VERSIONS[:4]]
        # Each repository exists, whatever the dice said.
        fixtures += [Fixture(f"filler-{repo}", repo=repo) for repo in REPOSITORIES]
        return Universe(
            family,
            [replace(fixture, only=family, signed=False) for fixture in fixtures],
            group=dict(zip(chance.sample(NAMES, 4), _MEMBER_KINDS)),
            releases=self._releases(),
        )

    def _releases(self):
        """Archives are labelled as Debian's or as Ubuntu's are, and a vendor copies some labels."""
        chance = self._chance
        origin = chance.choice(["Debian", "Debian", "Ubuntu"])
        common = {"Origin": origin, "Label": origin, "Codename": "rock"}
        releases = {repo: {**common, "Suite": repo} for repo in REPOSITORIES}
        if origin == "Debian":
            releases[SECURITY] |= {"Label": "Debian-Security", "Codename": "rock-security"}
            releases["backports"] |= {"Label": "Debian Backports", "Codename": "rock-backports"}
        vendor = {"Origin": "Acme", "Label": "Acme", "Codename": "acme", "Suite": "vendor"}
        copied = chance.sample(list(vendor), chance.choice([0, 1, 2, 3, 4, 4]))
        releases["vendor"] = vendor | {name: releases["base"][name] for name in copied}
        return releases

    def _plain_fix(self, name):
        """Every universe has security fixes that need nothing, so that hosts have upgrades."""
        old, new = sorted(self._chance.sample(VERSIONS, 2), key=VERSIONS.index)
        build = self._with_relations(Fixture(name, arch=self._chance.choice(["all", "native"])))
        build = replace(build, requires="", conflicts="", obsoletes="")
        build = _with_fields(build, {"Pre-Depends": "", "Breaks": ""})
        yield from self._copies(replace(build, version=old, repo="base"))
        yield from self._copies(replace(build, version=new, repo=SECURITY))

    def _source(self, binaries):
        """The binaries of one source have the same versions, in the same repositories."""
        chance = self._chance
        count = chance.choice([1, 2, 2, 2, 3, 3] if len(binaries) == 1 else [2, 2, 3])
        versions = sorted(chance.sample(VERSIONS, count), key=VERSIONS.index)
        repos = [chance.choice(["base"] * 20 + REPOSITORIES)]
        repos += chance.choices(REPOSITORIES, weights=[2, 5, 3, 2], k=count - 1)
        for name in binaries:
            arches = chance.choice([["all"]] * 4 + [["native"]] * 3 + [["native", "foreign"]] * 2)
            arches = ["foreign"] if chance.random() < 0.04 else arches
            in_step = name != binaries[0] and chance.random() < 0.3
            build = self._with_relations(Fixture(name))
            for version, repo in zip(versions, repos):
                build = self._with_relations(build) if chance.random() < 0.5 else build
                published = replace(build, version=version, repo=repo)
                if in_step:
                    published = replace(published, requires=f"{binaries[0]} = {version}")
                if self._apt:
                    published = _with_fields(published, {"Source": binaries[0]})
                for copy in self._copies(published):
                    yield from (replace(copy, arch=arch) for arch in arches)

    def _copies(self, build):
        """Sometimes the vendor publishes another build under the same version."""
        copies = [build]
        if build.repo != "vendor" and self._chance.random() < 0.1:
            copies.append(replace(build, repo="vendor", requires=self._needs(build.name, 1)))
        if self._apt:
            return copies
        return [_with_fields(c, {"Vendor": _VENDORS.get(c.repo, "Rock")}) for c in copies]

    def _with_relations(self, build):
        chance, name = self._chance, build.name

        def sometimes(odds, text):
            return text if chance.random() < odds else ""

        provides = sometimes(0.4, chance.choice(VIRTUAL) + chance.choice(["", "", " = 1", " = 5"]))
        rival = self._other(name) + chance.choice(["", " < 2.0"])
        fields = {"Suggests": sometimes(0.15, self._other(name))}
        if self._apt:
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
                del fields["Multi-Arch"]  # It is the builder's default, where it is allowed.
        else:
            fields["Supplements"] = sometimes(0.08, self._other(name))
        return replace(
            build,
            requires=self._needs(name, chance.choice([0, 0, 1, 1, 2])),
            recommends=sometimes(0.3, self._needs(name, 1)),
            provides=provides or sometimes(0.08, self._other(name)),
            conflicts=sometimes(0.12, rival),
            obsoletes="" if self._apt else sometimes(0.1, rival),
            fields=fields,
        )

    def _other(self, name):
        return self._chance.choice([other for other in self._names if other != name])

    def _needs(self, name, count):
        chance = self._chance

        def one():
            if chance.random() < 0.12:
                return chance.choice([*VIRTUAL * 3, "api >= 2", "nowhere"])
            return self._other(name) + chance.choice([*[""] * 9, " >= 2.0", " >= 2.0", " < 2.0"])

        either = "{} | {}" if self._apt else "({} or {})"
        return ", ".join(
            either.format(one(), one()) if chance.random() < 0.45 else one() for _ in range(count)
        )


def _with_fields(build, fields):
    return replace(build, fields={**build.fields, **fields})
