"""The manager in memory, with repository files in a folder and debconf's answers in a dict."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from pkgbatch.protocol.records import Judgement, Layout, PinCheck
from pkgbatch.providers import ProviderError, Standing
from tests.support.memory import MemoryProvider


@dataclass
class Settings:
    """These outlast a run, as a `Machine` does."""

    root: Path
    urls: dict = field(default_factory=dict)
    """Maps each URL that answers to a file."""
    downloads: int = 0
    unreadable: str = ""
    """This is why a new repository cannot be read."""
    pin: str = "release o=Acme"
    """This pin selects a repository alone. It is empty if none does."""
    on_commit: dict = field(default_factory=dict)
    """A transaction writes these source files."""
    imported: set = field(default_factory=set)
    metadata_keys: list = field(default_factory=list)
    """This has, for each time that they were replaced, whether a trial gave new ones."""
    tls: dict = field(default_factory=dict)
    """The last download had these settings."""

    def __post_init__(self):
        for name in ("sources", "pins", "keys"):
            (self.root / name).mkdir()

    @property
    def files(self):
        return {path.name: path.read_text() for path in self.root.glob("[spk]*/*")}


class SourcesProvider(MemoryProvider):
    def __init__(self, machine, settings, family="apt"):
        super().__init__(machine)
        self.settings, self.family = settings, family
        self.abilities = frozenset(["sources", "pins" if family == "apt" else "key_database"])

    def layout(self):
        return Layout(*(str(self.settings.root / name) for name in ("sources", "pins", "keys")))

    def new_folder(self):
        return tempfile.mkdtemp(dir=self.settings.root)

    def download(self, url, *, verified, **tls):
        self.settings.downloads += 1
        self.settings.tls = tls
        if url not in self.settings.urls:
            raise ProviderError(f"{url} answers 404").because("download")
        return str(self.settings.urls[url])

    def identify(self, path):
        raise ProviderError("the manager in memory has no package files")

    def has_build(self, package, build):
        return False

    def read_sources(self):
        for name, text in self.settings.files.items():
            if text.startswith("nonsense"):
                raise ProviderError(f"{name} is malformed").because("repository")

    def verify_repository(self, name, trial, key, *, pinned):
        if self.settings.unreadable:
            raise ProviderError(self.settings.unreadable).because("repository")
        return ""

    def check_pins(self, selectors, folders):
        pin = self.settings.pin
        check = PinCheck((pin,), "", ()) if pin else PinCheck((), "it is like Debian's", ())
        return dict.fromkeys(selectors, check)

    def expand(self, text):
        return text

    def imported_keys(self, fingerprints):
        return sorted(self.settings.imported.intersection(fingerprints))

    def replace_key(self, fingerprint, armoured):
        if not armoured:
            self.settings.imported.discard(fingerprint)

    def replace_metadata_keys(self, name, trial, *, dry_run):
        if not dry_run:
            self.settings.metadata_keys.append(trial is not None)

    def commit(self):
        for name, text in self.settings.on_commit.items():
            (self.settings.root / "sources" / name).write_text(text)
        return super().commit()


class AskingProvider(MemoryProvider):
    """Each package asks PACKAGE/colour. A `stubborn` one keeps the colour that it has."""

    abilities = frozenset(["scripts", "debconf"])

    def __init__(self, machine, colours, stubborn=()):
        super().__init__(machine)
        self._colours, self._stubborn, self._answers = colours, stubborn, ()

    def prepare_scripts(self, scripts):
        self._answers = scripts.answers

    def judge_answers(self, scripts, packages, *, incoming, dry_run):
        return Judgement(list(map(self._judge, scripts.answers)))

    def _judge(self, answer):
        package = answer.question.partition("/")[0]
        if answer.value not in ("red", "blue"):
            return Standing("refused", [package], reason="the choices are red, blue", code="error")
        return Standing("met" if self._colours.get(package) == answer.value else "unmet", [package])

    def give_answers(self, packages):
        assert self.locked
        self._store(lambda package: package not in self._stubborn)
        kept = Standing("refused", packages, reason="it keeps its own", code="unsupported")
        found = map(self._judge, self._answers)
        return Judgement([standing if standing.verdict == "met" else kept for standing in found])

    def commit(self):
        self._store(lambda package: package in self._moves)
        return super().commit()

    def _store(self, takes):
        for answer in self._answers:
            if takes(package := answer.question.partition("/")[0]):
                self._colours[package] = answer.value
