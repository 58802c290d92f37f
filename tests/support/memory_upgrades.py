"""The manager in memory, with upgrades. As apt does, it moves the binaries of a source together."""

from pkgbatch.protocol.names import why_left_alone
from pkgbatch.protocol.records import Update
from pkgbatch.providers import Standing, Unsolvable, Want
from tests.support.memory import MemoryProvider


class UpgradingProvider(MemoryProvider):
    abilities = frozenset(["maintenance"])

    def __init__(self, machine, fixes=(), siblings=()):
        """`fixes` name the packages whose updates are for security. `siblings` share a source."""
        super().__init__(machine)
        self._fixes, self._siblings = fixes, siblings

    def reboot_required(self):
        return False

    def mark_automatic(self, packages):
        self.machine.automatic.update(packages)

    def _inspect(self, want):
        return Standing("unsure") if want.kind == "upgrade" else super()._inspect(want)

    def _survey(self, want):
        if want.kind != "upgrade":
            return super()._survey(want)
        updates = [
            self._update(want, name, newest)
            for name, build in self._seen.items()
            for newest in self._by_name[name][:1]
            if newest != build and (want.target == "all" or name in self._fixes)
        ]
        moving = [update.key for update in updates if not update.obstacle]
        return Standing("unmet" if moving else "met", moving, updates=updates)

    def _update(self, want, name, newest):
        update = Update(name, newest.version, name in self._fixes)
        if why := "held" if name in self.machine.held else why_left_alone(want, name):
            return update._replace(obstacle=why, intended=True)
        try:
            super().solve([Want("name", name, "latest")], [n for n in self._seen if n != name])
        except Unsolvable:
            return update._replace(obstacle="kept back")
        return update

    def solve(self, wants, keep):
        targets = [standing.packages for standing in self.survey(wants)]
        moving = [key for w, keys in zip(wants, targets) if w.kind == "upgrade" for key in keys]
        if not set(moving).isdisjoint(self._siblings):
            moving += [name for name in self._siblings if name not in keep]
        plain = [want for want in wants if want.kind != "upgrade"]
        upgrades = [Want("name", name, "latest") for name in moving]
        return super().solve([*plain, *upgrades], keep)._replace(targets=targets)
