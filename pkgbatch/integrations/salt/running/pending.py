"""This module hides a change that was made early from Salt, until its state's turn comes.

The changes are kept in a file, so that they are still reported after a killed run.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pkgbatch.integrations.salt.running.package_lists import Listed, PackageLists

PATH = "/var/lib/pkgbatch/salt-pending.json"

_log = logging.getLogger(__name__)


@dataclass
class _PendingState:
    old: dict[str, Listed] = field(default_factory=dict)
    new: dict[str, Listed] = field(default_factory=dict)
    """A package is missing here until it has changed, as while the transaction is under way."""
    failure: str | None = None
    """This is the message of a script that failed, and that must not run again for this state."""

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> _PendingState:
        old, new = ({name: (a, b) for name, (a, b) in stored[k].items()} for k in ("old", "new"))
        return cls(old, new, stored["failure"])

    def changed(self, packages: PackageLists) -> Iterator[str]:
        """Yields the packages that have changed, unless something else has changed them since."""
        for name, old in self.old.items():
            now = packages.entry(name)
            if now != old and self.new.get(name, now) == now:
                yield name


class PendingChanges:
    def __init__(self) -> None:
        self._states = _load()
        self.due: Collection[str] = ()
        """These are the tags of the states that are still to run. Only their changes are hidden."""

    @property
    def tags(self) -> Collection[str]:
        return self._states.keys()

    def expect(self, before: PackageLists, owners: Mapping[str, Collection[str]]) -> None:
        """Notes which packages are about to move for which state. Raises `OSError`."""
        states = dict(self._states)
        for tag, names in owners.items():
            known = states.get(tag, _PendingState())
            old = {**{name: before.entry(name) for name in names}, **known.old}
            states[tag] = _PendingState(old, {n: e for n, e in known.new.items() if n not in names})
        _save(states)
        self._states = states

    def settle(
        self, after: PackageLists, tags: Collection[str], failures: Mapping[str, str]
    ) -> None:
        """Notes what the transaction has made of these states' packages."""
        for tag in self._states.keys() & set(tags):
            state = self._states[tag]
            state.new.update({name: after.entry(name) for name in state.changed(after)})
            state.failure = failures.get(tag)
        self._try_to_save()

    def hand_over(self, askers: Mapping[str, str], present: Collection[str]) -> None:
        """Gives the changes of a state that is not `present` to the one that names its package."""
        for tag in [tag for tag in self._states if tag not in present]:
            heirs = (askers[name] for name in self._states[tag].old if name in askers)
            if heir := next((heir for heir in heirs if heir not in self._states), None):
                self._states[heir] = self._states.pop(tag)

    def packages_of(self, tag: str) -> set[str]:
        return set(self._states.get(tag, _PendingState()).old)

    def failure(self, tag: str, packages: PackageLists) -> str | None:
        """A failure is void once somebody has mended or removed the state's packages."""
        state = self._states.get(tag, _PendingState())
        left = ((name, state.new.get(name, old)) for name, old in state.old.items())
        return state.failure if all(packages.entry(name) == entry for name, entry in left) else None

    def hidden(self, packages: PackageLists) -> dict[str, Listed]:
        """Maps each package that Salt must not see yet to what it was before."""
        due = (state for tag, state in self._states.items() if tag in self.due)
        return {name: state.old[name] for state in due for name in state.changed(packages)}

    def hide(self, packages: PackageLists) -> PackageLists:
        """Undoes the changes in these very lists."""
        for name, entry in self.hidden(packages).items():
            for listing, old in zip(packages, entry):
                listing.pop(name, None)
                listing.update({name: old} if old else {})
        return packages

    def reveal(self, tag: str, names: Collection[str] = ()) -> list[str]:
        """Stops hiding the state's changes, and returns the `names` that it takes from others."""
        was_pending = self._states.pop(tag, None)
        taken = [name for s in self._states.values() for name in names if s.old.pop(name, None)]
        if was_pending or taken:
            self._try_to_save()
        return taken

    def unreported(self, tags: Collection[str]) -> list[str]:
        return sorted(name for tag in tags for name in self._states.get(tag, _PendingState()).new)

    def _try_to_save(self) -> None:
        try:
            _save(self._states)
        except OSError as error:
            _log.warning("pkgbatch cannot write %s: %s", PATH, error.strerror)


def _save(states: Mapping[str, _PendingState]) -> None:
    from pkgbatch.output import write_own_file  # A converged run need not import it.

    if stored := {
        tag: asdict(state) for tag, state in states.items() if state.old or state.failure
    }:
        write_own_file(PATH, json.dumps({"format": 1, "states": stored}))
    else:
        Path(PATH).unlink(missing_ok=True)


def _load() -> dict[str, _PendingState]:
    try:
        states = json.loads(Path(PATH).read_bytes())["states"]
        return {tag: _PendingState.restore(stored) for tag, stored in states.items()}
    except (FileNotFoundError, PermissionError):  # Only root can have installed anything.
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        _log.warning("pkgbatch cannot read %s, and so ignores it: %r", PATH, error)
        return {}
