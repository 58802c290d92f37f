"""This module runs a package state in its own place, where stock Salt words the result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from salt.exceptions import CommandExecutionError

from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.ordering.work import MustWait, Results
from pkgbatch.integrations.salt.running.package_lists import PackageLists
from pkgbatch.integrations.salt.running.salt_session import is_final
from pkgbatch.integrations.salt.running.state_run import StateRun
from pkgbatch.integrations.salt.running.stock import Stock
from pkgbatch.integrations.salt.running.translation import CHANGING, names_in, translate

if TYPE_CHECKING:
    from pkgbatch import PackageResult


class StateCall:
    def __init__(self, run: StateRun, chunk: Chunk, stock: Stock, finished: Results) -> None:
        self._run, self._chunk, self._stock, self._finished = run, chunk, stock, finished
        self._pending = run.pending
        self._refreshed = False

    def take(self, function: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        tag = self._chunk.tag
        self._run.begin_turn(self._chunk, self._finished)
        try:
            returned = self._stock.function(function, self._stand_in)(*args, **kwargs)
        finally:
            self._run.early.pop(tag, None)
        if returned["result"] and not self._stock.namespace["__opts__"]["test"]:
            self._pending.reveal(tag)
        if returned["changes"] and (news := self._run.session.news()):
            returned.setdefault("warnings", []).extend(news)
        return returned

    def _stand_in(self, key: str) -> Callable[..., Any] | None:
        if key in CHANGING:
            return partial(self._change, key)
        if key in ("pkg.list_pkgs", "pkg.version") and self._pending.due:
            return self._version if key == "pkg.version" else self._list_pkgs
        return self._latest_version if key == "pkg.latest_version" else None

    def _visible(self) -> PackageLists:
        return self._pending.hide(PackageLists.read(self._stock.functions))

    def _list_pkgs(self, **arguments: Any) -> Any:
        if arguments.get("purge_desired"):
            return self._stock.functions["pkg.list_pkgs"](**arguments)
        return self._visible().removed if arguments.get("removed") else self._visible().installed

    def _version(self, *names: str, **arguments: Any) -> Any:
        real = self._stock.functions["pkg.version"](*names, **arguments)
        hidden = self._pending.hidden(PackageLists.read(self._stock.functions))
        early = {name: ",".join(hidden[name][0] or ()) for name in names if name in hidden}
        return {**real, **early} if isinstance(real, dict) else early.get(names[0], real)

    def _latest_version(self, *names: str, **arguments: Any) -> Any:
        """Answers as if the hidden changes had not been made, which Salt's own function cannot."""
        functions = self._stock.functions
        actual = PackageLists.read(functions)
        hidden = {n: actual.installed.get(n, [""])[-1] for n in self._pending.hidden(actual)}
        answers = dict.fromkeys(names, "")
        if not (self._run.early.get(self._chunk.tag) and all(map(hidden.get, names))):
            self._refreshed |= bool(arguments.get("refresh"))
            real = functions["pkg.latest_version"](*names, **arguments)
            if hidden.keys().isdisjoint(names):
                return real
            answers = {names[0]: real} if len(names) == 1 else real
        offers = {name: version or hidden.get(name, "") for name, version in answers.items()}
        seen = self._visible().installed
        answers = {name: "" if v in seen.get(name, ()) else v for name, v in offers.items()}
        return answers[names[0]] if len(names) == 1 else answers

    def _change(self, key: str, name: str | None = None, **arguments: Any) -> dict[str, Any]:
        tag, names, before = self._chunk.tag, names_in(name, arguments), self._visible()
        succeeded = self._run.early.get(tag)
        failure = self._pending.failure(tag, PackageLists.read(self._stock.functions))
        pending = self._pending.packages_of(tag)
        taken = self._pending.reveal(tag, names if key == "pkg.install" else ())
        self._run.session.mark_wanted(tag, taken)

        def changes() -> dict[str, Any]:
            return self._visible().changes_since(before, purge=key == "pkg.purge")

        if succeeded and self._holds_still(names, before):
            self._run.collected.add(tag)
            return changes()
        if not failure and succeeded is not False:
            result = self._lead(name, arguments)
            if result and pending:
                # After a kill, Salt overlooks each package that has a trigger waiting.
                moved = {*pending, *result.changes, *result.dependencies}
                before = before.updated(self._visible(), excepting=moved)
            # Without changes, as for a virtual name, only the manager's command knows what to say.
            if result and result.ok and before.differing(self._visible()):
                return changes()
            failure = result.comment if result and is_final(result) else None
        if failure:
            info = {"errors": [failure], "changes": changes()}
            raise CommandExecutionError(self._stock.module.failure_message(key), info=info)
        # What failed before any script ran, stock Salt tries in its own way.
        try:
            returned = self._stock.functions[key](name, **self._less_refresh(arguments))
        except CommandExecutionError as error:
            if isinstance(error.info, dict) and "changes" in error.info:
                error.info["changes"] = changes()
            raise
        return {**returned, **changes()} if arguments.get("reinstall") else changes()

    def _holds_still(self, names: list[str], before: PackageLists) -> bool:
        now, normal = self._visible(), self._stock.functions["pkg.normalize_name"]
        if self._chunk.low["fun"] in ("removed", "purged"):
            return not any(normal(name) in now.installed for name in names)
        return before.differing(now).issuperset(map(normal, names))

    def _lead(self, name: str | None, arguments: dict[str, Any]) -> PackageResult | None:
        """Runs a transaction for this state, unless only stock Salt can."""
        if not self._run.session.start(self._stock.module):
            return None
        # A converged run need not import what reads archives.
        from pkgbatch.integrations.salt.running.shared_transaction import SharedTransaction

        try:
            work = translate(self._chunk, self._stock, name, arguments)
        except MustWait:
            return None
        if work.refresh:
            age = arguments.get("cache_valid_time", 0)
            self._stock.functions["pkg.refresh_db"](cache_valid_time=age)
            self._refreshed = True
        batch = SharedTransaction(self._run, self._chunk, self._stock, self._finished)
        return batch.install(work._replace(refresh=self._refreshed))

    def _less_refresh(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {**arguments, "refresh": False} if self._refreshed else arguments
