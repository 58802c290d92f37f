"""This module finds a pin that gives a priority to one source file and to no other source.

A selector is the value of a `Pin:` line, such as `release o=Acme`. To learn which sources one
selects, we pin it at the odd priority `_PROBE` and ask apt's own policy which have that priority.
"""

import os
import re
import shutil
from typing import Any, Dict, List, Optional, Sequence, Set

import apt_pkg

from pkgbatch.protocol.records import PinCheck
from pkgbatch.workers.apt.configuration import temporarily
from pkgbatch.workers.apt.metadata import source_list
from pkgbatch.workers.apt.metadata.source_list import index_name, indexes
from pkgbatch.workers.replies import WorkerError

_PROBE = 12345
# A comma would end the value in a pin, and the others make it a pattern. `?` matches any of them.
_SPECIAL = re.compile(r'^/|[,*?\[\\"]|[^ -~]')
_LONGEST_VALUE = 64
"""apt reads only 300 characters of a pin."""
_NO_CACHE_FILES = {"Dir::Cache::pkgcache": "", "Dir::Cache::srcpkgcache": ""}


class PinPolicy:
    """Loads apt's policy over the real Release files and empty package lists, which is quick."""

    def __init__(self, lists: Sequence[str], scratch: str) -> None:
        """A Release file is taken from the first of `lists` that has it."""
        self._folder = os.path.join(scratch, f"policy-{os.getpid()}")
        shutil.rmtree(self._folder, ignore_errors=True)
        os.mkdir(self._folder)
        self._sources: Dict[str, Any] = {}
        self._read: Set[str] = set()
        self._list = source_list.read_sources()
        for source in self._list.list:
            self._lay_out(source, lists)
        blank = {"Dir::State::lists": self._folder, "APT::Default-Release": "", **_NO_CACHE_FILES}
        with temporarily(blank):
            self._cache = apt_pkg.Cache(None)
        files = {index_name(file.filename): file for file in self._cache.file_list}
        self._files = {name: file for name, file in files.items() if name in self._sources}

    def _lay_out(self, source: Any, lists: Sequence[str]) -> None:
        """Puts the source's Release file and empty package lists into the private folder."""
        releases = (source_list.release_files(folder, source) for folder in lists)
        found = next(filter(None, releases), None)
        if found:
            shutil.copy(found[0], self._folder)
            self._read.update(indexes(source))
        else:  # Until it has been read, the best guess is that it goes by its suite.
            release = os.path.join(self._folder, f"{source_list.prefix_of(source)}Release")
            with open(release, "w") as stream:
                stream.write(f"Suite: {source.dist}\nCodename: {source.dist}\n")
        for name in indexes(source):
            open(os.path.join(self._folder, name), "w").close()
            self._sources[name] = source

    def check(self, path: str, selectors: Sequence[str]) -> PinCheck:
        """Keeps the selectors if they select the source file at `path` alone, or finds others."""
        own = source_list.indexes_in(path).intersection(self._files)
        if not own:  # It is disabled, so nothing can be said of it.
            return PinCheck(selectors, "", ())
        selected = self._selected(selectors)
        if selectors and own & self._read <= selected <= own:
            return PinCheck(selectors, "", self._priorities(own & self._read))
        safe: List[str] = []
        for name in sorted(own):
            if name not in self._selected(safe):
                selector = self._choose(name, own)
                if selector is None:
                    collision = self._collision(path, name, own, selected)
                    return PinCheck((), collision, self._priorities(own & self._read))
                safe.append(selector)
        return PinCheck(safe, "", self._priorities(own & self._read))

    def _choose(self, name: str, own: Set[str]) -> Optional[str]:
        safe = (s for s in self._candidates(name) if {name} <= self._selected([s]) <= own)
        return next(safe, None)

    def _candidates(self, name: str) -> List[str]:
        """Returns the selectors to try. Those that a later source is least likely to share lead."""
        file = self._files[name]
        by_host = [f'origin "{_SPECIAL.sub("?", file.site or "")}"']
        if name not in self._read:
            return by_host
        fields = {"o": file.origin, "l": file.label, "n": file.codename}
        # A suite such as `stable` is renamed as it grows old, unless the source asks by that name.
        if not file.codename or file.archive == self._sources[name].dist:
            fields["a"] = file.archive
        narrower = {
            "c": file.component,
            "a": file.archive,
            "b": file.architecture,
            "v": file.version,
        }
        by_release = [
            _release({**fields, **{key: narrower[key] for key in keys}})
            for keys in ("", "c", "a", "ac", "acb", "acbv")
        ]
        by_release = list(filter(None, by_release))
        says_whose = file.origin or file.label or not file.site
        return by_release + by_host if says_whose else by_host + by_release

    def _collision(self, path: str, name: str, own: Set[str], selected: Set[str]) -> str:
        """Explains which other sources every selector would catch."""
        rivals = [self._selected([selector]) - own for selector in self._candidates(name)]
        others = set.intersection(*rivals) or set.union(selected - own, *rivals)
        described = sorted({source_list.name_of(self._sources[n]) for n in others})
        return (
            f"no pin selects {os.path.basename(path)} without {', '.join(described[:3])}, since "
            "apt tells sources apart only by their Release fields or their host; change the "
            "Origin of one, or drop priority and use from_repo"
        )

    def _selected(self, selectors: Sequence[str]) -> Set[str]:
        """Returns the package lists to which apt would apply pins with these selectors."""
        path = os.path.join(self._folder, "preferences")
        with open(path, "w") as stream:
            stream.write(stanzas(selectors, _PROBE))
        with temporarily({"APT::Default-Release": ""}):
            policy = apt_pkg.Policy(self._cache)
        policy.read_pinfile(path)
        return {name for name, file in self._files.items() if policy.get_priority(file) == _PROBE}

    def _priorities(self, names: Set[str]) -> List[int]:
        """Returns the priorities that the host's settings give these package lists."""
        try:
            policy = apt_pkg.Policy(self._cache)
            policy.read_pinfile(apt_pkg.config.find_file("Dir::Etc::preferences"))
            policy.read_pindir(apt_pkg.config.find_dir("Dir::Etc::preferencesparts"))
        except apt_pkg.Error as error:
            if "APT::Default-Release" in str(error):  # That release's source has not been read yet.
                with temporarily({"APT::Default-Release": ""}):
                    return self._priorities(names)
            raise WorkerError(str(error).replace("E:", ""), "repository") from None
        return sorted({policy.get_priority(self._files[name]) for name in names})

    def close(self) -> None:
        shutil.rmtree(self._folder)


def stanzas(selectors: Sequence[str], priority: int) -> str:
    return "".join(f"Package: *\nPin: {pin}\nPin-Priority: {priority}\n\n" for pin in selectors)


def _release(fields: Dict[str, Optional[str]]) -> str:
    parts = [f"{key}={_pattern(value)}" for key, value in fields.items() if value]
    return f"release {','.join(parts)}" if parts else ""


def _pattern(value: str) -> str:
    """Turns a Release field into a pattern that matches it and is safe inside a pin."""
    plain = _SPECIAL.sub(lambda found: "?" if found.group() <= "~" else "*", value)
    half = _LONGEST_VALUE // 2
    return plain if len(plain) <= _LONGEST_VALUE else f"{plain[:half]}*{plain[-half:]}"
