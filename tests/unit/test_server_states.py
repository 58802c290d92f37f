"""Repository, upgrade and script keys in plans, before any host is involved."""

import re
import subprocess
from pathlib import Path

import pytest

from pkgbatch import PlanError, load, preview
from pkgbatch.features.repositories import apt_trust, keys
from pkgbatch.features.repositories.apt_entries import OwnSource, entries
from pkgbatch.features.repositories.disk import Disk
from pkgbatch.features.repositories.keyring import Keyring
from pkgbatch.protocol.records import Layout

RELEASED_KEY = Path(__file__).parents[1] / "data" / "key-d920873.asc"
FINGERPRINT = "1023E569DAAA6CEA1BDEF416C6E40517C3E42E88"


def repository(apt="uris: 'https://a.example', suites: ./", rest="trusted: true", name="r"):
    return f"{{id: '{name}', repository: {{apt: {{{apt}}}, {rest}}}}}"


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (repository(name="../r"), "a repository's id names its files"),
        (repository(rest=""), "needs a key, or trusted: true"),
        (repository(rest="key: 'http://a.example/k'"), "needs a fingerprint"),
        (repository(rest="key: [k, 'http://a.example/k']"), "needs a fingerprint"),
        (repository("uris: a.example/deb, suites: ./"), "is not an http"),
        (repository(rest="key: k, fingerprint: ABCD1234"), "not a whole fingerprint"),
        (repository(rest="key: k, trusted: true"), "give one of them"),
        (repository('uris: ["https://a\\nTrusted: yes"], suites: ./'), "is not an http"),
        (repository("uris: 'https://a', suites: ['x # y'], components: c"), "is not one word"),
        (repository("uris: 'https://a', suites: stable"), "needs components"),
        ("{id: s, packages: [{url: 'http://a.example/a.deb'}]}", "needs a sha256"),
        ("{id: s, packages: [a], upgrade: all}", "need a state each"),
        ("{id: s, packages: [a], exclude: [b]}", "exclude goes with upgrade"),
        ("{id: s, upgrade: all, hold: true}", "hold goes with packages"),
        ('{id: s, packages: [a], debconf: {a/b: "x\\nb b/c string y"}}', "must be one line"),
        ("{id: s, packages: [a], env: {DPKG_ROOT: /mnt}}", "another system"),
        (
            "{id: s, packages: [a], debconf: {a/b: x}}, {id: t, packages: [b], debconf: {a/b: y}}",
            "a/b",
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(write, states, expected):
    with pytest.raises(PlanError) as refusal:
        load(write("p.yaml", f"\nstates: [{states}]"))
    assert str(refusal.value).startswith("p.yaml:2: ")
    assert expected in str(refusal.value)


def test_defaults_reach_the_states_of_every_layer_that_do_not_set_the_key(write):
    base = write("base.yaml", "packages: [a]\ndefaults: {hold: true}")
    states = "[{id: own, packages: [b], recommends: true}, {id: patch, upgrade: all}]"
    plan = load(base, write("web.yaml", f"defaults: {{recommends: false}}\nstates: {states}"))
    assert [(s.recommends, s.hold) for s in plan.states] == [
        (False, True),
        (True, True),
        (False, None),
    ]


def test_a_later_layer_changes_one_field_of_a_repository(write):
    later = write("b.yaml", "states: [{id: r, repository: {apt: {priority: 600}}}]")
    (merged,) = load(write("a.yaml", f"states: [{repository()}]"), later).states
    assert (merged.repository.apt.priority, merged.repository.apt.suites) == (600, ("./",))


def test_batches_split_only_where_an_option_differs_and_say_so(write):
    text = """states:
      - {id: tidy, autoremove: true}
      - {id: a, packages: [a]}
      - {id: b, packages: [b], env: {X: y}}
      - {id: patch, upgrade: security}
      - {id: c, packages: [c], env: {X: y}, debconf: {c/d: e}}
    """
    batches = preview(load(write("p.yaml", text)))
    assert [[state.id for state in batch.states] for batch in batches] == [
        ["a", "patch"],
        ["b", "c"],
        ["tidy"],
    ]
    assert "env" in batches[1].reason


def test_gpg_agrees_on_the_keys_of_a_real_keyring(tmp_path):
    def fingerprints(data):
        command = ["gpg", "--homedir", tmp_path, "--with-colons", "--show-keys"]
        listed = subprocess.run(command, input=data, capture_output=True, check=True).stdout
        return sorted(re.findall(r"^pub:.*?^fpr:+(\w+)", listed.decode(), re.MULTILINE | re.DOTALL))

    with open("/usr/share/keyrings/debian-archive-keyring.gpg", "rb") as keyring:
        binary = keyring.read()
    found = keys.read(binary)
    text = "".join(keys.armoured(key, "a comment") for key in found.values()).encode()
    assert sorted(found) == fingerprints(binary) == fingerprints(text)
    assert keys.read(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")) == found
    with pytest.raises(ValueError, match="not an OpenPGP public key"):
        keys.read(binary[:-10])


def test_a_secret_key_is_refused(tmp_path):
    gpg = ["gpg", "--homedir", tmp_path, "--batch", "--pinentry-mode=loopback", "--passphrase="]
    subprocess.run([*gpg, "--quick-generate-key", "vendor", "ed25519"], check=True)
    secret = subprocess.check_output([*gpg, "--armor", "--export-secret-keys"])
    subprocess.run(["gpgconf", "--homedir", tmp_path, "--kill", "gpg-agent"], check=True)
    with pytest.raises(ValueError, match="holds a secret key"):
        keys.read(secret)


def test_a_key_file_of_d920873_is_kept_without_a_download(write):
    rest = f"key: 'http://127.0.0.1:8080/keys/one.asc', fingerprint: {FINGERPRINT}"
    (state,) = load(write("p.yaml", f"states: [{repository(rest=rest)}]")).states
    present = RELEASED_KEY.read_text()
    assert Keyring(state, "apt", provider=None, context=None).render(present) == present


INLINE_KEY = "".join(f"\n {line or '.'}" for line in RELEASED_KEY.read_text().splitlines())
STANZA = "Types: deb deb-src\nURIs: http://a.example/deb/\nSuites: one\nComponents: main\n"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.list", "deb [arch=amd64 signed-by=EQUAL] http://a.example/deb one main", "EQUAL"),
        ("z.list", "deb-src [ signed-by=EQUAL ] https://me:x@a.example/deb/ one main", "EQUAL"),
        ("a.sources", f"{STANZA}# a comment\nsigned-by: EQUAL\n", "EQUAL"),
        ("a.sources", f"{STANZA}Signed-By:{INLINE_KEY}\n", INLINE_KEY.strip()),
        ("a.sources", f"{STANZA}Signed-By: {FINGERPRINT}\n", FINGERPRINT),
        ("a.sources", f"{STANZA}Signed-By: OTHER\nEnabled: no\n", "OWN"),
        ("a.list", "# deb [signed-by=OTHER] http://a.example/deb one main", "OWN"),
        ("a.list.bak", "deb [signed-by=OTHER] http://a.example/deb one main", "OWN"),
        ("a.list", "deb http://a.example/deb one main", "OWN"),
        ("z.list", "deb http://a.example/deb one main", None),
        ("a.list", "deb [signed-by=OTHER] http://a.example/deb one main", None),
        ("a.list", "deb [signed-by=EQUAL,OTHER] http://a.example/deb one main", None),
        ("a.list", "deb [trusted=yes] http://a.example/deb one main", None),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_state_follows_another_entry_only_to_keys_that_it_names(tmp_path, name, text, expected):
    own_key = tmp_path / "keyrings" / "m.asc"
    places = {
        "OWN": own_key,
        "EQUAL": RELEASED_KEY,
        "OTHER": "/usr/share/keyrings/debian-archive-keyring.gpg",
    }

    def placed(words):
        return re.sub("OWN$|EQUAL|OTHER", lambda word: str(places[word[0]]), words)

    source = OwnSource(["https://a.example/deb"], ["one", "two"], ["main"], [], trusted=False)
    files = {
        tmp_path / name: placed(text),
        tmp_path / "m.sources": source.render(source.own_trust(own_key)),
        own_key: RELEASED_KEY.read_text(),
    }
    disk = Disk(Layout(str(tmp_path), "", str(own_key.parent), str(tmp_path / "main")), files)
    agreement = apt_trust.agree(disk)
    agreed = disk.changed(agreement.changes)
    own = {e.suite: e.trust.signed_by for e in entries(agreed) if e.path.name == "m.sources"}
    if expected is None:
        assert (own, str(tmp_path / name) in agreement.clashes["m"]) == ({}, True)
    else:
        assert own == {"one": placed(expected), "two": str(own_key)}
        assert apt_trust.agree(agreed).changes == {}
