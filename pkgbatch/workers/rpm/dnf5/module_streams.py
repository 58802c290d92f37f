"""This module implements `ModuleStreams` for dnf5, whose bindings leave modules out.

The dnf5 command is asked instead, but only on a host whose repositories have modules.
"""

import json
import os
import re
from typing import Any, Dict, List, Mapping, Optional, Tuple

import libdnf5

from pkgbatch.filesystem import files
from pkgbatch.protocol.records import ModuleSetting, Stream
from pkgbatch.workers.replies import WorkerError
from pkgbatch.workers.rpm import module_streams
from pkgbatch.workers.rpm.dnf5.catalogue import wrap
from pkgbatch.workers.rpm.module_streams import HiddenBuild, ModuleStreams, Profiles, StreamBuilds
from pkgbatch.workers.rpm.nevra import Rpm, format_version, label
from pkgbatch.workers.runtime import system

_FILE = "modules.toml"
_BUILD = "%{name} %{arch} %{epoch} %{version} %{release} %{repoid}\n%{provides}\n=\n"


def write(folder: str, settings: Mapping[str, ModuleSetting]) -> None:
    """Writes dnf5's whole file. A JSON string or list is valid TOML too."""
    lines = ['version = "1.0"', "", "[modules]"]
    for name, (stream, profiles, disabled) in sorted(settings.items()):
        state = "Disabled" if disabled else "Enabled" if stream else "Available"
        values = {"enabled_stream": stream, "installed_profiles": profiles, "state": state}
        fields = ", ".join(f"{key} = {json.dumps(value)}" for key, value in values.items())
        lines.append(f"{json.dumps(name)} = {{{fields}}}")
    files.make_folder(folder, files.PUBLIC_FOLDER)
    files.rewrite(os.path.join(folder, _FILE), "\n".join([*lines, ""]).encode(), files.PUBLIC)


class Dnf5ModuleStreams(ModuleStreams):
    def __init__(self, folder: str) -> None:
        self.files = [os.path.join(folder, _FILE)]
        self._folder = folder
        self._base: Any = None
        self._settings: Dict[str, ModuleSetting] = {}
        self._streams: Optional[List[StreamBuilds]] = None
        self._scratch = ""

    def stored(self) -> Dict[str, ModuleSetting]:
        path = os.path.join(self._folder, _FILE)
        if not os.path.exists(path):
            return module_streams.read_folder()
        text = system.contents_of(path)
        if b"enabled_stream" not in text:  # This spares nearly every host the import.
            return {}
        import tomllib

        return {
            name: ModuleSetting(entry["enabled_stream"], tuple(entry["installed_profiles"]))
            if entry["state"] == "Enabled"
            else ModuleSetting(disabled=True)
            for name, entry in tomllib.loads(text.decode())["modules"].items()
            if entry["state"] in ("Enabled", "Disabled")
        }

    def store(self, settings: Mapping[str, ModuleSetting]) -> None:
        write(self._folder, {**self.stored(), **settings})

    def assume(self, base: Any, settings: Mapping[str, ModuleSetting], scratch: str) -> None:
        """Makes a base that is not yet set up go by these settings, in a copy of dnf5's state."""
        self._base, self._scratch, self._streams = base, scratch, None
        self._settings = {**self.stored(), **settings}
        if settings:
            copy = system.private_copy(self._folder, os.path.join(scratch, f"state-{os.getpid()}"))
            write(copy, self._settings)
            base.get_config().get_system_state_dir_option().set(copy)

    def setting(self, module: str) -> ModuleSetting:
        return self._settings.get(module, ModuleSetting())

    def streams(self) -> List[StreamBuilds]:
        if self._streams is None:
            has_modules = any(repo.get_metadata_path("modules") for repo in self._repositories())
            self._streams = _parse_info(self._ask("module", "info")) if has_modules else []
        return self._streams

    def hidden(self, spec: str) -> List[HiddenBuild]:
        if not self.streams():
            return []
        options = ["--available", "--disable-modular-filtering", f"--queryformat={_BUILD}"]
        # Without the second, repoquery would match names and paths, but no capability.
        texts = (self._ask("repoquery", *options, way) for way in (spec, f"--whatprovides={spec}"))
        builds = list(map(_parse_build, next(filter(None, texts), "").split("\n=\n")[:-1]))
        visible = libdnf5.rpm.PackageQuery(self._base)
        visible.filter_name([build.package.name for build in builds])
        shown = {(label(package), package.repo) for package in wrap(visible)}
        return [b for b in builds if (label(b.package), b.package.repo) not in shown]

    def profiles(self, spec: str) -> Optional[Profiles]:
        """Refuses any module. dnf5 takes a plain name for a group, if there is one."""
        name = re.split("[:/]", spec)[0]
        if name != spec and any(builds.stream.module == name for builds in self.streams()):
            stream = spec.partition("/")[0] if ":" in spec else f"{name}:STREAM"
            message = f"dnf5 cannot install a profile; add the state {{module: {stream}}}"
            raise WorkerError(f"{message}, and name the packages", "unsupported")
        return None

    def _repositories(self) -> List[Any]:
        query = libdnf5.repo.RepoQuery(self._base)
        query.filter_type(libdnf5.repo.Repo.Type_AVAILABLE)
        return [repo for repo in query if repo.is_enabled() and repo.get_metadata_path("primary")]

    def _ask(self, *arguments: str) -> str:
        """Runs a query on the metadata that the base has loaded, without a network or a lock."""
        config = self._base.get_config()
        settings = {
            name: getattr(config, f"get_{name}_option")().get_value_string()
            for name in ("cachedir", "reposdir", "system_state_dir", "disable_excludes")
        }
        settings.update(system_cachedir=settings["cachedir"], logdir=self._scratch)
        settings.update(skip_system_repo_lock="1")
        options = [f"--setopt={name}={value}" for name, value in settings.items()]
        repos = ",".join(repo.get_id() for repo in self._repositories())
        fixed = ["--quiet", "--cacheonly", "--no-plugins", f"--repo={repos}"]
        return system.output_of(["dnf5", *fixed, *options, *arguments])


def _parse_build(text: str) -> HiddenBuild:
    identity, *provides = text.strip().splitlines()
    name, arch, epoch, version, release, repo = identity.split()
    package = Rpm(name, arch, format_version(epoch, version, release), False, repo, None)
    return HiddenBuild(package, [line.split()[0] for line in provides if line])


def _parse_info(text: str) -> List[StreamBuilds]:
    """Reads `dnf5 module info`, which has a block of `Key : value` lines for each release."""
    releases: List[Dict[str, List[str]]] = []
    for key, value in re.findall(r"^([A-Z][\w ]*?)? +: ?(.*)", text, re.MULTILINE):
        if key == "Name":
            releases.append({})
        if key:
            values = releases[-1].setdefault(key, [])
        values += filter(None, [value.strip()])
    by_stream: Dict[Tuple[str, str], List[Dict[str, List[str]]]] = {}
    for release in releases:
        stream = release["Stream"][0].split()[0]
        by_stream.setdefault((release["Name"][0], stream), []).append(release)
    return [_describe(*names, own) for names, own in sorted(by_stream.items())]


def _describe(module: str, name: str, releases: List[Dict[str, List[str]]]) -> StreamBuilds:
    newest = max(releases, key=lambda r: ("[a]" in r["Stream"][0], int(r["Version"][0])))
    pairs = (line.rstrip("]").split(":[") for line in newest["Requires"])
    requires = {needed: list(filter(None, streams.split(","))) for needed, streams in pairs}
    profiles = [word for word in re.split("[, ]+", "".join(newest["Profiles"])) if word != "[d]"]
    stream = Stream(module, name, "[a]" in newest["Stream"][0], requires, profiles)
    artifacts = [artifact for release in releases for artifact in release["Artifacts"]]
    return StreamBuilds(stream, set(module_streams.labels_of(artifacts)))
