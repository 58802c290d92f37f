"""A package state in its own place. Stock Salt decides what is needed, and words the result."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from salt.exceptions import CommandExecutionError

from pkgbatch.integrations.salt.ordering.gathering import MustWait, Results
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.running.early import Packages
from pkgbatch.integrations.salt.running.run import Run
from pkgbatch.integrations.salt.running.stock import Stock
from pkgbatch.integrations.salt.running.translation import CHANGING, names_in, translate


class Turn:
    def __init__(self, run: Run, chunk: Chunk, stock: Stock, finished: Results) -> None:
        self._run, self._chunk, self._stock, self._finished = run, chunk, stock, finished
        self._early = run.early
        self._refreshed = False

    def take(self, function: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        tag = self._chunk.tag
        self._run.collected.discard(tag)  # it may be a retry
        try:
            returned = self._stock.function(function, self._stand_in)(*args, **kwargs)
        finally:
            self._early.succeeded.pop(tag, None)
        if returned["changes"] and (news := self._run.manager.news()):
            returned.setdefault("warnings", []).extend(news)
        return returned

    def _stand_in(self, key: str) -> Callable[..., Any] | None:
        if key in CHANGING:
            return partial(self._change, key)
        if key in ("pkg.list_pkgs", "pkg.version") and self._early.unreported:
            return self._version if key == "pkg.version" else self._list_pkgs
        return self._latest_version if key == "pkg.latest_version" else None

    def _visible(self) -> Packages:
        return self._early.hide(Packages.read(self._stock.functions))

    def _list_pkgs(self, **arguments: Any) -> Any:
        if arguments.get("purge_desired"):
            return self._stock.functions["pkg.list_pkgs"](**arguments)
        return self._visible().removed if arguments.get("removed") else self._visible().installed

    def _version(self, *names: str, **arguments: Any) -> Any:
        real, seen = self._stock.functions["pkg.version"](*names, **arguments), self._visible()
        early = {
            n: ",".join(seen.installed.get(n, ())) for n in self._early.unreported if n in names
        }
        return {**real, **early} if isinstance(real, dict) else early.get(names[0], real)

    def _latest_version(self, *names: str, **arguments: Any) -> Any:
        """The real one answers for the host as it is, and not as Salt still sees it."""
        functions = self._stock.functions
        hidden = self._early.hidden_versions(Packages.read(functions))
        answers = dict.fromkeys(names, "")
        if not (self._early.succeeded.get(self._chunk.tag) and hidden.keys() >= set(names)):
            self._refreshed |= bool(arguments.get("refresh"))
            real = functions["pkg.latest_version"](*names, **arguments)
            if set(names).isdisjoint(self._early.unreported):
                return real
            answers = {names[0]: real} if len(names) == 1 else real
        offers = {name: version or hidden.get(name, "") for name, version in answers.items()}
        seen = self._visible().installed
        answers = {name: "" if v in seen.get(name, ()) else v for name, v in offers.items()}
        return answers[names[0]] if len(names) == 1 else answers

    def _change(self, key: str, name: str | None = None, **arguments: Any) -> dict[str, Any]:
        tag, names, before = self._chunk.tag, names_in(name, arguments), self._visible()
        succeeded = self._early.succeeded.get(tag)
        taken = self._early.reveal(tag, names if key == "pkg.install" else ())
        self._run.manager.mark_wanted(tag, taken)

        def changes() -> dict[str, Any]:
            return self._visible().changes_since(before, purge=key == "pkg.purge")

        if succeeded and self._holds_still(names, before):
            self._run.collected.add(tag)
            return changes()
        # What failed ahead of its turn, or fails now, stock Salt tries in its own way.
        if succeeded is not False and self._lead(name, arguments):
            return changes()
        try:
            returned = self._stock.functions[key](name, **self._less_refresh(arguments))
        except CommandExecutionError as error:
            if isinstance(error.info, dict) and "changes" in error.info:
                error.info["changes"] = changes()
            raise
        return {**returned, **changes()} if arguments.get("reinstall") else changes()

    def _holds_still(self, names: list[str], before: Packages) -> bool:
        now, normal = self._visible(), self._stock.functions["pkg.normalize_name"]
        if self._chunk.low["fun"] in ("removed", "purged"):
            return not any(normal(name) in now.installed for name in names)
        return before.differing(now).issuperset(map(normal, names))

    def _lead(self, name: str | None, arguments: dict[str, Any]) -> bool:
        if not self._run.manager.start(self._stock.module):
            return False
        with suppress(MustWait):
            work = translate(self._chunk, self._stock, name, arguments)
            if work.refresh:
                age = arguments.get("cache_valid_time", 0)
                self._stock.functions["pkg.refresh_db"](cache_valid_time=age)
                self._refreshed = True
            work = work._replace(refresh=self._refreshed)
            return self._run.lead(self._chunk, work, self._stock, self._finished)
        return False

    def _less_refresh(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {**arguments, "refresh": False} if self._refreshed else arguments
