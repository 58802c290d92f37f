"""Says what to write in place of a key that was copied from a vendor's .repo file."""

from __future__ import annotations

from pydantic import BaseModel

from pkgbatch.plan.states.repository import AptSource, RepositoryDefinition, RpmSource

_FAMILIES: dict[str, type[BaseModel]] = {"apt": AptSource, "rpm": RpmSource}
_IN_MAIN = "set it for all repositories, in the [main] section of dnf.conf or yum.conf"
_ADVICE = {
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


def advice(part: str | int, key: str) -> str:
    """`part` is the mapping that does not know the key. Returns a clause, or nothing."""
    if part == "repository" and key == "gpgkey":
        return "; write key"
    families = [name for name, model in _FAMILIES.items() if key in model.model_fields]
    if part == "repository" and families:
        return f"; it goes under {' or '.join(families)}"
    if part in ("apt", "rpm") and key in RepositoryDefinition.model_fields:
        return f"; it goes beside {part}, and not under it"
    return f"; {_ADVICE[key]}" if part in ("rpm", "repository") and key in _ADVICE else ""
