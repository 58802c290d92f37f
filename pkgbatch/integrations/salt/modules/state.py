"""This file stands in for Salt's `state` execution module, and so must have its name.

Its functions are the stock ones. With the minion setting `pkgbatch`, they find our compiler.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import salt.modules.state

from pkgbatch.integrations.salt import minion_settings, shadowing

if TYPE_CHECKING:  # Salt's loader injects this name.
    __opts__: dict[str, Any]

_stock = shadowing.functions_of(salt.modules.state, globals())
globals().update({name: function for name, function in _stock.items() if name != "__virtual__"})
__doc__ = salt.modules.state.__doc__


def __virtual__() -> Any:
    if minion_settings.is_enabled(__opts__):
        from pkgbatch.integrations.salt.running import compiler

        globals()["salt"] = compiler.salt_package()
    return _stock["__virtual__"]()
