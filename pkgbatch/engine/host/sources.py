"""The host's repository files, and what the manager fetches by URL."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from pkgbatch.providers import Provider, ProviderError
from pkgbatch.providers.interface import CanAddSources
from pkgbatch.workers.protocol import Layout


class Sources:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self.imagined: Layout | None = None
        """In a dry run, the files as the repository states so far would have left them."""

    def layout(self) -> Layout:
        return self._able().layout()

    def copy(self) -> Layout:
        """Of the sources and the pins, for a trial."""
        root, layout = Path(self._able().new_folder()), self.imagined or self.layout()
        for name, original in zip(("sources", "pins", "keys"), layout):
            (root / name).mkdir()
            (root / name).chmod(0o755)
            for path in Path(original).glob("*") if original and name != "keys" else ():
                with suppress(PermissionError, IsADirectoryError, FileNotFoundError):
                    shutil.copy(path, root / name)  # the manager would pass over those too
        return Layout(*(str(root / name) for name in ("sources", "pins", "keys")))

    def prove(self, name: str, trial: Layout, key: str) -> list[str]:
        return self._able().prove(name, trial, key)

    def download(self, url: str) -> Path:
        return Path(self._able().download(url))

    def _able(self) -> CanAddSources:
        if not isinstance(self._provider, CanAddSources):
            message = f"the provider {self._provider.name} has no repository states and no URLs"
            raise ProviderError(message).because("unsupported")
        return self._provider
