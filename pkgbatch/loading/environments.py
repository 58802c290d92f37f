"""Finds the layers and custom steps in a tree, which has a directory for each environment."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pkgbatch.errors import Origin, Problem
from pkgbatch.loading.limits import refuse
from pkgbatch.text import listing, quote, suggestion

_LAYER_EXTENSIONS = (".json", ".yaml", ".yml")


class Environments:
    """This class lists the chosen environments, and forbids paths that lead into the others."""

    def __init__(self, tree: str, chosen: Sequence[str]) -> None:
        present = {entry.name: entry for entry in _entries(Path(tree)) if entry.is_dir()}
        for name in chosen:
            if name not in present:
                hint = suggestion(name, present) or f" (it has: {listing(present) or 'none'})"
                refuse(Origin(tree), f"no environment {quote(name)} in this tree{hint}")
        self._chosen = [present[name] for name in dict.fromkeys(chosen)]
        # A link that is another name for a chosen environment is not another environment.
        own = {Path(os.path.realpath(path)) for path in self._chosen}
        self._others: dict[Path, str] = {}
        for name, path in present.items():
            real = Path(os.path.realpath(path))
            if name not in chosen and not (real in own and path.is_symlink()):
                self._others[real] = name

    def why_forbidden(self, path: str) -> str | None:
        """Returns a refusal if the path leads into an environment that was not chosen."""
        real = Path(os.path.realpath(path))
        for place in (real, *real.parents):
            if place in self._others:
                return f"{quote(path, 300)} leads into the environment {quote(self._others[place])}"
        return None

    def layers(self) -> list[str]:
        return [
            str(entry)
            for environment in self._chosen
            for entry in _entries(environment)
            if entry.suffix.lower() in _LAYER_EXTENSIONS and not entry.is_dir()
        ]

    def steps(self, problems: list[Problem], warnings: list[str]) -> dict[str, str]:
        """Maps the name of each custom step to its file. A later environment wins."""
        files: dict[str, str] = {}
        owners: dict[str, list[str]] = {}
        for environment in self._chosen:
            for name, file in step_files(environment).items():
                if reason := self.why_forbidden(file):
                    problems.append(Problem(Origin(file), reason))
                files[name] = file
                owners.setdefault(name, []).append(environment.name)
        warnings.extend(
            f"the step {quote(name)} is defined in {' and '.join(names)}; {names[-1]} wins"
            for name, names in owners.items()
            if len(names) > 1
        )
        return files


def step_files(directory: Path) -> dict[str, str]:
    steps = directory / "steps"
    entries = _entries(steps) if os.path.isdir(steps) else []
    return {entry.stem: os.path.abspath(entry) for entry in entries if entry.suffix == ".py"}


def _entries(directory: Path) -> list[Path]:
    try:
        return sorted(entry for entry in directory.iterdir() if not entry.name.startswith("."))
    except (OSError, ValueError) as error:
        refuse(Origin(str(directory)), f"cannot read it: {getattr(error, 'strerror', error)}")
