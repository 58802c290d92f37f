"""Stands in for Salt's `pkg` state module. Only a file of this very name can.

Every stock function is carried over. With the minion setting `pkgbatch`, four of them batch.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any

import salt.states.pkg
import salt.utils.pkg
from salt.utils.functools import namespaced_function

from pkgbatch import PkgbatchError, StartError
from pkgbatch.integrations.salt import settings

if TYPE_CHECKING:  # Salt's loader injects them
    __opts__: dict[str, Any]
    __grains__: dict[str, Any]
    __salt__: dict[str, Any]
    __context__: dict[str, Any]

_StateFunction = Callable[..., dict[str, Any]]

_log = logging.getLogger(__name__)
_stock = {
    name: namespaced_function(function, globals())
    for name, function in vars(salt.states.pkg).items()
    if isinstance(function, FunctionType) and function.__module__ == salt.states.pkg.__name__
}
globals().update(_stock)


def __virtual__() -> Any:
    if not settings.is_enabled(__opts__):
        return _stock["__virtual__"]()
    # Absent, not empty: if it exists, a leftover `state_aggregate` makes 3008 merge requisites.
    globals().pop("mod_aggregate", None)
    globals().update(
        {name: _batching(name) for name in ("installed", "latest", "removed", "purged")}
    )
    if __grains__.get("os_family") in ("Debian", "RedHat"):
        globals()["mod_init"] = _mod_init
    return True


def _mod_init(low: dict[str, Any]) -> bool:
    """As stock, less its search for a hook that only Gentoo has, which loads every module."""
    if low["fun"] not in ("installed", "latest"):
        return False
    salt.utils.pkg.write_rtag(__opts__)
    return True


def _batching(function: str) -> _StateFunction:
    stock: _StateFunction = _stock[function]

    @functools.wraps(stock)
    def state(name: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        low = globals().get("__low__") or {}
        # Other states, and `mod_watch`, call these functions with arguments of their own.
        if (low.get("state"), low.get("fun"), low.get("name")) != ("pkg", function, name):
            return stock(name, *args, **kwargs)
        return _batch_or_else(name, lambda: stock(name, *args, **kwargs))

    return state


def _batch_or_else(name: str, stock: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    from pkgbatch.integrations.salt import batching
    from pkgbatch.integrations.salt.translation import NotUnderstood

    try:
        chosen = settings.read(__opts__, __grains__)
    except ValueError as error:
        return {"name": name, "result": False, "changes": {}, "comment": str(error)}
    if chosen.provider is None:
        return stock()
    call = batching.Call(
        low=globals()["__low__"],
        lowstate=globals()["__lowstate__"],
        running=globals()["__running__"],
        opts=__opts__,
        context=__context__,
        instance_id=globals()["__instance_id__"],
        cache_file=lambda source, environment: __salt__["cp.cache_file"](source, environment),
    )
    try:
        return batching.run(call, chosen)
    except StartError as error:
        returned = stock()
        returned.setdefault("warnings", []).append(f"pkgbatch is not batching: {error}")
        return returned
    except (NotUnderstood, PkgbatchError) as why:
        _log.info("pkgbatch leaves %s to stock Salt: %s", name, why)
        return stock()
