"""A footprint is all that the packages of one state ship and run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from pkgbatch.footprints import paths
from pkgbatch.footprints.calls import Calls, included_by
from pkgbatch.footprints.contents import Contents, Trigger
from pkgbatch.footprints.paths import Owners, is_generic, parents

_MAKE_ACCOUNTS = {
    *("adduser", "addgroup", "deluser", "delgroup", "systemd-sysusers", "gpasswd"),
    *("useradd", "groupadd", "userdel", "groupdel", "usermod", "groupmod"),
}
_USE_ACCOUNTS = {"getent", "id", "chown", "chgrp", "su", "runuser", "dpkg-statoverride"}
_ACCOUNT_FILES = {"/etc/passwd", "/etc/group", "/etc/shadow"}
_START_SERVICES = {"invoke-rc.d", "deb-systemd-invoke", "start-stop-daemon"}
_UNIT = re.compile(r"/etc(/rc\.d)?/init\.d/[^/]+|.*/systemd/system/[^/]+")


class Footprint:
    """A question is answered with a sentence of evidence, or with None if there is none."""

    def __init__(self, contents: Sequence[Contents] = (), triggers: Sequence[Trigger] = ()) -> None:
        """`triggers` are those of the installed packages."""
        self.contents = contents
        self._host_triggers = triggers
        self.packages = [each.package for each in contents]
        self.doubt = next((each.doubt for each in contents if each.doubt), None)
        """This says why the footprint may be incomplete."""

    @classmethod
    def of_script(cls, name: str, text: str) -> Footprint:
        """Returns the footprint of something that runs and ships nothing, such as a service."""
        return cls([Contents(name, scripts=[text])])

    @cached_property
    def files(self) -> Owners:
        return paths.resolved({path: c.package for c in self.contents for path in c.files})

    @cached_property
    def folders(self) -> Owners:
        listed = {os.path.realpath(p): c.package for c in self.contents for p in c.folders}
        return {**paths.parents_of(listed), **paths.parents_of(self.files), **listed}

    @cached_property
    def names(self) -> Owners:
        """These are the names by which a script may ask for the packages and their programs."""
        runnable = (path for path in self.files if paths.is_program(path) or _UNIT.fullmatch(path))
        names = {os.path.basename(path): self.files[path] for path in runnable}
        return {**names, **{re.sub(r":.*", "", key): key for key in self.packages}}

    @cached_property
    def words(self) -> Owners:
        """These are the words of its scripts."""
        return self._calls.words

    @cached_property
    def commands(self) -> Owners:
        """These are the words that its scripts may run, or look up as a program or a package."""
        return self._calls.commands

    @cached_property
    def named(self) -> Owners:
        """These are the whole paths in its scripts."""
        return paths.resolved({p: key for p, key in self._calls.paths.items() if not _is_glob(p)})

    @cached_property
    def patterns(self) -> Owners:
        """These are the paths in its scripts that have a variable part."""
        return paths.resolved({p: key for p, key in self._calls.paths.items() if _is_glob(p)})

    @cached_property
    def called(self) -> Owners:
        """These are the paths inside the programs that its scripts call."""
        return paths.resolved(self._calls.called_paths)

    @cached_property
    def embedded(self) -> Owners:
        """These are the paths inside its own files."""
        programs = ((c.package, each) for c in self.contents for each in c.programs.values())
        return paths.resolved({path: key for key, each in programs for path in each.paths})

    @cached_property
    def _calls(self) -> Calls:
        own = [(each.package, script) for each in self.contents for script in each.scripts]
        return Calls(own, {path: p for c in self.contents for path, p in c.programs.items()})

    def runs_a_script(self) -> str | None:
        return next(
            (f"{each.package} has a script" for each in self.contents if each.scripts), None
        )

    def makes_accounts(self) -> str | None:
        declared = (key for path, key in self.files.items() if "/sysusers.d/" in path)
        scripted = _owners(_MAKE_ACCOUNTS, self.words, self._calls.called_commands)
        return next((f"{key} makes accounts" for key in (*scripted, *declared)), None)

    def uses_accounts(self) -> str | None:
        owning = (each.package for each in self.contents if each.accounts - {"root", ""})
        scripted = [*_owners(_USE_ACCOUNTS, self.commands), *_owners(_ACCOUNT_FILES, self.named)]
        using = (f"{key} looks at accounts" for key in (*scripted, *owning))
        return self.makes_accounts() or next(using, None)

    def starts_services(self) -> str | None:
        starters = set(_START_SERVICES)
        if not self.words.keys().isdisjoint(["start", "restart", "try-restart", "--now"]):
            starters |= {"systemctl", "service"}
        # A timer takes no port, and nothing waits for it.
        timers_only = all(map(self._is_timed, self.units)) and bool(self.units)
        daemons = [] if timers_only else _owners(starters, self.commands)
        return next((f"{key} starts a service" for key in daemons), None)

    def _is_timed(self, unit: str) -> bool:
        return f"{_stem(unit)}.timer" in self.units

    @cached_property
    def units(self) -> set[str]:
        """These are the names of its init scripts and systemd units."""
        return {os.path.basename(path) for path in self.files if _UNIT.fullmatch(path)}

    def drives_out(self, earlier: Footprint) -> str | None:
        """Says whether it conflicts with a recommendation, which a joint solve would leave out."""
        liked = {name: c.package for c in earlier.contents for name in c.recommends}
        present = set(earlier.packages)
        for each in self.contents:
            for name in sorted(each.conflicts & liked.keys() - present):
                return f"{liked[name]} recommends {name}, and {each.package} conflicts with it"
        return None

    def has_service(self, name: str) -> str | None:
        """Says whether it ships the service. An instance such as getty@tty1 is its template."""
        units = (path for path in self.files if _UNIT.fullmatch(path))
        same = (path for path in units if _stem(os.path.basename(path)) == _stem(name))
        return next((f"{self.files[path]} ships {path}" for path in same), None)

    def writes(self, path: str) -> str | None:
        """Says whether installing may make or change this path, or anything under it."""
        return _first(self._ships(p) or self._names_it(p) for p in paths.spellings(path))

    def uses(self, path: str) -> str | None:
        """Says whether installing may read or write this path, or what lies near it."""
        reason = self.writes(path)
        if reason or not self.runs_a_script():
            return reason
        return _first(map(self._may_read, paths.spellings(path)))

    def may_load(self, other: Footprint) -> str | None:
        """Says whether the other's files lie where these programs look, once they are running."""
        looked_at = {**self.embedded, **self.called, **self.named}
        looked_at.update({re.sub(r"/[^/]*[*?].*", "", p): key for p, key in self.patterns.items()})
        for path in sorted(looked_at.keys() & {*other.files, *other.folders}):
            if key := other.files.get(path) or (not is_generic(path) and other.folders[path]):
                return f"{key} ships {path}, where {looked_at[path]} may look"
        return None

    def fired(self, earlier: Iterable[Footprint] = ()) -> Iterator[Footprint]:
        """Yields what its triggers run: scripts of the host's packages, and of `earlier` ones."""
        for trigger in filter(self._fires, self._host_triggers):
            yield Footprint.of_script(trigger.package, trigger.script)
        for other in earlier:
            if any(self._fires(t) for each in other.contents for t in each.triggers):
                yield other

    def _fires(self, trigger: Trigger) -> bool:
        activated = {name for each in self.contents for name in each.activates}
        touched = (self.files, self.folders, self.words, self.packages, activated)
        watched = (os.path.realpath(w) if w.startswith("/") else w for w in trigger.watched)
        return any(name in names for name in watched for names in touched)

    def _ships(self, path: str) -> str | None:
        if key := self.files.get(path) or self.folders.get(path):
            return f"{key} ships {path}"
        for parent in parents(path):
            if key := self.files.get(parent) or self.new_folders.get(parent):
                return f"{key} ships {parent}"
        return None

    @cached_property
    def new_folders(self) -> Owners:
        return {path: key for path, key in self.folders.items() if not os.path.lexists(path)}

    def _names_it(self, path: str) -> str | None:
        own = [path, *(parent for parent in parents(path) if not is_generic(parent))]
        if key := self._named_folders.get(path):
            return f"a script of {key} names a path in {path}"
        for place in own:
            if key := self.named.get(place):
                return f"a script of {key} names {place}"
        for pattern, key in self.patterns.items():
            if any(fnmatchcase(place, pattern) for place in own):
                return f"a script of {key} names {pattern}"
        return None

    def _may_read(self, path: str) -> str | None:
        own = [path, *(parent for parent in parents(path) if not is_generic(parent))]
        for place in own:
            name = os.path.basename(place)
            if key := self.folders.get(place):
                return f"{key} ships {place}, and {self.runs_a_script()}"
            if key := self._named_folders.get(place):
                return f"a script of {key} names a path in {place}"
            if key := self._mentioned.get(place):
                return f"a program that {key} may run names {place}"
            if key := self._stems.get(_stem(name)):
                return f"{place} bears a name of {key}, and {self.runs_a_script()}"
        if key := self.words.get(os.path.basename(path)):
            return f"a script of {key} names {os.path.basename(path)}"
        return None

    @cached_property
    def _named_folders(self) -> Owners:
        return paths.parents_of({**self.named, **self.patterns})

    @cached_property
    def _mentioned(self) -> Owners:
        mentioned = {**self.called, **self.embedded}
        mentioned |= paths.resolved(included_by(mentioned))
        return {**paths.parents_of(mentioned), **mentioned}

    @cached_property
    def _stems(self) -> Owners:
        return {_stem(name): key for name, key in self.names.items()}


def _owners(wanted: Iterable[str], *indexes: Owners) -> list[str]:
    return [index[name] for index in indexes for name in sorted(wanted) if name in index]


def _first(reasons: Iterable[str | None]) -> str | None:
    return next(filter(None, reasons), None)


def _is_glob(path: str) -> bool:
    return "*" in path or "?" in path


def _stem(name: str) -> str:
    """nginx.conf, nginx.service and nginx.service.d all have the stem nginx."""
    return re.sub(r"(@.*|(\.[a-z]+)+)$", "", name) or name
