"""This module indexes the installed packages, and joins them with the manager's version locks."""

import fnmatch
import re

from pkgbatch.protocol import records
from pkgbatch.protocol.names import is_pattern
from pkgbatch.protocol.records import Entry
from pkgbatch.workers.rpm.nevra import key, label, names_in, spellings

MYPY = False
if MYPY:
    from typing import Dict, Iterable, List, Set, Tuple

    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.nevra import Rpm


class RpmDatabase(object):
    """Holds the packages of one moment. `listed` has each with what it provides and obsoletes."""

    def __init__(self, listed, backend):
        # type: (List[Tuple[Rpm, str]], Backend) -> None
        self.by_name = {}  # type: Dict[str, List[Rpm]]
        self.by_key = {}  # type: Dict[str, List[Rpm]]
        self._aliases = {}  # type: Dict[Rpm, str]
        self._all_aliases = set()  # type: Set[str]
        for package, aliases in listed:
            if package.name != "gpg-pubkey":
                self.by_name.setdefault(package.name, []).append(package)
                self.by_key.setdefault(key(package), []).append(package)
                self._aliases[package] = aliases
        for packages in self.by_key.values():
            packages.sort(key=lambda package: backend.versions.sort_key(package.version))

        self._modules = backend.modules.stored()
        self._installonly = set(backend.setting("installonlypkgs"))
        # An interrupted upgrade leaves two versions, as kernels have on purpose.
        self.duplicates = sorted(
            name
            for name, packages in self.by_key.items()
            if len(packages) > 1 and not self.is_installonly(packages[0])
        )
        held = backend.version_locks.kinds(list(self.by_name))
        loose = self._loose([name for name in held if held[name] == "exact"], backend)
        self.entries = {
            name: Entry(
                tuple(package.version for package in packages),
                "broken" if name in self.duplicates else "installed",
                packages[0].name in held,
                packages[0].name in loose,
            )
            for name, packages in self.by_key.items()
        }

    def _loose(self, names, backend):
        # type: (List[str], Backend) -> Set[str]
        """Returns the names whose locks admit a version other than the installed one."""
        if not names:
            return set()
        loose = backend.version_locks.with_exclusions(names)
        for name, entries in backend.version_locks.entries(names).items():
            versions = (re.escape(p.version.rpartition(":")[2]) for p in self.by_name[name])
            installed = re.compile(r'[-:"](%s)([."]|$)' % "|".join(versions))
            if not all(map(installed.search, entries)):
                loose.add(name)
        return loose

    def __getitem__(self, name):
        # type: (str) -> Entry
        return self.entries.get(name, Entry())

    def is_installonly(self, package):
        # type: (Rpm) -> bool
        return not self._installonly.isdisjoint([package.name] + self._aliases[package].split())

    def has_label(self, target):
        # type: (str) -> bool
        """Says whether the target reads as an installed package's name and version."""
        names = self.by_name if is_pattern(target) else names_in(target)  # type: Iterable[str]
        packages = (package for name in names for package in self.by_name.get(name, ()))
        return any(fnmatch.filter(spellings(package), target) for package in packages)

    def name_in(self, target):
        # type: (str) -> str
        """Returns the installed package's name in a `NAME-VERSION`, or else the target."""
        names = [] if target in self.by_name else names_in(target)
        versioned = (n for n in names if re.match(r"(\d+:)?%s-\d" % re.escape(n), target))
        return next((name for name in versioned if name in self.by_name), target)

    def provides_or_obsoletes(self, name):
        # type: (str) -> bool
        if not self._all_aliases:
            self._all_aliases.update(" ".join(self._aliases.values()).split())
        return name in self._all_aliases

    def providers(self, name):
        # type: (str) -> List[str]
        """Returns the installed packages that stand in for this name."""
        aliases = self._aliases.items() if self.provides_or_obsoletes(name) else ()
        return [key(package) for package, own in aliases if name in own.split()]

    def remedy(self, names):
        # type: (List[str]) -> str
        """Tells the operator how to remove the older of two versions of these packages."""
        old = [label(package) for name in names for package in self.by_key[name][:-1]]
        return "an unfinished upgrade left two versions of %s; run `rpm -e %s`" % (
            ", ".join(names),
            " ".join(old),
        )

    def record(self):
        # type: () -> records.Database
        trouble = self.remedy(self.duplicates) if self.duplicates else ""
        return records.Database(self.entries, trouble, modules=self._modules)
