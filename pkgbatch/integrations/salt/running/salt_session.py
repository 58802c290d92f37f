"""This module keeps a Salt run's `Session`, which starts when a state first has work to do."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pkgbatch
from pkgbatch.integrations.salt.minion_settings import MinionSettings
from pkgbatch.integrations.salt.running.stock import PkgModule

if TYPE_CHECKING:
    from pkgbatch import PackageResult, PackageState, Session
    from pkgbatch.footprints import Admit, Footprint

States = Iterable[Mapping[str, Any]]

_log = logging.getLogger(__name__)


class SaltSession:
    def __init__(self, settings: MinionSettings, *, dry_run: bool = False) -> None:
        self._settings, self._dry_run = settings, dry_run
        self._environment: Mapping[str, str] = {}
        self._session: Session | None = None
        self._obstacle = ""
        self._told: set[str] = set()
        self._links: set[Path] = set()

    def start(self, module: PkgModule) -> bool:
        """Returns whether it runs. If it does not, `news` says why."""
        # A worker is started ahead of its transaction, and a state may have set a variable since.
        if self._session and module.environment != self._environment:
            self._session.close()
            self._session = None
        if self._session is None and not self._obstacle:
            try:
                self._environment = module.environment
                self._session = self._new_session(module)
            except pkgbatch.StartError as error:
                self._obstacle = f"pkgbatch is not batching: {error}"
        return self._session is not None

    @property
    def has_started(self) -> bool:
        return bool(self._session or self._obstacle)

    def prefetch(self, module: PkgModule, states: States) -> None:
        if self.start(module):
            assert self._session
            self._session.prefetch(_valid(states))
        self._obstacle = ""  # A state may yet remove it, as by installing the bindings.

    def _new_session(self, module: PkgModule) -> Session:
        from pkgbatch import providers

        on_apt = module.family == "apt"
        provider = providers.create(  # It starts while pydantic loads.
            self._settings.provider or module.command,
            self._environment,
            best=module.command.startswith("dnf"),
            systemd_scope=module.wants_a_scope,
        )
        if provider.family != module.family:
            provider.close()
            raise pkgbatch.StartError(
                f"the provider {provider.name} is not Salt's {module.command}"
            )
        try:
            from pkgbatch import Session
        except Exception as error:  # An old pydantic fails in many ways.
            provider.close()
            raise pkgbatch.StartError(f"it needs pydantic 2 in Salt's Python ({error})") from None
        # Salt refreshes when it sees fit. Unlike apt-get, dnf also fetches what it lacks.
        refresh: Any = "never" if on_apt else "auto"
        # Stock Salt, like apt-get, installs though a source has no lists.
        ignored = ["*"] if on_apt else []
        timeout = self._settings.lock_timeout
        session = Session(provider, self._dry_run, refresh, timeout, ignore_repositories=ignored)
        return session.__enter__()

    def install(
        self, states: States, later: States, admit: Admit, download_limit: int | None
    ) -> dict[str, PackageResult]:
        """Runs the leading states, and stops before one that the session does not accept."""
        assert self._session
        accepted = []
        with suppress(ValueError, OSError):
            for state in states:
                packages = list(map(self._without_its_url, state["packages"]))
                accepted.append(pkgbatch.PackageState(**{**state, "packages": packages}))
        return self._session.install_in_order(
            accepted, _valid(later), admit=admit, download_limit=download_limit
        )

    def footprints(self, states: States) -> dict[str, Footprint]:
        return self._session.footprints(_valid(states)) if self._session else {}

    def _without_its_url(self, item: Mapping[str, Any]) -> Mapping[str, Any]:
        """Salt names a download by its URL, with any token, and dpkg would log that name."""
        cache, folder, _ = item.get("file", "").partition("/extrn_files/")
        if not folder:
            return item
        link = Path(cache + folder, f"pkgbatch-{os.stat(item['file']).st_ino}.deb")
        with suppress(FileExistsError):
            os.link(item["file"], link)
        self._links.add(link)
        return {"file": str(link)}

    def mark_wanted(self, tag: str, names: Sequence[str]) -> None:
        if self._session and names:
            self._session.check([{"id": f"marks of {tag}", "packages": names}])

    def news(self) -> list[str]:
        """Returns what no state has carried yet. Stock Salt would not carry the mere warnings."""
        report = self._session and self._session.report()
        for message in self._untold(report.warnings if report else ()):
            _log.warning("pkgbatch: %s", message)
        return self._untold(report.errors if report else [self._obstacle])

    def _untold(self, messages: Iterable[str]) -> list[str]:
        untold = [message for message in messages if message and message not in self._told]
        self._told.update(untold)
        return untold

    def close(self) -> None:
        if self._session:
            self._session.close()
        for link in self._links:
            link.unlink(missing_ok=True)


def is_final(result: PackageResult) -> bool:
    """The state failed while its scripts ran, and trying again would run them twice."""
    return not result.ok and result.transaction is not None and result.reason != "interrupted"


def _valid(states: States) -> Iterator[PackageState]:
    for state in states:
        with suppress(ValueError):
            yield pkgbatch.PackageState.model_validate(state)
