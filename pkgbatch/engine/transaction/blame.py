"""`Blame` traces a fault in a download or a commit to the states that it belongs to."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pkgbatch.engine.values import Changeset, Failure, Request, joined
from pkgbatch.protocol.edges import reach
from pkgbatch.providers import Fault
from pkgbatch.text import quote

_MAX_MESSAGES = 3


class Blame:
    def __init__(
        self, changeset: Changeset, faults: Sequence[Fault], staying: Collection[str] = ()
    ) -> None:
        """`staying` are packages that came in and cannot be taken back, so they win a clash."""
        self._staying = staying
        self._changeset = changeset
        self._solution = changeset.solution
        self._by_package: dict[str, list[Fault]] = {}
        self._losers: set[str] = set()
        self.unowned = [fault for fault in faults if not fault.packages]
        for fault in faults:
            if fault.kind == "clash":
                self._settle_clash(fault)
            else:
                for key in fault.packages:
                    self._by_package.setdefault(key, []).append(fault)

    def _settle_clash(self, fault: Fault) -> None:
        """The earlier state wins, whichever package the manager happened to unpack first."""
        requests = list(self._changeset.targets)
        incoming = [key for key in fault.packages if key in self._solution.outcome]
        owners = {
            key: next((n for n, r in enumerate(requests) if key in self._reach(r, weak=True)), -1)
            for key in incoming or fault.packages
        }
        loser = max(owners, key=lambda key: (key not in self._staying, owners[key]))
        winner = min(owners.values())
        message = fault.message
        if 0 <= winner < owners[loser]:
            message = f"conflicts with the state {quote(requests[winner].state.id)}: {message}"
            self._losers.add(loser)
        self._by_package.setdefault(loser, []).append(fault._replace(message=message))

    def _reach(self, request: Request, *, weak: bool) -> list[str]:
        attracts = self._solution.attracts if weak else {}
        return reach(self._changeset.packages_of(request), (self._solution.requires, attracts))

    def faults(self, request: Request, *, weak: bool) -> list[Fault]:
        """Returns the faults of the request's packages and needs; if `weak`, of all they move."""
        keys = self._reach(request, weak=weak) if self._by_package else []
        return [fault for key in reversed(keys) for fault in self._by_package.get(key, ())]

    def cause(self, request: Request, *, weak: bool) -> Failure | None:
        failures = list(dict.fromkeys(map(Failure.of_fault, self.faults(request, weak=weak))))
        if rest := failures[_MAX_MESSAGES:]:
            failures[_MAX_MESSAGES:] = [rest[0]._replace(message=f"and {len(rest)} more")]
        return joined(failures, "\n")

    def among(self, request: Request, packages: Collection[str]) -> list[str]:
        """Returns those of the packages that the request names or needs."""
        return [key for key in self._reach(request, weak=False) if key in packages]

    def unwanted(self) -> list[str]:
        """Returns the packages that lost a clash, and those that cannot do without them."""
        needed_by: dict[str, list[str]] = {}
        for key, needs in self._solution.requires.items():
            for need in needs:
                needed_by.setdefault(need, []).append(key)
        return reach(sorted(self._losers), [needed_by])
