"""This module turns each item that is a URL into a local file, unless its build is installed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pkgbatch.engine.hooks import Policy
from pkgbatch.engine.host.fetching import expand, fetch
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.values import Request
from pkgbatch.filesystem import files
from pkgbatch.plan.states.items import Package
from pkgbatch.plan.urls import Url
from pkgbatch.providers import ProviderError, Want

_IDENTITIES = Path("/var/cache/pkgbatch/downloads")
"""This has the package, version and build of each checksum, so a converged run fetches nothing."""


def with_downloads(request: Request, host: Host, policy: Policy) -> Request:
    """Returns the request with files for its URLs, and with the host's variables filled in."""
    from_repo = request.state.from_repo
    if not (any(want.kind == "url" for want in request.wants) or "$" in (from_repo or "")):
        return request
    from_repo = from_repo and expand(from_repo, host)
    items = []
    for item in request.items:
        want = item.want._replace(from_repo=from_repo)
        if item.written and want.kind == "url":  # The want has only what may be shown of its URL.
            want = _local(want, item.written, host, partial(policy.saved_download, request, item))
        items.append(item.wanting(want))
    return request.with_items(items)


def _local(want: Want, written: Package, host: Host, saved: Callable[[], str]) -> Want:
    assert written.url
    provider = host.require("sources", "URLs")
    checksum = written.sha256
    record = _IDENTITIES / checksum.lower() if checksum else None
    with suppress(OSError, ValueError):
        key, version, build = (record.read_text() if record else "").split(" ", 2)
        entry = host.database.entry(key)
        has_version = entry.condition == "installed" and version in entry.versions
        if has_version and provider.has_build(key, build):
            return want._replace(kind="name", target=key, constraint=(("=", version),))

    local = want._replace(kind="file", target=saved() or _download(written.url, checksum, host))
    standing = host.inspect_want(local)
    if standing.verdict == "refused":
        message = standing.reason.replace(local.target, want.target)
        raise ProviderError(message).because(standing.code or "error")
    key = standing.packages[0]
    build = provider.identify(local.target)
    if record and not host.context.dry_run:
        with suppress(OSError):  # The next run will download it again.
            files.make_folder(str(_IDENTITIES), files.PUBLIC_FOLDER)
            files.write(str(record), f"{key} {standing.version} {build}".encode(), files.PUBLIC)
    if standing.verdict != "met" or provider.has_build(key, build):
        return local
    if host.database.entry(key).held and want.hold is None:
        message = f"{key} is held, and {want.target} is another build of it; set hold to replace it"
        raise ProviderError(message).because("held")
    return local._replace(reinstall=True)


def _download(url: Url, checksum: str | None, host: Host) -> str:
    whole = Url(expand(url.reveal(), host))
    path = fetch(whole, host.require("sources"), verified=bool(checksum))
    if checksum and (actual := files.checksum_of(path).partition(":")[2]) != checksum.lower():
        raise ProviderError(
            f"{url} has the sha256 {actual}, not {checksum}; "
            "change the plan only if the vendor confirms a new file"
        ).because("untrusted")
    return path
