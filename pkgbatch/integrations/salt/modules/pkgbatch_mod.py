"""Shows how pkgbatch would batch a state tree."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from salt.exceptions import CommandExecutionError

from pkgbatch.integrations.salt import settings

if TYPE_CHECKING:  # Salt's loader injects them
    __opts__: dict[str, Any]
    __grains__: dict[str, Any]
    __salt__: dict[str, Any]

__virtualname__ = "pkgbatch"


def __virtual__() -> str:
    return __virtualname__


def explain(mods: str | None = None, order: str | None = None, **kwargs: Any) -> dict[str, Any]:
    """
    Show the transactions that the highstate, or some SLS files, would need on a bare host, and
    the state that splits each batch from the one before. Changes nothing.

    order
        Try ``auto``, ``declared`` or ``graph`` in place of the minion's setting.

    Other arguments, such as ``saltenv`` and ``pillar``, are those of ``state.show_low_sls``.

    CLI Example:

    .. code-block:: bash

        salt-call pkgbatch.explain
        salt-call pkgbatch.explain web,db order=graph
    """
    from pkgbatch.integrations.salt import explanation

    try:
        chosen = settings.read({"pkgbatch": {"order": order}} if order else __opts__, __grains__)
    except ValueError as error:
        raise CommandExecutionError(str(error)) from None
    if mods:
        lows = __salt__["state.show_low_sls"](mods, **kwargs)
    else:
        lows = __salt__["state.show_lowstate"](**kwargs)
    if not isinstance(lows, list) or not all(isinstance(low, dict) for low in lows):
        raise CommandExecutionError("the states do not compile", info={"errors": lows})
    explained = explanation.explain(lows, chosen.order, failhard=bool(__opts__.get("failhard")))
    return {"enabled": settings.is_enabled(__opts__), **explained}
