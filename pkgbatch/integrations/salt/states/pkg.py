"""This file stands in for Salt's `pkg` state module, and so must have its name.

Its functions are the stock ones. With the minion setting `pkgbatch`, `installed`, `latest`,
`removed` and `purged` run through a `StateCall`, which lets later states share a transaction.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import salt.states.pkg
import salt.utils.pkg

from pkgbatch.integrations.salt import minion_settings, shadowing
from pkgbatch.integrations.salt.ordering import pkg_options

if TYPE_CHECKING:  # Salt's loader injects these names.
    __opts__: dict[str, Any]
    __grains__: dict[str, Any]
    __context__: dict[str, Any]

_StateFunction = Callable[..., dict[str, Any]]

_stock = shadowing.functions_of(salt.states.pkg, globals())
globals().update({name: function for name, function in _stock.items() if name != "__virtual__"})
__doc__ = salt.states.pkg.__doc__


def __virtual__() -> Any:
    if minion_settings.is_enabled(__opts__):
        # Salt 3008 would merge the requisites of aggregated states if `mod_aggregate` existed.
        globals().pop("mod_aggregate", None)
        globals().update({name: _batching(name) for name in (*pkg_options.FUNCTIONS, "mod_watch")})
        if __grains__.get("os_family") in ("Debian", "RedHat"):
            globals()["mod_init"] = _mod_init
    return _stock["__virtual__"]()


def _mod_init(low: dict[str, Any]) -> bool:
    """Asks for one refresh in a run. The stock one also loads every module, for Gentoo's sake."""
    if low["fun"] not in ("installed", "latest"):
        return False
    salt.utils.pkg.write_rtag(__opts__)
    return True


def _batching(function: str) -> _StateFunction:
    stock: _StateFunction = _stock[function]

    @functools.wraps(stock)
    def state(name: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        low = globals().get("__low__") or {}
        # Other states call these functions with arguments of their own.
        if (low.get("state"), low.get("fun"), low.get("name")) != ("pkg", function, name):
            return stock(name, *args, **kwargs)
        try:
            minion_settings.read(__opts__)
        except ValueError as error:
            return {"name": name, "result": False, "changes": {}, "comment": str(error)}
        return _runner_for(function, low)(name, *args, **kwargs)

    return state


def _runner_for(function: str, low: dict[str, Any]) -> _StateFunction:
    from pkgbatch.integrations.salt.ordering.lowstate import tag_of
    from pkgbatch.integrations.salt.running import compiler
    from pkgbatch.integrations.salt.running.state_call import StateCall
    from pkgbatch.integrations.salt.running.stock import Stock

    run = compiler.runs.get(globals()["__instance_id__"])
    if run is None:
        cause = compiler.why_untested() or "this run was not started by its `state` module"
        return _with_warning(_stock[function], f"pkgbatch is not batching: {cause}")
    stock = Stock(globals())
    # Under `mod_watch`, Salt puts the name of the state's own function in `sfun`.
    chunk = run.lowstate.chunks.get(tag_of({**low, "fun": low.get("sfun", function)}))
    if not (chunk and stock.module.family) or pkg_options.why_stock(chunk, stock.module.family):
        return stock.namespace["_stock"][function]  # type: ignore[no-any-return]
    return functools.partial(StateCall(run, chunk, stock, globals()["__running__"]).take, function)


def _with_warning(function: _StateFunction, warning: str) -> _StateFunction:
    def warning_once(*args: Any, **kwargs: Any) -> dict[str, Any]:
        returned = function(*args, **kwargs)
        if __context__.get("pkgbatch.warned") != globals()["__instance_id__"]:
            __context__["pkgbatch.warned"] = globals()["__instance_id__"]
            returned.setdefault("warnings", []).append(warning)
        return returned

    return warning_once
