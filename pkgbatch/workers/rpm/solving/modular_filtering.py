"""This module finds what a module's stream hides or leaves behind, and words the cure."""

from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm.database import queries
from pkgbatch.workers.rpm.module_streams import names_of
from pkgbatch.workers.rpm.nevra import key, label, split_arch

MYPY = False
if MYPY:
    from typing import Dict, List, Optional, Sequence, Set

    from pkgbatch.protocol.records import Build
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.module_streams import HiddenBuild, StreamBuilds
    from pkgbatch.workers.rpm.nevra import Rpm


class ModularFiltering(object):
    """An active stream hides every other build that has or provides one of its packages' names."""

    def __init__(self, backend, catalogue):
        # type: (Backend, Catalogue) -> None
        self._modules = backend.modules
        self._versions = backend.versions
        self._catalogue = catalogue
        self._claimed = None  # type: Optional[Dict[str, StreamBuilds]]
        self._origins = None  # type: Optional[Dict[str, str]]

    def hidden(self, spec):
        # type: (str) -> List[HiddenBuild]
        """Only words depend on this, so no state fails for want of an answer."""
        try:
            return self._modules.hidden(spec)
        except WorkerError:
            return []

    def hides(self, build):
        # type: (Build) -> bool
        """Tells whether a repository has this version, in a stream that is no longer enabled."""
        name = split_arch(build.key, None)[0]
        if build.checksum or name not in self._claims():
            return False
        hidden = (own.package for own in self.hidden(name))
        return any((key(p), p.version) == (build.key, build.version) for p in hidden)

    def why_hidden(self, builds):
        # type: (Sequence[HiddenBuild]) -> str
        """Says why the newest of these builds is out of sight, and how to get it."""
        package, provides = max(builds, key=lambda b: self._versions.sort_key(b.package.version))
        subject = "%s %s" % (package.name, package.version)
        owners = sorted({str(s.stream) for b in builds for s in self._owners(b.package)})
        if self._owners(package):
            cure = " or ".join("{module: %s}" % owner for owner in owners)
            return "%s is in a stream that is not enabled; add the state %s" % (subject, cure)
        hiders = list(filter(None, map(self._claims().get, [package.name] + provides)))
        stream = hiders[0].stream if hiders else None
        return (
            "%s hides %s of the repository %s; add the state {module: %s, ensure: disabled}, "
            "or set module_hotfixes: true on that repository"
        ) % (
            "the stream %s" % (stream,) if stream else "a module's stream",
            subject,
            package.repo,
            stream.module if stream else "NAME",
        )

    def has_a_stream(self, builds):
        # type: (Sequence[HiddenBuild]) -> bool
        """Tells whether a stream has or claims one of these. A version lock hides builds too."""
        return any(self._owners(b.package) or b.package.name in self._claims() for b in builds)

    def newer_note(self, packages):
        # type: (List[Rpm]) -> str
        """Says so if a stream hides a newer build that no module has, such as a vendor's."""
        if packages[0].name not in self._claims():
            return ""
        newest = max((package.version for package in packages), key=self._versions.sort_key)
        newer = [
            build
            for build in self.hidden(packages[0].name)
            if self._versions.compare(build.package.version, newest) > 0
            and not self._owners(build.package)
        ]
        return self.why_hidden(newer) if newer else ""

    def origins(self):
        # type: () -> Dict[str, str]
        """Maps each installed package that was built for a stream to its `MODULE:STREAM`."""
        if self._origins is None:
            self._origins = queries.modular_packages()
        return self._origins

    def belongs(self, package, builds):
        # type: (Rpm, StreamBuilds) -> bool
        """Tells whether an installed package is of the stream, or is one that it lets stand."""
        copies = (p for p in self._catalogue.named(package.name) if not p.installed)
        is_on_offer = label(package) in map(label, copies)
        return is_on_offer or self.origins().get(key(package)) == str(builds.stream)

    def outsiders(self, module):
        # type: (str) -> Dict[str, bool]
        """`Provider.outsiders` documents this."""
        own = [builds for builds in self._modules.streams() if builds.stream.module == module]
        active = next(builds for builds in own if builds.stream.active)
        names = set(names_of(active))
        labels = set().union(*(builds.labels for builds in own))  # type: Set[str]
        origins = self.origins()
        return {
            key(package): package.name in names
            and any(not p.installed for p in self._catalogue.with_key(key(package)))
            for package in self._catalogue.installed()
            if package.name in names
            or label(package) in labels
            or origins.get(key(package), "").startswith(module + ":")
            if not self.belongs(package, active)
        }

    def _owners(self, package):
        # type: (Rpm) -> List[StreamBuilds]
        return [builds for builds in self._modules.streams() if label(package) in builds.labels]

    def _claims(self):
        # type: () -> Dict[str, StreamBuilds]
        """Maps the name of each package of an active stream to that stream."""
        if self._claimed is None:
            try:
                active = [builds for builds in self._modules.streams() if builds.stream.active]
            except WorkerError:  # Only words depend on this too.
                active = []
            self._claimed = {name: builds for builds in active for name in names_of(builds)}
        return self._claimed
