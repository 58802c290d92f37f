"""Adds rpm modules to the manager in memory. A build's version is also the name of its stream."""

from dataclasses import dataclass, field

from pkgbatch.protocol.records import ModuleSetting, Stream
from tests.support.memory import Machine
from tests.support.memory_locks import LockingProvider


@dataclass
class ModularMachine(Machine):
    streams: dict = field(default_factory=dict)
    """Maps each MODULE:STREAM to the streams that it requires. Its package is named MODULE."""
    modules: dict = field(default_factory=dict)
    forgetful: bool = False
    """If this is true, a module's setting is not stored."""

    def enable(self, *streams):
        self.modules.update((s.split(":")[0], ModuleSetting(s.split(":")[1])) for s in streams)
        return self

    @property
    def choices(self):
        return {name: setting.choice for name, setting in self.modules.items() if setting.choice}


class ModularProvider(LockingProvider):
    family = "rpm"
    abilities = LockingProvider.abilities | {"modules"}

    def installed(self):
        return super().installed()._replace(modules=dict(self.machine.modules))

    def load(self, wants, scope):
        metadata = super().load(wants, scope)
        self._settings = {**self.machine.modules, **scope.modules}
        if not scope.all_streams:
            self._builds = list(filter(self._is_on_offer, self._builds))
            for builds in self._by_name.values():
                builds[:] = filter(self._is_on_offer, builds)
        return metadata

    def _active(self):
        """Maps each module to its stream. One whose needs cannot be met has none."""
        chosen = {
            name: setting.choice for name, setting in self._settings.items() if setting.choice
        }
        active = {}
        for module, stream in chosen.items():
            needs = self.machine.streams.get(f"{module}:{stream}")
            if needs is not None and all(chosen.get(m, s) == s for m, s in needs.items()):
                active.update({**needs, module: stream})
        return active

    def _is_on_offer(self, build):
        if build.name in self._active():
            return build.version == self._active()[build.name]
        return f"{build.name}:{build.version}" not in self.machine.streams

    def streams(self):
        return [
            Stream(
                module,
                stream,
                self._active().get(module) == stream,
                {m: [s] for m, s in needs.items()},
            )
            for text, needs in self.machine.streams.items()
            for module, stream in [text.split(":")]
        ]

    def modular_packages(self):
        origins = {name: f"{name}:{version}" for name, version in self.machine.versions.items()}
        return {name: origin for name, origin in origins.items() if origin in self.machine.streams}

    def outsiders(self, module):
        version = self.machine.versions.get(module)
        return {} if version in (None, self._active()[module]) else {module: True}

    def set_modules(self, settings):
        assert self.locked
        if not self.machine.forgetful:
            self.machine.modules.update(settings)
