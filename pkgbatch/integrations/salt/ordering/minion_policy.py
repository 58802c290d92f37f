"""A policy says what a minion's settings allow, and what is known of a state before it runs."""

from __future__ import annotations

from pkgbatch.footprints import ManagerConfiguration
from pkgbatch.integrations.salt.minion_settings import MinionSettings
from pkgbatch.integrations.salt.ordering import effects, pkg_options
from pkgbatch.integrations.salt.ordering.effects import Effect, Unknown
from pkgbatch.integrations.salt.ordering.lowstate import Chunk
from pkgbatch.integrations.salt.ordering.templates import ReadSource

_MANAGERS_KINDS = ("pkgrepo", "debconf", "aptpkg", "environ", "host")
_MANAGERS_MODULES = ("pkg.", "lowpkg.", "debconf.", "environ.")


class MinionPolicy:
    """A policy serves one batch, since the states that run before the next may change the host."""

    def __init__(
        self, settings: MinionSettings, family: str, aggregate: object, read: ReadSource
    ) -> None:
        """`aggregate` is Salt's own setting `state_aggregate`."""
        self.settings, self.family = settings, family
        self.configuration = ManagerConfiguration()
        self._aggregate, self._read = aggregate, read
        self._effects: dict[Chunk, Effect | str] = {}
        self._managers: dict[Chunk, str | None] = {}

    def aggregates(self, chunk: Chunk) -> bool:
        """Says whether the author has told Salt that this state may be pulled forward."""
        given = chunk.low.get("aggregate", self._aggregate)
        allowed = given is True or (isinstance(given, list) and "pkg" in given)
        return allowed and self.settings.order == "auto"

    def effect_of(self, chunk: Chunk) -> Effect:
        """Returns all that the state does, or raises `Unknown`."""
        if chunk not in self._effects:
            try:
                self._effects[chunk] = effects.effect_of(chunk, self._read)
            except Unknown as why:
                self._effects[chunk] = str(why)
        if isinstance(known := self._effects[chunk], str):
            raise Unknown(known)
        return known

    def why_manager(self, chunk: Chunk) -> str | None:
        """Says how a state bears on what the package manager will do after it."""
        if chunk not in self._managers:
            self._managers[chunk] = self._why_manager(chunk)
        return self._managers[chunk]

    def _why_manager(self, chunk: Chunk) -> str | None:
        low, name = chunk.low, str(chunk.low["name"])
        if chunk.kind == "pkg":
            installs = pkg_options.is_package_state(chunk) and not pkg_options.removes(chunk)
            return None if installs and not low.get("sources") else "acts on the package manager"
        called = map(str, (name, *low) if chunk.kind == "module" else ())
        if chunk.kind in _MANAGERS_KINDS or any(f.startswith(_MANAGERS_MODULES) for f in called):
            return "acts on the package manager"
        if chunk.kind == "cmd":
            source = str(low.get("source") or name)
            script = self._read(source, chunk.saltenv) if source.startswith("salt://") else ""
            return self.configuration.changed_by_command(f"{name}\n{script}")
        given = (name, str(low.get("target"))) if chunk.function != "file.symlink" else (name,)
        touched = (p for p in given if p.startswith("/") and self.configuration.contains(p))
        return next((f"touches {path}, which the package manager reads" for path in touched), None)
