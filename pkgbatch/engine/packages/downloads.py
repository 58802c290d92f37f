"""Items that are URLs. Each becomes a local file, unless its package is known to be installed."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pkgbatch.engine.checksums import checksum_of
from pkgbatch.engine.host.host import Host
from pkgbatch.engine.records.failure import Failure
from pkgbatch.engine.records.request import Request
from pkgbatch.providers import ProviderError, Want
from pkgbatch.workers.runtime.system import replace_file

_IDENTITIES = Path("/var/cache/pkgbatch/downloads")
"""For each checksum, the package and version, so that a converged run downloads nothing."""


def with_downloads(request: Request, host: Host) -> Request:
    expected = {item.url: item.sha256 for item in request.state.packages if item.url}
    if not expected or request.refusal:
        return request
    try:
        wants = [
            _local(want, expected[want.target], host) if want.kind == "url" else want
            for want in request.wants
        ]
    except ProviderError as error:
        return replace(request, wants=(), refusal=Failure.of_error(error))
    return replace(request, wants=tuple(wants))


def _local(want: Want, checksum: str | None, host: Host) -> Want:
    record = _IDENTITIES / checksum.lower() if checksum else None
    with suppress(OSError, ValueError):
        key, version = (record.read_text() if record else "").split()
        entry = host.database.entry(key)
        if entry.condition == "installed" and version in entry.versions:
            return want._replace(kind="name", target=key, constraint=(("=", version),))

    path = host.sources.download(want.target)
    if checksum and (actual := checksum_of(path).partition(":")[2]) != checksum.lower():
        raise ProviderError(
            f"{want.target} has the sha256 {actual}, not {checksum}; "
            "change the plan only if the vendor confirms a new file"
        ).because("untrusted")
    local = want._replace(kind="file", target=str(path))
    standing = host.inspect_want(local)
    if standing.verdict == "refused":
        message = standing.reason.replace(local.target, want.target)
        raise ProviderError(message).because(standing.code or "error")
    if record and not host.context.dry_run:
        with suppress(OSError):  # the next run downloads it again
            record.parent.mkdir(parents=True, exist_ok=True)
            replace_file(str(record), f"{standing.packages[0]} {standing.version}\n".encode())
    return local
