"""This execution module shows how pkgbatch would batch a state tree."""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

import salt.state
import salt.utils.state
from salt.exceptions import CommandExecutionError

from pkgbatch.integrations.salt import minion_settings

if TYPE_CHECKING:  # Salt's loader injects these names.
    __opts__: dict[str, Any]
    __salt__: dict[str, Any]

__virtualname__ = "pkgbatch"
_OF_SALT = ("saltenv", "pillar", "pillarenv", "pillar_enc", "localconfig", "queue", "test")


def __virtual__() -> str:
    return __virtualname__


def explain(
    mods: str | None = None, order: str | None = None, harmless: object = None, **kwargs: Any
) -> dict[str, Any]:
    """
    Show the transactions that the highstate, or some SLS files, would need on a bare host, the
    evidence that splits them, and what to add to the ``harmless`` setting. It changes nothing and
    downloads no package, so it gives the best case for archives that are not on the host.

    order
        Try ``auto``, ``declared`` or ``graph`` in place of the minion's setting.

    harmless
        Try this list in place of the minion's setting.

    Other arguments, such as ``saltenv`` and ``pillar``, are those of ``state.show_low_sls``.

    CLI Example:

    .. code-block:: bash

        salt-call pkgbatch.explain
        salt-call pkgbatch.explain web,db order=graph
    """
    from pkgbatch.integrations.salt.running.stock import PkgModule

    if unknown := sorted(k for k in kwargs if k not in _OF_SALT and not k.startswith("__")):
        raise CommandExecutionError(f"pkgbatch.explain has no argument {unknown[0]!r}")
    tried = {"order": order, "harmless": harmless}
    try:
        chosen = minion_settings.read(__opts__, **{k: v for k, v in tried.items() if v is not None})
    except ValueError as error:
        raise CommandExecutionError(str(error)) from None
    if not PkgModule.of(__salt__).family:
        raise CommandExecutionError("pkgbatch batches only Salt's own aptpkg and yumpkg modules")
    if mods:
        lows = __salt__["state.show_low_sls"](mods, **kwargs)
    else:
        lows = __salt__["state.show_lowstate"](**kwargs)
    if not isinstance(lows, list) or not all(isinstance(low, dict) for low in lows):
        raise CommandExecutionError("the states do not compile", info={"errors": lows})
    # Its options are those of a run: the master has a say in `failhard`.
    with salt.state.HighState(salt.utils.state.get_sls_opts(__opts__, **kwargs)) as run:
        return {
            "enabled": minion_settings.is_enabled(__opts__),
            **_explain(lows, run.state, chosen),
        }


def _explain(
    lows: list[Any], compiler: Any, chosen: minion_settings.MinionSettings
) -> dict[str, Any]:
    from pkgbatch.integrations.salt import explanation
    from pkgbatch.integrations.salt.running.probe import is_skipped, policy_of
    from pkgbatch.integrations.salt.running.salt_session import SaltSession
    from pkgbatch.integrations.salt.running.stock import PkgModule
    from pkgbatch.integrations.salt.running.translation import to_download

    module = PkgModule.of(__salt__)
    policy = policy_of(compiler, chosen, str(module.family))
    with closing(SaltSession(chosen, dry_run=True)) as session:
        session.start(module)
        minion = explanation.Minion(
            policy,
            bool(compiler.opts.get("failhard")),
            partial(is_skipped, compiler),
            lambda chunks: session.footprints(
                to_download(chunk, policy.family) for chunk in chunks if "sources" not in chunk.low
            ),
        )
        return explanation.explain(lows, minion)
