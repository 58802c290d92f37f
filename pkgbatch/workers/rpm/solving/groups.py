"""This module turns an item with `@` into requests for groups, environments or profiles."""

from pkgbatch.workers import replies
from pkgbatch.workers.replies import WorkerError, refused, standing, unknown
from pkgbatch.workers.rpm.backend import Choice, SolverRequest
from pkgbatch.workers.rpm.module_streams import names_of
from pkgbatch.workers.rpm.nevra import key

MYPY = False
if MYPY:
    from typing import Callable, List

    from pkgbatch.protocol.records import Standing, Stream, Want
    from pkgbatch.workers.rpm.backend import Backend
    from pkgbatch.workers.rpm.catalogue import Catalogue, Group
    from pkgbatch.workers.rpm.database.rpmdb import RpmDatabase
    from pkgbatch.workers.rpm.module_streams import Profiles
    from pkgbatch.workers.rpm.nevra import Rpm
    from pkgbatch.workers.rpm.solving.modular_filtering import ModularFiltering


def joined(choices):
    # type: (List[Choice]) -> Choice
    """Joins the choices for the parts of one want, such as the names that a pattern matches."""
    requests = [request for choice in choices for request in choice.requests]
    return Choice(replies.combined([choice.standing for choice in choices]), requests)


class GroupSelection(object):
    """Makes the `Choice` for a want of the kind `group`. `presence` judges one member's builds."""

    def __init__(self, backend, catalogue, database, filtering, presence):
        # type: (Backend, Catalogue, RpmDatabase, ModularFiltering, Callable[[List[Rpm]], Standing]) -> None
        self._modules = backend.modules
        self._catalogue = catalogue
        self._database = database
        self._filtering = filtering
        self._presence = presence

    def choose(self, want):
        # type: (Want) -> Choice
        """As dnf does, it tries a module first, and takes both a group and an environment."""
        try:
            profiles = self._modules.profiles(want.target) if want.may_be_module else None
        except WorkerError as error:
            if want.removes and error.reason == "not_found":  # No stream of it is enabled.
                return Choice(standing(True, ["@" + want.target]), [])
            return Choice(refused(error.reason, str(error)), [])
        if profiles:
            return (self._remove_profiles if want.removes else self._install_profiles)(
                want, profiles
            )
        parts = [self._choose_group(want, group) for group in self._catalogue.groups(want.target)]
        if not parts:
            return Choice(unknown(self._why_unknown(want)), [])
        return joined(parts)

    def _why_unknown(self, want):
        # type: (Want) -> str
        module = want.target.partition("/")[0].partition(":")[0]
        streams = [b.stream for b in self._modules.streams() if b.stream.module == module]
        if streams and want.may_be_module:
            names = ", ".join(stream.name for stream in streams)
            return "no group or stream is named %s; that module has the streams %s" % (
                want.target,
                names,
            )
        return "no group, environment or module has the id or the name " + want.target

    def _choose_group(self, want, group):
        # type: (Want, Group) -> Choice
        """Counts a group as met when its members are installed, or replaced."""
        there = {name for name, condition in group.members.items() if not condition}
        names = [
            name
            for name, condition in sorted(group.members.items())
            if not condition or condition in there or condition in self._database.by_name
        ]
        # Like the native command, we pass over the members that no repository has.
        self._catalogue.preload(names)
        members = list(filter(None, map(self._catalogue.named, names)))
        packages = [package for member in members for package in member]
        if want.removes:
            if not group.installed:
                return Choice(standing(True, ["@" + group.id]), [])
            request = SolverRequest("remove group", group.id, packages, None)
            return Choice(standing(False, []), [request])
        whole = replies.combined([self._presence(member) for member in members])
        request = SolverRequest("install group", group.id, packages, None)
        # With a note, a member has been replaced, and only the solver knows if it can come back.
        return Choice(whole, [] if whole.verdict == "met" and not whole.note else [request])

    def _install_profiles(self, want, profiles):
        # type: (Want, Profiles) -> Choice
        """Counts profiles as met when their stream is enabled, and has installed their packages."""
        stream = profiles.builds.stream
        enabled = self._modules.setting(stream.module).stream
        clash = self._why_clash(stream, enabled)
        if clash:
            return Choice(refused("conflict", clash), [])
        if not profiles.names:
            choices = " or ".join("@%s/%s" % (stream, name) for name in stream.profiles)
            lack = "no such" if "/" in want.target else "no default"
            cure = "write " + choices if choices else "add the state {module: %s}" % (stream,)
            return Choice(unknown("@%s names %s profile; %s" % (want.target, lack, cure)), [])
        members = list(map(self._catalogue.named, profiles.members))
        if not all(members):
            missing = profiles.members[members.index([])]
            return Choice(unknown("@%s has %s, which is not on offer" % (want.target, missing)), [])
        own = names_of(profiles.builds)
        there = [
            [p for p in member if p.installed]
            if member[0].name not in own
            else [p for p in member if p.installed and self._filtering.belongs(p, profiles.builds)]
            for member in members
        ]
        keys = [key(package) for installed in there for package in installed]
        if enabled and all(there):
            return Choice(standing(True, keys), [])
        packages = [package for member in members for package in member]
        request = SolverRequest("install module", want.target, packages, None)
        return Choice(standing(False, keys), [request])

    def _why_clash(self, stream, enabled):
        # type: (Stream, str) -> str
        """A profile never switches, since that may be a database's next major version."""
        origins = set(self._filtering.origins().values())
        others = sorted(o for o in origins - {str(stream)} if o.startswith(stream.module + ":"))
        cure = "to switch, add the state {module: %s}" % (stream,)
        if enabled not in ("", stream.name):
            return "the stream %s:%s is enabled; %s" % (stream.module, enabled, cure)
        if others and not enabled:
            return "packages of the stream %s are installed; %s" % (others[0], cure)
        return "" if stream.active else "%s cannot be used with the other streams" % (stream,)

    def _remove_profiles(self, want, profiles):
        # type: (Want, Profiles) -> Choice
        """As dnf does, it removes only recorded profiles, and leaves their stream enabled."""
        stream = profiles.builds.stream
        setting = self._modules.setting(stream.module)
        recorded = set(setting.profiles if setting.stream == stream.name else ())
        if "/" in want.target:
            recorded.intersection_update(profiles.names)
        if not recorded:
            return Choice(standing(True, ["@" + want.target]), [])
        found = (self._modules.profiles("%s/%s" % (stream, name)) for name in recorded)
        names = {name for profile in found if profile for name in profile.members}
        packages = [package for name in sorted(names) for package in self._catalogue.named(name)]
        request = SolverRequest("remove module", want.target, packages, None)
        return Choice(standing(False, []), [request])
