"""Items that are URLs. Each becomes a local file, unless its build is known to be installed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pkgbatch.engine.host.fetching import fetch
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values.failure import Failure
from pkgbatch.engine.values.request import Request
from pkgbatch.filesystem import files
from pkgbatch.filesystem.files import checksum_of
from pkgbatch.plan.states.items import Package
from pkgbatch.plan.urls import Url
from pkgbatch.providers import ProviderError, Want

_IDENTITIES = Path("/var/cache/pkgbatch/downloads")
"""This has the package, version and build of each checksum, so a converged run fetches nothing."""


def with_downloads(request: Request, host: Host) -> Request:
    """Also replaces the variables in URLs and in `from_repo`, which only the host can."""
    items = [item for item in request.state.packages if item.url]
    if request.refusal or not (items or "$" in (request.state.from_repo or "")):
        return request
    remaining = iter(items)  # a want has only what may be shown of its URL
    try:
        from_repo = host.sources.expanded(request.state.from_repo)
        wants = [want._replace(from_repo=from_repo) for want in request.wants]
        wants = [_local(w, next(remaining), host) if w.kind == "url" else w for w in wants]
    except ProviderError as error:
        return replace(request, wants=(), refusal=Failure.of_error(error))
    return replace(request, wants=tuple(wants))


def _local(want: Want, item: Package, host: Host) -> Want:
    assert item.url
    provider, checksum = host.sources.able(), item.sha256
    record = _IDENTITIES / checksum.lower() if checksum else None
    with suppress(OSError, ValueError):
        key, version, build = (record.read_text() if record else "").split(" ", 2)
        if _has_version(host, key, version) and provider.has_build(key, build):
            return want._replace(kind="name", target=key, constraint=(("=", version),))

    local = want._replace(kind="file", target=_download(item.url, checksum, host))
    standing = host.inspect_want(local)
    if standing.verdict == "refused":
        message = standing.reason.replace(local.target, want.target)
        raise ProviderError(message).because(standing.code or "error")
    key, build = standing.packages[0], provider.identify(local.target)
    if record and not host.context.dry_run:
        with suppress(OSError):  # the next run downloads it again
            files.make_folder(str(_IDENTITIES), files.PUBLIC_FOLDER)
            files.write(str(record), f"{key} {standing.version} {build}".encode(), files.PUBLIC)
    if standing.verdict != "met" or provider.has_build(key, build):
        return local
    if host.database.entry(key).held and want.hold is None:
        message = f"{key} is held, and {want.target} is another build of it; set hold to replace it"
        raise ProviderError(message).because("held")
    return local._replace(reinstall=True)


def _has_version(host: Host, key: str, version: str) -> bool:
    entry = host.database.entry(key)
    return entry.condition == "installed" and version in entry.versions


def _download(url: Url, checksum: str | None, host: Host) -> str:
    whole = Url(host.sources.expanded(url.reveal()))
    path = fetch(whole, host.sources.able(), verified=bool(checksum))
    if checksum and (actual := checksum_of(path).partition(":")[2]) != checksum.lower():
        raise ProviderError(
            f"{url} has the sha256 {actual}, not {checksum}; "
            "change the plan only if the vendor confirms a new file"
        ).because("untrusted")
    return path
