"""This module converges one repository state. Nothing changes until the manager has read it."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pkgbatch.features.repositories import apt_trust, corrections, keys, logins, overrides, rpm_keys
from pkgbatch.features.repositories.apt_entries import OwnSource, entries
from pkgbatch.features.repositories.disk import Disk
from pkgbatch.features.repositories.keyring import Keyring
from pkgbatch.features.repositories.own_files import (
    HEADER,
    AptPin,
    Ownership,
    Paths,
    render_repo,
    settings_in,
)
from pkgbatch.features.repositories.site import Site
from pkgbatch.plan.states import RepositoryState
from pkgbatch.protocol.records import Layout
from pkgbatch.providers import ProviderError
from pkgbatch.text import listing

_RECORDED_PIN = re.compile(r"^X-Pin.*\n", re.MULTILINE)
"""A source file from an earlier release has these fields, which nothing reads."""


class Repository:
    def __init__(self, state: RepositoryState, site: Site) -> None:
        self.state = state
        self.changes: dict[str, str] = {}
        """This says what became of each file and key, even if the state went on to fail."""
        self.corrections: list[str] = []
        """These say how the files that were there already differed from the state."""
        self.is_unread = False
        """If this is true, the files were written though nobody has tried them."""
        self._site = site
        self._name = state.id
        self._apt = state.repository.apt
        self._removes = state.ensure == "removed"
        self._keyring = Keyring(state, site.family, site.provider, site.context)
        self._trial: Layout | None = None
        """The manager has read the repository from this copy, which the host has yet to follow."""

    @property
    def _paths(self) -> Paths:
        return self._site.paths(self._name)

    def converge(self, *, refreshing: bool) -> None:
        """Makes the files as the state asks. Raises `ProviderError`, `OSError` or `ValueError`."""
        site = self._site
        self._require_own(self._paths.source)
        if site.context.dry_run and self._paths.logins:
            self._allow_for_hidden_logins(self._paths.logins)
        if self._removes:
            self._apply(site.mended(self._without_own_files()).disk)
            return
        if site.family == "rpm":
            self._require_own_section()
            repo_file = self._wanted().read(self._paths.source) or ""
            overrides.require_none_against(self._name, repo_file, site.disk.layout.overrides)
        # A change leads to a refresh, and a key is fetched again for every refresh.
        refreshing = refreshing or site.context.refresh == "always"
        refreshing = refreshing or bool(self._wanted().differences(site.disk))
        if self._update_key(fetch=refreshing and site.context.refresh != "never"):
            self._require_usable_key()
        view = self._wanted()
        self._require_unrevoked_key(view)
        if view.differences(site.disk):
            self._verify(view)
        elif self._is_in_force():
            self._apply(view)
            return
        elif self._needs_its_release():
            self._verify(view)
        self._apply(self._pinned(view))

    def _allow_for_hidden_logins(self, path: Path) -> None:
        """Only root can read apt's logins. Another user's dry run goes on with the plan's own."""
        site = self._site
        with suppress(PermissionError):
            site.disk.read(path)
            return
        source = None if self._removes else self._apt
        uris = OwnSource.of(source, trusted=False).uris if source else ()
        text = logins.for_apt(uris, path, site.disk)[1]
        if os.path.exists(path) and path.stat().st_size != len((text or "").encode()):
            text = HEADER  # The file is not as the plan asks.
        elif text:
            message = f"only root can tell whether {path} has the plan's password"
            site.context.warn(message, harmless=True)
        site.assume(path, text)

    def renew_key(self) -> bool:
        """Fetches the keys again, unless this run has. Returns whether one has changed."""
        return not self._keyring.is_fetched and self._update_key(fetch=True)

    def _update_key(self, *, fetch: bool) -> bool:
        """Takes what is new of the host's keys. A revocation must not wait for a verification."""
        disk = self._site.disk
        path = self._paths.key
        present = disk.own(path)
        updated = self._keyring.updated(present, fetch=fetch)
        if updated != present:
            self._apply(disk.changed({path: updated}))
        return updated != present

    def _without_own_files(self) -> Disk:
        disk = self._site.disk
        paths = self._paths
        view = disk.changed({path: None for path in paths if path and self._may_replace(path)})
        if self._site.family == "apt":
            settings = [e.trust.signed_by for e in entries(view) if not view.own(e.path)]
        else:
            settings = list(view.texts(disk.layout.sources, ".repo").values())
        # A package may have pointed its own source at this key.
        if any(re.search(rf"{re.escape(str(paths.key))}(?![\w.-])", text) for text in settings):
            return view.changed({paths.key: disk.read(paths.key)})
        return view

    def _require_usable_key(self) -> None:
        try:
            self._verify(self._wanted())
        except ProviderError as error:
            if error.reason == "untrusted":  # The refresh will tell of any other fault.
                raise

    def _require_unrevoked_key(self, view: Disk) -> None:
        """The managers go on using the metadata that they checked before the revocation."""
        own = view.keys_in(self._paths.key) if self.state.repository.key else {}
        if own and all(map(keys.is_revoked, own.values())):
            message = f"its key {listing(own)} is revoked; ask the vendor for the new one"
            raise ProviderError(message).because("untrusted")

    def _wanted(self) -> Disk:
        """Returns the host's files with this state's key and source as it asks for them."""
        site = self._site
        paths = self._paths
        source = self.state.repository
        keyring = self._keyring.render(site.disk.own(paths.key))
        view = site.disk.changed({paths.key: keyring or None})
        if site.family == "rpm" and source.rpm:
            key = paths.key if source.key else None
            urls, login = logins.for_rpm(source.rpm, site.provider)
            repo = render_repo(self._name, source.rpm, urls, login, key)
            return view.changed({paths.source: repo})
        assert source.apt, "a state without this family has nothing to do"
        own = OwnSource.of(source.apt, trusted=source.trusted)
        if paths.logins and self._may_replace(paths.logins):
            uris, text = logins.for_apt(own.uris, paths.logins, view)
            own = own._replace(uris=uris)
            view = view.changed({paths.logins: text})
        view = view.changed({paths.source: own.render(own.own_trust(paths.key))})
        agreement = apt_trust.agree(view)
        if clash := agreement.clashes.get(self._name):
            raise ProviderError(clash).because("repository")
        view = view.changed(agreement.changes)
        present = site.disk.own(paths.source)
        if _RECORDED_PIN.sub("", present) == view.read(paths.source):
            return view.changed({paths.source: present})
        return view

    def _pinned(self, view: Disk) -> Disk:
        site = self._site
        path = self._paths.pin
        if not (path and self._apt):
            return view
        new = {}
        if self._apt.priority:
            self._require_own(path)
            present = AptPin.read(site.disk.own(path))
            new[self._name] = AptPin(self._apt.priority, present.selectors if present else ())
        elif self._may_replace(path):
            view = view.changed({path: None})
        view, faults = site.with_safe_pins(view, new)
        if self._name in faults and self.is_unread:
            cause = (
                "it shares its server with another source, so its priority needs its Release file"
            )
            raise ProviderError(f"{cause}; run once without --archives").because("repository")
        if fault := faults.get(self._name):
            raise ProviderError(fault).because("repository")
        # Another state's pin may be one that this source, once it is there, would fall under.
        earlier = site.with_safe_pins(site.disk).faults if faults else {}
        if caused := [fault for other, fault in faults.items() if other not in earlier]:
            raise ProviderError(caused[0]).because("repository")
        if self._apt.priority:
            self._require_priority(view, self._apt.priority)
        return view

    def _require_priority(self, view: Disk, priority: int) -> None:
        site = self._site
        check = site.check_pins(view, {self._name: site.pins(view)[self._name]})[self._name]
        if others := [str(other) for other in check.priorities if other != priority]:
            raise ProviderError(
                f"apt would give it the priority {listing(others)}, not {priority}, since "
                "APT::Default-Release or a pin that apt reads earlier also selects it; "
                "narrow that one, which `apt-cache policy` shows"
            ).because("repository")

    def _is_in_force(self) -> bool:
        """Tells whether apt reads the sources, and gives this one alone the priority asked for."""
        site = self._site
        path = self._paths.pin
        if not (path and self._apt):
            return True
        if not self._apt.priority:
            if not site.disk.changes:  # In a dry run, an earlier state may have mended them.
                site.provider.read_sources()
            return not site.disk.own(path)
        pin = AptPin.read(site.disk.own(path))
        if pin is None or site.disk.own(path) != AptPin(self._apt.priority, pin.selectors).render():
            return False
        check = site.check_pins(site.disk, {self._name: pin})[self._name]
        return check.selectors == pin.selectors and set(check.priorities) <= {self._apt.priority}

    def _needs_its_release(self) -> bool:
        """A new priority is verified like any change. A pin is mended offline if it can be."""
        site = self._site
        path = self._paths.pin
        if not (path and self._apt and self._apt.priority):
            return False
        pin = AptPin.read(site.disk.own(path))
        if pin is None or pin.priority != self._apt.priority:
            return True
        check = site.check_pins(site.disk, {self._name: pin})[self._name]
        return bool(check.collision) and not check.priorities

    def _verify(self, view: Disk) -> None:
        site = self._site
        if site.is_offline():
            self.is_unread = True
            return
        trial = view.lay_out(Path(site.provider.new_folder()))
        key = self._paths.key
        if view.changes.get(key):
            key = Path(trial.keys, key.name)
        follows = site.family == "apt" and self._name in apt_trust.agree(view).followers
        own_key = str(key) if self.state.repository.key and not follows else ""
        pinned = bool(site.pins(view) or (self._apt and self._apt.priority))
        try:
            doubt = site.provider.verify_repository(self._name, trial, own_key, pinned=pinned)
        except ProviderError as error:
            message = view.with_real_paths(str(error), trial)
            if follows:
                message += "; it shares the key setting of another source file for this repository"
            raise ProviderError(message).because(error.reason) from None
        finally:
            site.release()
        self._trial = trial
        if doubt:
            site.context.warn(f"{self._name}: {doubt}", harmless=True)

    def _apply(self, view: Disk) -> None:
        site = self._site
        files = [str(path) for path in self._paths if path and view.own(path)]
        recorded = Ownership.read(self._name) or Ownership([], [], [])
        own_keys: list[str] = []
        # This comes first, so that a run that is cut short can be repeated.
        if "key_database" in site.provider.abilities:
            own_keys, changes = rpm_keys.follow(site, view, self._name, has_key=not self._removes)
            self.changes.update(changes)
            self._replace_metadata_keys(view)
        settings = settings_in(view.changes.get(self._paths.source) or "")
        edited = self._edited({*settings, *recorded.settings}) if settings else []
        self.corrections += corrections.between(site.disk, view)
        self.changes.update(site.apply(view, edited))
        ownership = Ownership(
            [] if self._removes else files, own_keys, settings or list(recorded.settings)
        )
        if not site.context.dry_run and ownership != recorded:
            ownership.save(self._name)

    def _edited(self, known: Collection[str]) -> list[Path]:
        """Returns the .repo file, with a warning, if somebody has added other settings to it."""
        site = self._site
        path = self._paths.source
        added = [name for name in settings_in(site.disk.own(path)) if name not in known]
        if added:
            site.context.warn(
                f"{path} had {listing(added)}, which the plan lacks; to keep a setting, "
                f"write it under rpm in the state {self._name}",
                harmless=True,
            )
        return [path] if added else []

    def _replace_metadata_keys(self, view: Disk) -> None:
        """The managers keep each key that ever signed the metadata, as they first imported it."""
        site = self._site
        trial, self._trial = self._trial, None
        if trial or view.differences(site.disk):
            site.provider.replace_metadata_keys(self._name, trial, dry_run=site.context.dry_run)

    def _may_replace(self, path: Path) -> bool:
        """A file that this state once wrote stays its own, whoever has rewritten it since."""
        disk = self._site.disk
        if not disk.is_foreign(path):
            return True
        if ownership := Ownership.read(self._name):
            return str(path) in ownership.files
        return path == self._paths.source and any(disk.own(p) for p in self._paths if p)

    def _require_own(self, path: Path) -> None:
        if not self._may_replace(path):
            cure = "remove it yourself" if self._removes else "move it away, or choose another id"
            raise ValueError(f"{path} is there, and pkgbatch did not write it; {cure}")

    def _require_own_section(self) -> None:
        """Of two rpm repositories with one id, the managers use whichever they read first."""
        disk = self._site.disk
        section = re.compile(rf"^\[{re.escape(self._name)}\]", re.MULTILINE)
        for folder in (disk.layout.sources, *disk.layout.others):
            for path, text in disk.texts(folder, ".repo").items():
                if path.name != self._paths.source.name and section.search(text):
                    raise ValueError(f"{path} has a repository of this id; choose another id")
