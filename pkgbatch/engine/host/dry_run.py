"""The provider of a dry run solves for real, and only simulates the commits.

Where the real provider cannot `pretend`, its solver sees the real database, so each batch is solved
together with what the earlier ones would have done.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pkgbatch.engine.context import Context
from pkgbatch.protocol.edges import reach
from pkgbatch.protocol.records import ModuleSetting, Offers, Scripts, Transcript
from pkgbatch.providers import (
    Commit,
    Database,
    Entry,
    Fault,
    Metadata,
    Provider,
    ProviderError,
    Scope,
    Solution,
    Standing,
    Want,
)

_LESS_EXACT = (
    "this dry run is less exact than usual, because {}; it solves each batch together with the "
    "earlier ones, so the real run may choose or remove other packages"
)


class DryRunProvider:
    """It stands in for the calls of a `Provider` that read or change the host's packages."""

    def __init__(self, real: Provider, context: Context) -> None:
        self._real = real
        self._context = context
        self._actual = Database({})
        self._simulated: dict[str, Entry] = {}
        self._holds: dict[str, bool] = {}
        self._wanted: set[str] = set()
        self._automatic: set[str] = set()
        self._files: dict[str, Want] = {}
        self._carried: list[tuple[str, Want]] | None = None
        """Each solve carries these wants along, to stand for what earlier batches have done."""
        self._solved: tuple[Sequence[Want], Solution] | None = None
        self._committed = False
        self._modules: dict[str, ModuleSetting] = {}
        self._why_less_exact = ""

    def installed(self) -> Database:
        self._actual = self._real.installed()
        changed = {key: self._entry(key) for key in (*self._simulated, *self._holds)}
        return self._actual._replace(
            packages={**self._actual.packages, **changed},
            modules={**self._actual.modules, **self._modules},
        )

    def _entry(self, key: str) -> Entry:
        actual = self._actual.entry(key)
        held = self._holds.get(key, actual.held)
        loose = actual.loose and key not in self._holds
        return self._simulated.get(key, actual)._replace(held=held, loose=loose)

    def inspect(self, wants: Sequence[Want]) -> list[Standing]:
        return list(map(self._reconsider_name, wants, self._real.inspect(wants)))

    def _reconsider_name(self, want: Want, standing: Standing) -> Standing:
        """A simulated package may provide a name that the real database does not know."""
        standing = self._reconsider(want, standing)
        is_missing = standing.verdict == "unmet" and want.kind == "name" and not want.removes
        return Standing("unsure") if is_missing and self._simulated else standing

    def survey(self, wants: Sequence[Want]) -> list[Standing]:
        return list(map(self._reconsider, wants, self._real.survey(wants)))

    def _reconsider(self, want: Want, standing: Standing) -> Standing:
        """Corrects the real provider's verdict for the changes that were only simulated."""
        keys = standing.packages
        if standing.verdict == "unknown" and want.target in self._simulated:
            keys = [want.target]
        if self._simulated.keys().isdisjoint(keys) or want.kind in ("upgrade", "autoremove"):
            return standing
        if want.ensure == "latest" and want.kind == "name" and not standing.version:
            return standing  # It cannot be judged without metadata.
        constraint = (("=", standing.version),) if standing.version else want.constraint
        conditions = ("installed", "residue") if want.ensure == "purged" else ("installed",)
        matching = [
            key
            for key in keys
            if (entry := self._entry(key)).condition in conditions
            and any(self._real.admits(constraint, version) for version in entry.versions)
        ]
        if want.removes:
            return Standing("unmet" if matching else "met", matching or keys)
        met = len(matching) == len(keys) if want.kind == "group" else bool(matching)
        return Standing("met" if met else "unmet", matching if met else keys, standing.version)

    def automatic(self, packages: Sequence[str]) -> list[str]:
        real = self._real.automatic([key for key in packages if key not in self._wanted])
        return [*real, *self._automatic.intersection(packages)]

    def load(self, wants: Sequence[Want], scope: Scope) -> Metadata:
        self._carried = None
        if self._simulated and self._why_less_exact:
            self._context.warn(_LESS_EXACT.format(self._why_less_exact), harmless=True)
        scope = scope._replace(modules={**self._modules, **scope.modules})
        released = [Want("name", key, hold=False) for key, held in self._holds.items() if not held]
        return self._real.load([*wants, *released, *(want for _, want in self._pins())], scope)

    def offers(self, names: Sequence[str] | None, *, upgradable: bool) -> Offers:
        return self._real.offers(names, upgradable=upgradable)

    def _pins(self) -> list[tuple[str, Want]]:
        """Returns the wants that would bring each simulated change about, with their packages."""
        pins = []
        for key, entry in self._simulated.items():
            actual = self._actual.entry(key)
            if key in self._files:
                pins.append((key, self._files[key]))
            elif not entry.present:
                pins.append((key, Want("name", key, "removed", hold=False)))
            else:
                added = (version for version in entry.versions if version not in actual.versions)
                for version in added:
                    pins.append((key, Want("name", key, constraint=(("=", version),), hold=False)))
        return pins

    def solve(self, wants: Sequence[Want], keep: Sequence[str]) -> Solution:
        # A package that came from another batch's repository is out of reach.
        if self._carried is None:
            pins = self._pins()
            standings = self._real.survey([want for _, want in pins])
            self._carried = [pin for pin, s in zip(pins, standings) if s.verdict == "unmet"]
        standings = self.survey(wants) if self._simulated else [Standing("unmet")] * len(wants)
        live = [want for want, standing in zip(wants, standings) if standing.verdict != "met"]
        overruled = {key for s in standings if s.verdict != "met" for key in s.packages}
        carried = [(key, want) for key, want in self._carried if key not in overruled]
        # What was simulated and is now to be removed must not come back as a dependency.
        unwanted = [key for want, s in zip(wants, standings) if want.removes for key in s.packages]
        gone = (k for k in unwanted if k in self._simulated and not self._actual.entry(k).present)
        whole = self._real.solve([*live, *(want for _, want in carried)], [*keep, *gone])

        solved = iter(whole.targets)
        targets = [s.packages if s.verdict == "met" else next(solved) for s in standings]
        own = {key for keys in targets for key in keys}
        earlier = {key for key, _ in carried}
        # The carried packages would bring their weak dependencies under this batch's options.
        edges = (whole.requires, whole.attracts)
        foreign = set(reach(earlier, edges)).difference(reach(own, edges, known=earlier - own))
        ends = {**{key: self._actual.entry(key) for key in overruled}, **whole.outcome}
        outcome = {
            k: e for k, e in ends.items() if k not in foreign and not e.same_as(self._entry(k))
        }
        again = (key for want, keys in zip(wants, targets) if want.reinstall for key in keys)
        outcome.update((key, ends[key]) for key in again if key in ends)
        self._solved = wants, whole._replace(outcome=outcome, targets=targets)
        return self._solved[1]

    def still_to_download(self) -> Mapping[str, int]:
        return {}

    def fetch(self) -> list[Fault]:
        return []

    def commit(self) -> Commit:
        assert self._solved, "commit follows solve"
        wants, solution = self._solved
        self._simulated.update(solution.outcome)
        self._modules.update(solution.modules)
        self._committed = True
        for key in solution.outcome:
            self._files.pop(key, None)
        for want, keys in zip(wants, solution.targets):
            self._files.update((key, want) for key in keys if want.kind == "file")
        return Commit(started=bool(solution.outcome))

    def mark(self, wanted: Sequence[str], hold: Sequence[str], release: Sequence[str]) -> None:
        self._wanted.update(wanted)
        self._automatic.difference_update(wanted)
        self._holds.update({**dict.fromkeys(hold, True), **dict.fromkeys(release, False)})

    def mark_automatic(self, packages: Sequence[str]) -> None:
        self._automatic.update(packages)

    def set_modules(self, settings: Mapping[str, ModuleSetting]) -> None:
        self._modules.update(settings)

    def set_groups(self, recorded: Mapping[str, bool], packages: Sequence[str]) -> None:
        """A dry run does not simulate the manager's record of groups."""

    def lock(self) -> None:
        """A dry run keeps nobody waiting."""

    def repair(self) -> None:
        """A dry run does not repair."""

    def salvage(
        self, new: Sequence[str], unwanted: Sequence[str], untouched: Sequence[str] = ()
    ) -> list[str]:
        return []

    def set_version_locks(self, locks: Mapping[str, Sequence[str]]) -> None:
        """A dry run simulates only whether a package is held."""

    def prepare_scripts(self, scripts: Scripts) -> None:
        """A dry run runs no scripts."""

    def transcript(self) -> Transcript:
        return Transcript()

    def prefetch(self, wants: Sequence[Want]) -> None:
        """A dry run does not prefetch."""

    def expect_more(self) -> None:
        if self._committed and not self._why_less_exact:
            self._pretend()
        self._real.expect_more()

    def _pretend(self) -> None:
        try:
            if not self._real.pretend():
                raise ProviderError(f"the provider {self._real.name} cannot simulate a transaction")
        except ProviderError as error:
            self._why_less_exact = str(error)
        else:
            self._simulated.clear()
            self._files.clear()

    def release(self) -> None:
        self._committed = False
        self._real.release()
