"""Says what to write in place of a key or a value that was copied from another tool's file."""

from __future__ import annotations

from pydantic import BaseModel

from pkgbatch.plan.states.repository import AptSource, RepositoryDefinition, RpmSource

_FAMILIES: dict[str, type[BaseModel]] = {"apt": AptSource, "rpm": RpmSource}
_IN_MAIN = "set it for all repositories, in the [main] section of dnf.conf or yum.conf"
_IN_A_REPOSITORY = {
    "gpgkey": "write key, beside rpm and not under it",
    "excludepkgs": "write exclude",
    "pkg_gpgcheck": "write gpgcheck",
    "type": "leave it out, since every repository is rpm-md",
    "enabled_metadata": "leave it out, since only PackageKit acts on it",
    "failovermethod": "leave it out, since the addresses are tried in order",
    **dict.fromkeys(("autorefresh", "keeppackages"), "leave it out, since only zypper reads it"),
    **dict.fromkeys(("proxy", "proxy_username", "proxy_password", "timeout", "retries"), _IN_MAIN),
    **dict.fromkeys(("ip_resolve", "minrate", "throttle", "bandwidth", "deltarpm"), _IN_MAIN),
}


_IN_A_STATE = {
    "purge": "write `ensure: purged`",
    **dict.fromkeys(("remove", "absent"), "write `ensure: removed`"),
    "latest": "write `ensure: latest`",
    "state": "write ensure, which is installed, latest, removed or purged",
    **dict.fromkeys(("name", "names", "pkg", "pkgs"), "write packages, and name the state with id"),
    "version": 'write it in the item, as in `packages: ["jq=1.6-2"]`',
    **dict.fromkeys(("install_recommends", "install_weak_deps"), "write recommends"),
    "no_recommends": "write `recommends: false`",
    **dict.fromkeys(("update_cache", "cache_valid_time"), "leave it out, or write `refresh: true`"),
    **dict.fromkeys(("default_release", "enablerepo", "fromrepo"), "write from_repo"),
    **dict.fromkeys(("cmd", "command", "shell"), "write run"),
    "notify": "write onchanges_in",
    **dict.fromkeys(("after", "depends_on", "needs"), "write require"),
    **dict.fromkeys(("if", "condition"), "write when, or onlyif for a command"),
    **dict.fromkeys(("vars", "defaults", "include", "order"), "it goes at the top of the file"),
}
_ENSURES = {"present": "installed", "absent": "removed", "held": "installed, with hold: true"}


def for_state_key(key: str, value: object) -> str:
    """Returns a clause, or nothing."""
    if key == "state" and value in (*_ENSURES, "installed", "latest", "removed", "purged"):
        return f"; write `ensure: {_ENSURES.get(str(value), value)}`"
    return f"; {_IN_A_STATE[key]}" if key in _IN_A_STATE else ""


def for_value(key: str | int, value: object) -> str:
    """Returns a clause for a value that is none of the key's few choices, or nothing."""
    if key == "upgrade" and value in ("dist", "full"):
        return "; for a dist-upgrade, write `upgrade: all` and `allow_remove: true`"
    if key != "ensure" or not isinstance(value, str):
        return ""
    if value[:1].isdigit():
        return '; a version goes in the item, as in "jq=1.6-2"'
    return f"; for {value}, write {_ENSURES[value]}" if value in _ENSURES else ""


def for_nested_key(part: str | int, key: str) -> str:
    """`part` is the mapping that does not know the key. Returns a clause, or nothing."""
    if part == "repository" and key == "gpgkey":
        return "; write key"
    families = [name for name, model in _FAMILIES.items() if key in model.model_fields]
    if part == "repository" and families:
        return f"; it goes under {' or '.join(families)}"
    if part in ("apt", "rpm") and key in RepositoryDefinition.model_fields:
        return f"; it goes beside {part}, and not under it"
    is_of_dnf = part in ("rpm", "repository") and key in _IN_A_REPOSITORY
    return f"; {_IN_A_REPOSITORY[key]}" if is_of_dnf else ""
