"""Runs a repository state. Nothing on the host changes until the repository has been read."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pkgbatch.engine.host.host import Host
from pkgbatch.engine.repositories import keys
from pkgbatch.engine.repositories.files import MARK, Paths, pins_in, render
from pkgbatch.plan.states import RepositoryState
from pkgbatch.providers import ProviderError
from pkgbatch.report import StepResult
from pkgbatch.text import listing, scrub
from pkgbatch.workers.protocol import Layout
from pkgbatch.workers.runtime.system import replace_file

Files = Mapping[Path, str]

_MAX_KEY_BYTES = 4 * 2**20


def ensure_repository(state: RepositoryState, host: Host) -> StepResult:
    if state.ensure == "installed" and not getattr(state.repository, host.family, None):
        return StepResult(id=state.id, status="unchanged", comment="nothing to do on this host")
    try:
        with host.reading(more=True):
            changes = _Repository(state, host).converge()
    except (ProviderError, OSError, ValueError) as error:
        reason = error.reason if isinstance(error, ProviderError) else "error"
        return StepResult(id=state.id, status="failed", comment=scrub(str(error)), reason=reason)
    if not changes:
        return StepResult(id=state.id, status="unchanged", comment=f"already {state.ensure}")
    done, verb = ("removed", "remove") if state.ensure == "removed" else ("set up", "set up")
    comment = f"{f'would {verb}' if host.context.dry_run else done} the repository"
    return StepResult(id=state.id, status="changed", comment=comment, changes=changes)


class _Repository:
    def __init__(self, state: RepositoryState, host: Host) -> None:
        self._state, self._host, self._sources = state, host, host.sources
        self._paths = self._paths_in(host.sources.layout())
        self._present = _read(self._paths)
        self._own = _own(self._present)

    def converge(self) -> dict[str, str]:
        """Returns what became of each file."""
        removes = self._state.ensure == "removed"
        key = None if removes else self._key()
        pins = pins_in(self._own.get(self._paths.source, ""))
        wanted = self._render(self._paths, key, pins)
        for path in {self._paths.source, *wanted} & (self._present.keys() - self._own.keys()):
            cure = "remove it yourself" if removes else "move it away, or choose another id"
            raise ValueError(f"{path} is there, and pkgbatch did not write it; {cure}")
        if wanted == self._own:
            return {}

        trial = self._sources.copy()
        if not removes:
            self._expect_own_section(trial)
            staged = self._stage(trial, key, pins)
            pins = self._sources.prove(self._state.id, trial, str(staged.key) if key else "")
            wanted = self._render(self._paths, key, pins)
        if self._host.context.dry_run:
            self._stage(trial, key, pins)
            self._sources.imagined = trial
        else:
            _replace(self._own, wanted)
        changes = {str(p): "written" for p, text in wanted.items() if self._own.get(p) != text}
        return {**changes, **{str(path): "removed" for path in self._own if path not in wanted}}

    def _paths_in(self, folders: Layout) -> Paths:
        return Paths.of(self._state.id, self._host.family, folders)

    def _render(self, paths: Paths, key: str | None, pins: Sequence[str]) -> Files:
        removes = self._state.ensure == "removed"
        return {} if removes else render(self._state, self._host.family, paths, key, pins)

    def _stage(self, trial: Layout, key: str | None, pins: Sequence[str]) -> Paths:
        paths = self._paths_in(trial)
        _replace(_own(_read(paths)), self._render(paths, key, pins))
        return paths

    def _expect_own_section(self, trial: Layout) -> None:
        """Of two rpm repositories with one id, the managers use whichever they read first."""
        section = re.compile(rf"^\[{re.escape(self._state.id)}\]", re.MULTILINE)
        for path in Path(trial.sources).glob("*.repo"):
            if path.stem != self._state.id and section.search(path.read_text(errors="replace")):
                other = self._paths.source.with_name(path.name)
                raise ValueError(f"{other} has a repository of this id; choose another id")

    def _key(self) -> str | None:
        source, state = self._state.repository, self._state
        if source.key is None:
            return None
        # A downloaded key is not fetched again while the state asks for the same one.
        asked = hashlib.sha256(repr((source.key, source.fingerprint)).encode()).hexdigest()[:16]
        comment, known = MARK, self._own.get(self._paths.key, "")
        if "://" not in source.key:
            path = Path(state.directory("repository", "key"), source.key)
        elif (comment := f"{MARK} for {asked}") in known and self._host.context.refresh != "always":
            path = self._paths.key
        else:
            path = self._sources.download(source.key)
        try:
            with path.open("rb") as stream:
                data = stream.read(_MAX_KEY_BYTES + 1)
            if len(data) > _MAX_KEY_BYTES:
                raise ValueError(f"it is over the limit of {_MAX_KEY_BYTES >> 20} MiB")
            found = keys.read(data)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ValueError(f"cannot use the key {source.key}: {cause}") from None
        if missing := [asked for asked in source.fingerprint if asked not in found]:
            raise ProviderError(
                f"the key {source.key} has the fingerprint {listing(found)}, not {missing[0]}; "
                "change the plan only if the vendor confirms a new key"
            ).because("untrusted")
        # Whatever else came with the key that was asked for is not trusted.
        return keys.armoured([found[name] for name in source.fingerprint or found], comment)


def _read(paths: Paths) -> Files:
    return {path: path.read_text(errors="replace") for path in paths if path and path.exists()}


def _own(files: Files) -> Files:
    return {path: text for path, text in files.items() if MARK in text}


def _replace(old: Files, new: Files) -> None:
    """If one file cannot be written, the others are put back."""
    try:
        _write(old, new)
    except OSError:
        _write({path: path.read_text() for path in {*old, *new} if path.is_file()}, old)
        raise


def _write(old: Files, new: Files) -> None:
    for path, text in new.items():
        if old.get(path) != text:
            if not path.parent.is_dir():
                path.parent.mkdir(parents=True)
                path.parent.chmod(0o755)
            has_password = re.search(r"://[^/\s]*:[^/\s]*@", text)
            replace_file(str(path), text.encode(), 0o600 if has_password else 0o644)
    for path in reversed([path for path in old if path not in new]):
        path.unlink()
