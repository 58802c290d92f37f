"""This module implements `ModuleStreams` on the container in which dnf 4 keeps its modules."""

from typing import Any, Dict, List, Mapping, Optional, Sequence, Set, Tuple

import dnf.module.module_base
import dnf.subject
import hawkey

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import ModuleSetting, Stream
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm import module_streams
from pkgbatch.workers.rpm.dnf4.catalogue import wrap
from pkgbatch.workers.rpm.module_streams import HiddenBuild, ModuleStreams, Profiles, StreamBuilds

_FILE = "[{name}]\nname={name}\nstream={stream}\nprofiles={profiles}\nstate={state}\n"


class Dnf4ModuleStreams(ModuleStreams):
    def __init__(self, base: Any) -> None:
        self.files = [module_streams.FOLDER, f"{module_streams.FOLDER}/*.module"]
        self._base = base
        self.native = dnf.module.module_base.ModuleBase(base)
        self._settings: Dict[str, ModuleSetting] = {}
        self._assumed: Dict[str, ModuleSetting] = {}
        self._streams: Optional[List[StreamBuilds]] = None
        self._hidden: Any = None

    @property
    def _container(self) -> Any:
        return self._base._moduleContainer

    def stored(self) -> Dict[str, ModuleSetting]:
        return module_streams.read_folder()

    def store(self, settings: Mapping[str, ModuleSetting]) -> None:
        """Writes the files itself, since dnf can name a profile only while it has the metadata."""
        files.make_folder(module_streams.FOLDER, files.PUBLIC_FOLDER)
        for name, (stream, profiles, disabled) in settings.items():
            state = "disabled" if disabled else "enabled" if stream else ""
            text = _FILE.format(name=name, stream=stream, profiles=", ".join(profiles), state=state)
            files.rewrite(f"{module_streams.FOLDER}/{name}.module", text.encode(), files.PUBLIC)
        if self._base.sack:  # dnf keeps a copy of each enabled stream, for when its source is down.
            self._assumed.update(settings)
            self.apply_assumed()
            self._container.updateFailSafeData()

    def assume(self, settings: Mapping[str, ModuleSetting], specs: Sequence[str]) -> None:
        """Filters the sack as if these settings held, and the specs' streams were enabled."""
        self._settings = {**self.stored(), **settings}
        self._assumed = dict(settings)
        self.apply_assumed()
        for modules, _ in map(self.native.get_modules, specs):
            stream = self._chosen(modules)
            if stream and not self._enabled(stream[0]):
                self._assumed[stream[0]] = ModuleSetting(stream[1])
                self.apply_assumed()
        if self._assumed:
            self.native._update_sack()
        self._streams = self._hidden = None

    def apply_assumed(self) -> None:
        """dnf forgets the settings that it has not saved whenever its goal is reset."""
        container = self._container
        for name, (stream, profiles, disabled) in self._assumed.items():
            if not container.query(name, "", "", "", ""):  # dnf would raise, and it hides nothing.
                continue
            container.reset(name, False)
            if disabled:
                container.disable(name, False)
            elif stream:
                container.enable(name, stream, False)
                for profile in profiles:
                    container.install(name, stream, profile)

    def _enabled(self, name: str) -> str:
        return (self._assumed.get(name) or self.setting(name)).stream

    def setting(self, module: str) -> ModuleSetting:
        return self._settings.get(module, ModuleSetting())

    def streams(self) -> List[StreamBuilds]:
        if self._streams is None:
            releases: Dict[Tuple[str, str], List[Any]] = {}
            for module in self._container.getModulePackages():
                releases.setdefault((module.getName(), module.getStream()), []).append(module)
            self._streams = [self._describe(modules) for _, modules in sorted(releases.items())]
        return self._streams

    def _describe(self, modules: Sequence[Any]) -> StreamBuilds:
        newest = self._newest(modules)
        requires = {
            name: list(streams)
            for dependency in newest.getModuleDependencies()
            for entry in dependency.getRequires()
            for name, streams in entry.items()
        }
        profiles = [profile.getName() for profile in newest.getProfiles()]
        active = self._container.isModuleActive(newest.getId())
        stream = Stream(newest.getName(), newest.getStream(), active, requires, profiles)
        artifacts = [artifact for module in modules for artifact in module.getArtifacts()]
        return StreamBuilds(stream, set(module_streams.labels_of(artifacts)))

    def _newest(self, modules: Sequence[Any]) -> Any:
        is_active = self._container.isModuleActive
        return max(modules, key=lambda m: (is_active(m.getId()), m.getVersionNum()))

    def hidden(self, spec: str) -> List[HiddenBuild]:
        sack = self._base.sack
        if self._hidden is None:
            unfiltered = sack.query(hawkey.IGNORE_MODULAR_EXCLUDES).available()
            self._hidden = unfiltered.filterm(arch__neq=["src", "nosrc"]).difference(sack.query())
        if not self._hidden:
            return []
        found = dnf.subject.Subject(spec).get_best_solution(sack, query=self._hidden)["query"]
        return [HiddenBuild(p, [str(c).split()[0] for c in p.handle.provides]) for p in wrap(found)]

    def _chosen(self, modules: Sequence[Any]) -> Optional[Tuple[str, str]]:
        """Returns the one module and stream that dnf would take, of those that a spec matches."""
        streams = {(module.getName(), module.getStream()) for module in modules}
        if len({name for name, _ in streams}) != 1:
            return None
        name, only = min(streams)
        usual = self._enabled(name) or self._container.getDefaultStream(name)
        return (name, only) if len(streams) == 1 else (name, usual) if usual else None

    def profiles(self, spec: str) -> Optional[Profiles]:
        modules, parts = self.native.get_modules(spec)
        if not modules:
            return None
        name, stream = self._chosen(modules) or ("", "")
        own = [module for module in modules if module.getStream() == stream]
        if not own:
            choices = sorted({f"@{module.getNameStream()}" for module in modules})
            message = f"@{spec} has no default stream; write {' or '.join(choices[:8])}"
            raise WorkerError(message, "not_found")
        newest = self._newest(own)
        asked = (
            [parts.profile] if parts.profile else self._container.getDefaultProfiles(name, stream)
        )
        profiles = [profile for pattern in asked for profile in newest.getProfiles(pattern)]
        members = {member for profile in profiles for member in profile.getContent()}
        names = [profile.getName() for profile in profiles]
        return Profiles(self._describe(own), names, sorted(members))

    def changes(self) -> Dict[str, ModuleSetting]:
        """dnf also enables a default stream when it installs one of its packages."""
        container = self._container
        touched = (
            container.getEnabledStreams(),
            container.getInstalledProfiles(),
            container.getRemovedProfiles(),
            self._assumed,
        )
        names = {name for found in touched for name in found.keys()}  # noqa: SIM118
        now = {name: self._in_container(name) for name in names & self._known()}
        return {name: setting for name, setting in now.items() if setting != self.setting(name)}

    def _known(self) -> Set[str]:
        return {module.getName() for module in self._container.getModulePackages()}

    def _in_container(self, name: str) -> ModuleSetting:
        container = self._container
        state = container.getModuleState(name)
        if state != container.ModuleState_ENABLED:
            return ModuleSetting(disabled=state == container.ModuleState_DISABLED)
        profiles = tuple(container.getInstalledProfiles(name))
        return ModuleSetting(container.getEnabledStream(name), profiles)
