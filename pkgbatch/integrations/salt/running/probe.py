"""A probe asks stock Salt what a later state would do, and lets it do nothing."""

from __future__ import annotations

import os
from collections.abc import Callable
from copy import deepcopy
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NoReturn

import salt.state
import salt.utils.args

from pkgbatch.integrations.salt.minion_settings import MinionSettings
from pkgbatch.integrations.salt.ordering import conditions, pkg_options
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.ordering.minion_policy import MinionPolicy
from pkgbatch.integrations.salt.ordering.work import MustWait, PackageWork
from pkgbatch.integrations.salt.running.stock import Stock
from pkgbatch.integrations.salt.running.translation import CHANGING, translate

_READING = (
    *("pkg.list_pkgs", "pkg.version", "pkg.normalize_name", "pkg_resource."),
    *("lowpkg.bin_pkg_info", "cp.cache_file"),
)


def is_skipped(compiler: Any, chunk: Chunk) -> bool:
    """Says whether grains or the minion's settings will keep Salt from calling it."""
    low, function = chunk.low, chunk.function
    disabled = compiler.opts["grains"].get("state_runs_disabled") or ()
    if any(fnmatchcase(function, pattern) for pattern in disabled):
        return True
    if compiler._match_global_state_conditions(function, chunk.kind, low["name"]):
        return True
    has_grain_gates = any(gate in low for gate in pkg_options.GATES) and not conditions.open_gate(
        chunk
    )
    # Salt changes a gate's dictionary as it judges it, so it gets a copy.
    return has_grain_gates and bool(compiler._run_check(deepcopy(low))["result"])


def policy_of(compiler: Any, settings: MinionSettings, family: str) -> MinionPolicy:
    def read(source: str, saltenv: str) -> str:
        path = compiler.functions["cp.cache_file"](source, saltenv)
        return os.fsdecode(Path(path).read_bytes()) if path else ""

    return MinionPolicy(
        settings, family, compiler.functions["config.option"]("state_aggregate"), read
    )


class _Called(BaseException):  # Stock Salt's code would catch an `Exception`.
    def __init__(self, name: str | None, arguments: dict[str, Any]) -> None:
        self.name, self.arguments = name, arguments


class StateProbe:
    def __init__(self, compiler: Any, stock: Stock, idle: set[Chunk]) -> None:
        """`idle` collects the states with nothing to do. Each is asked once: that can be slow."""
        self._compiler, self._stock, self._idle = compiler, stock, idle

    def is_skipped(self, chunk: Chunk) -> bool:
        return is_skipped(self._compiler, chunk)

    def work_of(self, chunk: Chunk, *, refreshed: bool) -> PackageWork | None:
        if chunk in self._idle:
            return None
        function = self._stock.function(
            chunk.low["fun"],
            lambda key: self._stand_in(key, refreshed=refreshed),
            __env__=self._saltenv(chunk),
        )
        try:
            call = salt.utils.args.format_call(
                function, deepcopy(chunk.low), expected_extra_kws=salt.state.STATE_INTERNAL_KEYWORDS
            )
            returned = function(*call["args"], **call["kwargs"])
        except _Called as called:
            return translate(chunk, self._stock, called.name, called.arguments)
        except MustWait:
            raise
        except Exception as error:  # Its text may hold a whole URL.
            raise MustWait(f"raises {type(error).__name__}") from None
        if returned["result"]:
            self._idle.add(chunk)
        elif chunk.low.get("sources"):
            raise MustWait("has a source that cannot be read")
        return None

    def _stand_in(self, key: str, *, refreshed: bool) -> Callable[..., Any] | None:
        def called(name: str | None = None, **arguments: Any) -> NoReturn:
            raise _Called(name, arguments)

        def latest_version(*names: str, refresh: bool, **arguments: Any) -> Any:
            if refresh and not refreshed:
                raise MustWait("refreshes the metadata")
            return self._stock.functions[key](*names, refresh=False, **arguments)

        if key in CHANGING:
            return called
        if key == "pkg.latest_version":
            return latest_version
        if not key.startswith(_READING):
            raise MustWait(f"calls {key}")
        return None

    def _saltenv(self, chunk: Chunk) -> str:
        locked = self._compiler.opts.get("lock_saltenv")
        return str(chunk.low.get("__env__", "base")) if locked else chunk.saltenv
