"""`Ownership` remembers what a repository state has done to this host, beyond its files."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pkgbatch.features.repositories.disk import write

_FOLDER = Path("/var/lib/pkgbatch/repositories")


class Ownership(NamedTuple):
    files: Sequence[str] = ()
    """The state wrote these, so it takes them back when a package has rewritten them."""
    own_keys: Sequence[str] = ()
    """These are the keys of its key file that rpm did not trust before."""

    @classmethod
    def read(cls, name: str) -> Ownership | None:
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((_FOLDER / f"{name}.json").read_text()))
        return None

    def save(self, name: str) -> None:
        # Without it, a rewritten file is only refused, as any other stranger's file is.
        with suppress(OSError):
            text = json.dumps(self._asdict()) + "\n" if self.files else None
            write({_FOLDER / f"{name}.json": text})


def keys_of_all_states() -> set[str]:
    ownerships = filter(None, (Ownership.read(path.stem) for path in _FOLDER.glob("*.json")))
    return {key for ownership in ownerships for key in ownership.own_keys}
