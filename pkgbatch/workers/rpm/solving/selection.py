"""This module turns one want into arguments of a native command, which does the real choosing."""

from pkgbatch.protocol.advice import to_move_held
from pkgbatch.protocol.names import is_pattern
from pkgbatch.workers import replies
from pkgbatch.workers.replies import refused, standing, unknown
from pkgbatch.workers.rpm.backend import Choice, SolverRequest
from pkgbatch.workers.rpm.database import inspection
from pkgbatch.workers.rpm.database.inspection import is_plain_name, named_installed
from pkgbatch.workers.rpm.nevra import has_arch, is_native, key, label, split_arch
from pkgbatch.workers.rpm.solving.groups import GroupSelection, joined

MYPY = False
if MYPY:
    from typing import Iterable, List, Sequence, Tuple

    from pkgbatch.protocol.records import Standing, Want
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue
    from pkgbatch.workers.rpm.database.rpmdb import RpmDatabase
    from pkgbatch.workers.rpm.module_streams import HiddenBuild
    from pkgbatch.workers.rpm.nevra import Rpm
    from pkgbatch.workers.rpm.solving.modular_filtering import ModularFiltering

_COMPARISONS = ("=", "<", "<=", ">", ">=")
LIFT_THE_EXCLUDE = "lift the exclude in the host's settings, or give the state allow_excluded: true"
_EXCLUDED_NOTE = "the host's settings exclude %s from upgrades"


class Selection(object):
    """Makes the `Choice` for a want, from the database if that can tell, or else the catalogue."""

    def __init__(self, backend, catalogue, database, filtering):
        # type: (Backend, Catalogue, RpmDatabase, ModularFiltering) -> None
        self._backend = backend
        self._versions = backend.versions
        self._catalogue = catalogue
        self._database = database
        self._filtering = filtering
        self._groups = GroupSelection(backend, catalogue, database, filtering, self._presence)
        self._names = set()  # type: set[str]

    def choose(self, want):
        # type: (Want) -> Choice
        known = inspection.inspect(want, self._database, self._backend)
        if known.verdict == "met" and want.kind == "name" and not want.removes:
            installed = named_installed(want, self._database, self._backend)
            return Choice(known._replace(note=known.note or self._origin_note(want, installed)), [])
        if known.verdict in ("met", "refused"):
            return Choice(known, [])
        if want.kind == "group":
            return self._with_newest_members(want, self._groups.choose(want))
        if want.kind == "file":
            verb = "reinstall" if want.reinstall else "install"
            package = self._catalogue.local(want.target)
            return Choice(known, [SolverRequest(verb, "", [package], None)])
        if want.removes:
            return self._choose_removal(want, known)
        return self._choose_install(want)

    def _with_newest_members(self, want, choice):
        # type: (Want, Choice) -> Choice
        """Under `latest`, the members that are installed already are upgraded too."""
        if want.ensure != "latest" or choice.standing.verdict not in ("met", "unmet"):
            return choice
        member = want._replace(kind="name", may_be_module=False)
        installed = filter(self._database.by_key.__contains__, choice.standing.packages)
        upgrades = (self.choose(member._replace(target=name)) for name in installed)
        return joined([choice] + [upgrade for upgrade in upgrades if upgrade.requests])

    def _choose_removal(self, want, known):
        # type: (Want, Standing) -> Choice
        """Requests the removal of the installed packages that the want matches."""
        if known.verdict == "unmet":
            installed = named_installed(want, self._database, self._backend)
        elif is_plain_name(want.target) and self._catalogue.named(want.target):
            installed = []  # It only looks like another package's name and version.
        else:
            installed = [p for p in self._fitting(want, self._find(want.target)) if p.installed]
        installed, note = inspection.removable(want, installed)
        if not installed:
            return Choice(standing(True, [want.target], note=note), [])
        labels = set(map(label, installed))
        named = (p for name in {p.name for p in installed} for p in self._catalogue.named(name))
        packages = sorted((p for p in named if p.installed and label(p) in labels), key=label)
        if len(packages) < len(labels):
            hidden = ", ".join(sorted(labels.difference(map(label, packages))))
            return Choice(
                refused("excluded", "the host's settings exclude " + hidden, LIFT_THE_EXCLUDE), []
            )
        unmet = standing(False, map(key, packages), note=note)
        return Choice(unmet, [SolverRequest("remove", "", packages, None)])

    def _choose_install(self, want):
        # type: (Want) -> Choice
        """Treats each name that a pattern matches as a want of its own."""
        name, arch = split_arch(want.target, want.arch)
        arches = {package.arch for package in self._database.by_name.get(name, ())}
        if want.ensure == "latest" and arch in arches and len(arches) > 1:
            # Its architectures can only move together.
            want = want._replace(target=name, arch=None)
        found = self._find(want.target)
        fitting = [
            package
            for package in self._fitting(want, found)
            if package.installed or want.from_repo in (None, package.repo)
        ]
        if not fitting:
            return Choice(self._without_candidate(want, found), [])
        if not is_pattern(want.target) or self._catalogue.providing(want.target):
            choice = self._choose_among(want, fitting)
            if fitting[0].name == name and not (want.constraint or want.from_repo):
                note = choice.standing.note or self._filtering.newer_note(fitting)
                choice = choice._replace(standing=choice.standing._replace(note=note))
            if fitting[0].name == name or choice.standing.unfit:
                return choice
            return choice._replace(standing=choice.standing._replace(unfit=self._unfit(fitting)))
        parts = [
            self._choose_among(want._replace(target=name), [p for p in fitting if p.name == name])
            for name in sorted({package.name for package in fitting})
        ]
        return joined(parts)

    def _unfit(self, fitting):
        # type: (List[Rpm]) -> List[Tuple[str, str]]
        """Lists the other builds of these packages' names, which would not meet the want."""
        builds = (p for name in {p.name for p in fitting} for p in self._catalogue.named(name))
        fit = {(key(p), p.version) for p in fitting}
        return sorted({(key(p), p.version) for p in builds} - fit)

    def _find(self, target):
        # type: (str) -> List[Rpm]
        """Returns the target's packages. A real name or capability wins over any other reading."""
        if is_pattern(target):
            return self._catalogue.providing(target) or self._catalogue.matching(target)
        return self._catalogue.named(target) or self._catalogue.matching(target)

    def _fitting(self, want, packages):
        # type: (Want, List[Rpm]) -> List[Rpm]
        return [
            package
            for package in packages
            if (not want.arch or has_arch(package, want.arch)) and self._has_version(want, package)
        ]

    def _has_version(self, want, package):
        # type: (Want, Rpm) -> bool
        """Goes by the provided version for a capability. One without a version meets any."""
        versions = [package.version]
        if want.constraint and package.name != want.target:
            provides = (text.split() for text in self._catalogue.relations(package)["provides"])
            provided = [words for words in provides if words[0] == want.target]
            if any(len(words) == 1 for words in provided):
                return True
            versions = [words[-1] for words in provided] or versions
        return any(self._versions.admits(want.constraint, version) for version in versions)

    def _choose_among(self, want, packages):
        # type: (Want, List[Rpm]) -> Choice
        """Decides whether to install, upgrade or keep, given all the packages that would do."""
        spec = self._spelling(want, packages)
        by_name = spec == want.target and split_arch(spec, None)[0] == packages[0].name
        obsoleters = self._obsoleters_to_come(packages) if by_name else []
        obsoleters = [p for p in obsoleters if want.from_repo in (None, p.repo)]
        presence = self._presence(packages)
        if presence.verdict == "unmet" or not (by_name or any(p.installed for p in packages)):
            native = [key(p) for p in packages if is_native(p.arch)] or map(key, packages)
            if by_name and any(h.installed for h in self._catalogue.obsoleting(packages)):
                # Given the name, dnf 4.14 is content with what replaces only its older versions.
                spec, obsoleters = "", [h for h in obsoleters if self._replaces_all(h, packages)]
            request = SolverRequest("install", spec, packages + obsoleters, want.from_repo)
            return Choice(standing(False, native), [request])
        installed = [package for package in packages if package.installed]
        keys = presence.packages
        note = presence.note or self._origin_note(want, installed)
        if want.ensure != "latest":
            return Choice(presence._replace(note=note), [])
        if not installed:  # An obsoleter has taken the name's place.
            still_obsoleting = tuple(("!=", version) for _, version in presence.unfit or ())
            obsoleter = self.choose(want._replace(target=keys[0], constraint=still_obsoleting))
            return obsoleter._replace(standing=obsoleter.standing._replace(note=note))
        newest = self._newest_first(installed)[0]
        newer = [
            p
            for p in packages
            for old in installed
            if p.name == old.name and self._versions.compare(p.version, old.version) > 0
        ]
        if any(not p.installed for p in newer + obsoleters):
            request = SolverRequest("upgrade", spec, packages + obsoleters, want.from_repo)
            return Choice(standing(False, keys, note=note), [request])
        note = note or self._limit_note(packages, newest)
        if want.from_repo and not note and packages == installed:
            note = "%s is not from %s, which does not offer it" % (newest.name, want.from_repo)
        return Choice(standing(True, keys, newest.version if len(set(keys)) == 1 else "", note), [])

    def _obsoleters_to_come(self, packages):
        # type: (List[Rpm]) -> List[Rpm]
        """Returns the obsoleters, but not an installed one that leaves room for these packages."""
        obsoleters = self._catalogue.obsoleting(packages)
        there = {obsoleter.name for obsoleter in obsoleters if obsoleter.installed}
        return [h for h in obsoleters if h.name not in there or self._replaces_all(h, packages)]

    def _replaces_all(self, obsoleter, packages):
        # type: (Rpm, List[Rpm]) -> bool
        return all(obsoleter in self._catalogue.obsoleting([package]) for package in packages)

    def _spelling(self, want, packages):
        # type: (Want, List[Rpm]) -> str
        """Returns the argument that names just these packages on the command line, or ""."""
        name, version = want.target, packages[0].version
        if name == packages[0].name and not ("." in name or want.arch or want.constraint):
            return name  # Without a dot, every manager reads a real name as a name first.
        spellings = [name]
        if want.arch:
            spellings.append("%s.%s" % (name, want.arch))
        if want.constraint:
            spellings = ["%s-%s" % (name, version if ":" in version else "0:" + version)]
            spellings += filter(None, [self._comparison(want)])
        labels = set(map(label, packages))
        for spelling in spellings:
            matches = self._catalogue.matching(spelling)
            usable = [p for p in matches if p.installed or want.from_repo in (None, p.repo)]
            if labels == set(map(label, usable)):
                return str(spelling)
        return ""

    def _comparison(self, want):
        # type: (Want) -> str
        if len(want.constraint) != 1 or want.constraint[0][0] not in _COMPARISONS:
            return ""
        return " ".join((want.target,) + tuple(want.constraint[0]))

    def _presence(self, packages):
        # type: (List[Rpm]) -> Standing
        """Says `met` if one of the packages is installed, or a package that obsoletes them all."""
        installed = [package for package in packages if package.installed]
        obsoleters = [] if installed else self._catalogue.obsoleting(packages)
        for obsoleter in obsoleters:
            if obsoleter.installed and self._replaces_all(obsoleter, packages):
                return self._replaced(packages[0].name, obsoleter, obsoleters)
        return standing(bool(installed), map(key, installed))

    def _replaced(self, name, obsoleter, obsoleters):
        # type: (str, Rpm, List[Rpm]) -> Standing
        met = standing(True, [key(obsoleter)], note="%s has replaced %s" % (obsoleter.name, name))
        return met._replace(unfit=self._unfit([p for p in obsoleters if p.name == obsoleter.name]))

    def _without_candidate(self, want, found):
        # type: (Want, List[Rpm]) -> Standing
        """Explains why no available package fits, unless the host meets the want in another way."""
        installed = named_installed(want, self._database, self._backend)
        if installed:
            return standing(True, map(key, installed), note=_EXCLUDED_NOTE % installed[0].name)
        held = self._backend.version_locks.kinds([self._database.name_in(want.target)])
        modular = self._hidden_by_modules(want)
        if modular and (not held or self._filtering.has_a_stream(modular)):
            return refused("excluded", self._filtering.why_hidden(modular))
        hidden = self._comparison(want) or want.target
        if not self._catalogue.matching(hidden) and self._catalogue.excludes(hidden):
            for name in held:
                message = "%s is held, and its version lock rules out %s" % (name, hidden)
                return refused("held", message, to_move_held(name))
            return refused("excluded", "the host's settings exclude " + hidden, LIFT_THE_EXCLUDE)
        if found and not (want.constraint or want.arch) and self._presence(found).verdict == "met":
            return self._presence(found)
        if found:
            return replies.no_such_version(want, map(label, self._newest_first(found)))
        obsoleters = (
            self._catalogue.obsoleting_name(want.target) if is_plain_name(want.target) else []
        )
        for obsoleter in obsoleters:
            if obsoleter.installed:
                return self._replaced(want.target, obsoleter, obsoleters)
        if is_pattern(want.target):
            return replies.no_match(want.target)
        self._names = self._names or set(self._catalogue.names())
        return replies.no_such_name(
            want.target, self._names.__contains__, [obsoleter.name for obsoleter in obsoleters]
        )

    def _hidden_by_modules(self, want):
        # type: (Want) -> List[HiddenBuild]
        return [
            build
            for build in self._filtering.hidden(want.target)
            if want.from_repo in (None, build.package.repo)
            and (not want.arch or has_arch(build.package, want.arch))
            and self._versions.admits(want.constraint, build.package.version)
        ]

    def _limit_note(self, packages, newest):
        # type: (List[Rpm], Rpm) -> str
        """Names the version lock or the exclusion, if any, that hides newer versions."""
        if self._backend.version_locks.kinds([newest.name]):
            return "a version lock limits %s" % newest.name
        offered = any(not package.installed for package in packages)
        if not offered and self._catalogue.excludes("%s > %s" % (newest.name, newest.version)):
            return _EXCLUDED_NOTE % str(newest.name)
        return ""

    def _origin_note(self, want, installed):
        # type: (Want, Sequence[Rpm]) -> str
        """Says so if the installed build is not one that the want's `from_repo` offers."""
        if not want.from_repo or not installed:
            return ""
        offered = [p for p in self._catalogue.named(installed[0].name) if not p.installed]
        if not offered or any(
            p.repo == want.from_repo and label(p) in map(label, installed) for p in offered
        ):
            return ""  # It is from there, or no metadata says otherwise.
        return "%s %s is not from %s" % (installed[0].name, installed[0].version, want.from_repo)

    def _newest_first(self, packages):
        # type: (Iterable[Rpm]) -> List[Rpm]
        return sorted(packages, key=lambda p: self._versions.sort_key(p.version), reverse=True)
