"""One repository state. Nothing on the host changes until the manager has read the repository."""

from __future__ import annotations

import re
from pathlib import Path

from pkgbatch.engine.repositories import apt_trust, keys, rpm_keys
from pkgbatch.engine.repositories.apt_entries import OwnSource
from pkgbatch.engine.repositories.disk import Disk
from pkgbatch.engine.repositories.files import Pin, render_repo
from pkgbatch.engine.repositories.keyring import Keyring
from pkgbatch.engine.repositories.ledger import Ledger
from pkgbatch.engine.repositories.site import Site
from pkgbatch.plan.states import RepositoryState
from pkgbatch.providers import ProviderError
from pkgbatch.text import listing

_EXTENSION_FIELD = re.compile(r"^X-Pin.*\n", re.MULTILINE)


class Repository:
    def __init__(self, state: RepositoryState, site: Site) -> None:
        self.state = state
        self.changes: dict[str, str] = {}
        """This says what became of each file and key, even if the state went on to fail."""
        self._site = site
        self._paths = site.paths(state.id)
        self._removes = state.ensure == "removed"
        self._keyring = Keyring(state, site.family, site.provider, site.context)

    def converge(self, *, refreshing: bool) -> None:
        """Raises `ProviderError`, `OSError` or `ValueError`."""
        site = self._site
        if self._removes:
            gone = {path: None for path in self._paths if path and self._may_replace(path)}
            self._require_own(self._paths.source)
            self._apply(site.mended(site.disk.changed(gone)).disk)
            return
        if site.family == "rpm":
            self._require_own_section()
        # A change leads to a refresh, and a key is fetched again for every refresh.
        if site.context.refresh != "never" and (
            refreshing or self._wanted().differences(site.disk)
        ):
            if self.renew_key():
                self._require_usable_key()
            self._keyring.render(site.disk.own(self._paths.key), fetch=True)
        view = self._wanted()
        if set(view.differences(site.disk)) - {self._paths.pin} or self._lacks_its_pin():
            self._prove(view)
        self._apply(self._pinned(view))

    def renew_key(self) -> bool:
        """Takes what is new of the keys that the host has. A revocation must not await a proof."""
        site, path = self._site, self._paths.key
        present = site.disk.own(path)
        if self._removes or self._keyring.is_fetched or not present:
            return False
        view = site.disk.changed({path: self._keyring.render(present, fetch=True)})
        old, new = site.disk.keys_in(path), view.keys_in(path)
        if old == new or old.keys() != new.keys():
            return False
        self._apply(view)
        return True

    def _require_usable_key(self) -> None:
        try:
            self._prove(self._wanted())
        except ProviderError as error:
            if error.reason == "untrusted":  # the refresh will tell of any other fault
                raise

    def _wanted(self) -> Disk:
        """Returns the host's files with this state's key and source as it asks for them."""
        site, paths, source = self._site, self._paths, self.state.repository
        self._require_own(paths.source)
        view = self._with_key(site.disk)
        if site.family == "rpm" and source.rpm:
            key = paths.key if source.key else None
            return view.changed({paths.source: render_repo(self.state.id, source.rpm, key)})
        assert source.apt, "a state without this family has nothing to do"
        own = OwnSource.of(source.apt, trusted=source.trusted)
        view = view.changed({paths.source: own.render(own.own_trust(paths.key))})
        agreement = apt_trust.agree(view)
        if clash := agreement.clashes.get(self.state.id):
            raise ProviderError(clash).because("repository")
        view = view.changed(agreement.changes)
        present = site.disk.own(paths.source)
        if _EXTENSION_FIELD.sub("", present) == view.read(paths.source):  # apt ignores these
            return view.changed({paths.source: present})
        return view

    def _with_key(self, view: Disk) -> Disk:
        path = self._paths.key
        text = self._keyring.render(view.own(path), fetch=False)
        if not text:
            return view.changed({path: None}) if view.own(path) else view
        if not view.own(path) and view.keys_in(path) == keys.read(text.encode()):
            # Whoever else has put the same key there may keep it. A URL needs our comment.
            is_armoured = "-----BEGIN" in (view.read(path) or "")
            if is_armoured and not any("://" in key for key in self.state.repository.key):
                return view
        self._require_own(path)
        return view.changed({path: text})

    def _pinned(self, view: Disk) -> Disk:
        site, path, name = self._site, self._paths.pin, self.state.id
        apt = self.state.repository.apt
        if not (path and apt):
            return view
        new = {}
        if apt.priority:
            self._require_own(path)
            present = Pin.read(site.disk.own(path))
            new[name] = Pin(apt.priority, present.selectors if present else ())
        elif self._may_replace(path):
            view = view.changed({path: None})
        view, faults = site.with_safe_pins(view, new)
        if fault := faults.get(name):
            raise ProviderError(fault).because("repository")
        # Another state's pin may be one that this source, once it is there, would fall under.
        earlier = site.with_safe_pins(site.disk).faults if faults else {}
        if caused := [fault for other, fault in faults.items() if other not in earlier]:
            raise ProviderError(caused[0]).because("repository")
        if apt.priority:
            self._require_priority(view, apt.priority)
        return view

    def _require_priority(self, view: Disk, priority: int) -> None:
        site, name = self._site, self.state.id
        check = site.check_pins(view, {name: site.pins(view)[name]})[name]
        if others := [str(other) for other in check.priorities if other != priority]:
            raise ProviderError(
                f"apt would give it the priority {listing(others)}, not {priority}, since "
                "APT::Default-Release or a pin that apt reads earlier also selects it; "
                "narrow that one, which `apt-cache policy` shows"
            ).because("repository")

    def _lacks_its_pin(self) -> bool:
        """Choosing a pin takes the repository's Release file, which the host may not have."""
        apt, path = self.state.repository.apt, self._paths.pin
        if not (path and apt and apt.priority):
            return False
        pin = Pin.read(self._site.disk.own(path))
        if pin is None or pin.priority != apt.priority:
            return True
        check = self._site.check_pins(self._site.disk, {self.state.id: pin})[self.state.id]
        return bool(check.collision) and not check.priorities

    def _prove(self, view: Disk) -> None:
        site, name = self._site, self.state.id
        trial = view.lay_out(Path(site.provider.new_folder()))
        key = self._paths.key
        if key in view.changes:
            key = Path(trial.keys, key.name)
        follows = site.family == "apt" and name in apt_trust.agree(view).followers
        own_key = str(key) if self.state.repository.key and not follows else ""
        apt = self.state.repository.apt
        pinned = bool(site.pins(view) or (apt and apt.priority))
        try:
            doubt = site.provider.prove(name, trial, own_key, pinned=pinned)
        except ProviderError as error:
            message = view.with_real_paths(str(error), trial)
            if follows:
                message += "; it shares the key setting of another source file for this repository"
            raise ProviderError(message).because(error.reason) from None
        finally:
            site.release()
        if doubt:
            site.context.warn(f"{name}: {doubt}", harmless=True)

    def _apply(self, view: Disk) -> None:
        site, path, name = self._site, self._paths.key, self.state.id
        ledger = Ledger.read(name)
        own_keys = list(ledger.own_keys) if ledger else []
        if site.family == "rpm":
            old, new = site.disk.keys_in(path), view.keys_in(path)
            if ledger is None and site.disk.own(path):
                own_keys = list(old)
            arriving = [key for key in new if key not in old or not site.disk.own(path)]
            own_keys += sorted(
                set(arriving) - set(rpm_keys.imported(site, arriving)) - set(own_keys)
            )
            staying = {} if self._removes else new
            # rpm comes first, so that a run which is cut short still finds the old keys.
            self.changes.update(rpm_keys.retire(site, view, set(own_keys) - set(staying)))
            rpm_keys.renew(site, old, new)
            own_keys = [key for key in own_keys if key in staying]
        self.changes.update(site.apply(view))
        files = [str(path) for path in self._paths if path and view.own(path)]
        if not site.context.dry_run and Ledger(files, own_keys) != (ledger or Ledger([], [])):
            Ledger(files, own_keys).save(name)

    def _may_replace(self, path: Path) -> bool:
        """A file that this state once wrote stays its own, whoever has rewritten it since."""
        disk = self._site.disk
        if disk.read(path) is None or disk.own(path):
            return True
        if ledger := Ledger.read(self.state.id):
            return str(path) in ledger.files
        return path == self._paths.source and any(disk.own(p) for p in self._paths if p)

    def _require_own(self, path: Path) -> None:
        if not self._may_replace(path):
            cure = "remove it yourself" if self._removes else "move it away, or choose another id"
            raise ValueError(f"{path} is there, and pkgbatch did not write it; {cure}")

    def _require_own_section(self) -> None:
        """Of two rpm repositories with one id, the managers use whichever they read first."""
        disk = self._site.disk
        section = re.compile(rf"^\[{re.escape(self.state.id)}\]", re.MULTILINE)
        for folder in (disk.layout.sources, *disk.layout.others):
            for path, text in disk.texts(folder, ".repo").items():
                if path.name != self._paths.source.name and section.search(text):
                    raise ValueError(f"{path} has a repository of this id; choose another id")
