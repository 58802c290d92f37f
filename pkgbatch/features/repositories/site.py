"""A `Site` is the host's repository files, as one run sees and changes them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from pkgbatch.engine.context import Context
from pkgbatch.features.repositories import apt_trust, disk
from pkgbatch.features.repositories.disk import Disk
from pkgbatch.features.repositories.own_files import AptPin, Paths
from pkgbatch.protocol.records import Layout, PinCheck
from pkgbatch.providers import Provider, ProviderError

_USUAL_PRIORITY = 500


class Mended(NamedTuple):
    """This is a view of the files after a repair, with what the repair could not put right."""

    disk: Disk
    faults: Mapping[str, str]
    """This says, for each state that cannot be made right, why not."""


class Site:
    def __init__(self, provider: Provider, context: Context, release: Callable[[], None]) -> None:
        self.provider = provider
        self.family = provider.family
        self.context = context
        self.release = release
        """A trial changes the worker's settings, so this ends the worker."""
        self.disk = Disk(provider.layout())
        """In a dry run, this keeps what the states so far would have written."""
        self.simulated: Layout | None = None
        self.is_offline: Callable[[], bool] = lambda: False
        """This tells whether the run has every archive at hand, and so reads no repository."""

    def paths(self, name: str) -> Paths:
        """Returns where a state is to write its files."""
        paths = Paths.of(name, self.family, self.disk)
        return paths.with_second_key() if self.disk.is_foreign(paths.key) else paths

    def folders(self, view: Disk) -> Layout:
        """Returns folders in which the manager finds what the view has."""
        if not (self.simulated or view.differences(Disk(view.layout))):
            return view.layout
        return view.lay_out(Path(self.provider.new_folder()))

    def assume(self, path: Path, text: str | None) -> None:
        """Takes a file that this user cannot read to have this text, for the rest of a dry run."""
        self.disk = self.disk.changed({path: text})
        self.simulated = self.disk.lay_out(Path(self.provider.new_folder()))

    def apply(self, view: Disk, edited: Collection[Path] = ()) -> dict[str, str]:
        """Makes the host's files as the view has them, and returns what became of each.

        A file that somebody else wrote or `edited` leaves a copy.
        """
        changes = view.differences(self.disk)
        done = {
            str(path): "removed" if text is None else "written" for path, text in changes.items()
        }
        foreign = [path for path in changes if path in edited or self.disk.is_foreign(path)]
        done.update((str(disk.copy_name(path)), "kept") for path in foreign)
        if changes and self.context.dry_run:
            self.disk = self.disk.changed(changes)
            self.simulated = self.folders(self.disk)
        elif changes:
            for path in foreign:
                disk.keep_a_copy(path)
            disk.write(changes)
        return done

    def mended(self, view: Disk) -> Mended:
        """Makes the files of every state agree with the host's other sources, without a network."""
        if "pins" not in self.provider.abilities:
            return Mended(view, {})
        agreement = apt_trust.agree(view)
        view = view.changed(agreement.changes)
        try:
            pinned = self.with_safe_pins(view)
        except ProviderError:  # No pin is in force while apt cannot read its sources.
            return Mended(view, agreement.clashes)
        return Mended(pinned.disk, {**pinned.faults, **agreement.clashes})

    def pins(self, view: Disk) -> dict[str, AptPin]:
        texts = view.texts(view.layout.pins, ".pref") if view.layout.pins else {}
        pins = {path.stem: AptPin.read(view.own(path)) for path in texts}
        return {name: pin for name, pin in pins.items() if pin}

    def check_pins(self, view: Disk, pins: Mapping[str, AptPin]) -> Mapping[str, PinCheck]:
        selectors = {name: pin.selectors for name, pin in pins.items()}
        return self.provider.check_pins(selectors, self.folders(view)) if pins else {}

    def with_safe_pins(self, view: Disk, new: Mapping[str, AptPin] = {}) -> Mended:
        """A pin that also selects another source is replaced by one that does not."""
        pins = {**self.pins(view), **new}
        changes: dict[Path, str | None] = {}
        faults = {}
        for name, check in self.check_pins(view, pins).items():
            pin = pins[name]
            path = Path(view.layout.pins, f"{name}.pref")
            if check.collision:
                faults[name] = check.collision
                # A low pin stays, since the source would otherwise gain on the distribution.
                if pin.priority >= _USUAL_PRIORITY:
                    changes[path] = None
            elif name in new or check.selectors != pin.selectors:
                changes[path] = pin._replace(selectors=check.selectors).render()
        return Mended(view.changed(changes), faults)
