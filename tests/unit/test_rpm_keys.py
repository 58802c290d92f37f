"""The keys under `rpm` take what people copy from a .repo file, and nothing that adds a line."""

import configparser
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, strategies

import pkgbatch
from pkgbatch.features.repositories.own_files import render_repo
from pkgbatch.plan.states.repository import RpmSource

URL = "https://acme.example/el9"


def plan(rpm, rest="key: k"):
    return f"states:\n- id: r\n  repository:\n    rpm: {{baseurl: '{URL}', {rpm}}}\n    {rest}\n"


def written(source):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(render_repo("r", source, source.baseurl, None, Path("/k")))
    assert parser.sections() == ["r"]
    return dict(parser["r"])


@pytest.mark.parametrize(
    ("rpm", "expected"),
    [
        ("module_hotfixes: 1", {"module_hotfixes": "1"}),
        ("module_hotfixes: true, enabled: 0", {"module_hotfixes": "1", "enabled": "0"}),
        ("skip_if_unavailable: False, countme: '1'", {"skip_if_unavailable": "0", "countme": "1"}),
        ("repo_gpgcheck: 1, gpgcheck: 0", {"repo_gpgcheck": "1", "gpgcheck": "0"}),
        ("repo_gpgcheck: 0, gpgcheck: 1", {"repo_gpgcheck": "0"}),
        ("exclude: '*3007* a,b, c'", {"exclude": "*3007* a b c"}),
        ("includepkgs: [a-1:2*, 'b[0-9] c', 389]", {"includepkgs": "a-1:2* b[0-9] c 389"}),
        ("exclude: [], includepkgs: ''", {}),
        ("metadata_expire: 6h, cost: 0", {"metadata_expire": "6h", "cost": "0"}),
        ("metadata_expire: 0", {"metadata_expire": "0"}),
        ("metadata_expire: -1", {"metadata_expire": "-1"}),
        ("name: ' Acme - $basearch '", {"name": "Acme - $basearch"}),
        ("sslverify: 0, sslcacert: /a/$arch.pem", {"sslverify": "0", "sslcacert": "/a/$arch.pem"}),
    ],
)
def test_a_value_reaches_the_file_and_survives_a_dump(write, rpm, expected):
    jsonschema.validate(yaml.safe_load(plan(rpm)), pkgbatch.plan_schema())
    loaded = pkgbatch.load(write("p.yaml", plan(rpm)))
    usual = {"name": "r", "baseurl": URL, "enabled": "1", "gpgcheck": "1", "gpgkey": "file:///k"}
    assert written(loaded.states[0].repository.rpm) == {**usual, **expected}
    assert pkgbatch.Plan.model_validate(json.loads(loaded.model_dump_json())) == loaded


@pytest.mark.parametrize("between", [" ", ",", ", ", "\n    "])
def test_urls_are_split_as_in_a_repo_file(between):
    urls = [f"{URL}/a,b", "file:///etc/pki/key"]
    text = between.join(urls) + "\n"
    source = pkgbatch.RepositoryState(id="r", repository={"rpm": {"baseurl": text}, "key": text})
    for found in (source.repository.rpm.baseurl, source.repository.key):
        assert [url.reveal() for url in found] == urls


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (plan("gpgcheck: 0"), "needs repo_gpgcheck: true"),
        (plan("gpgcheck: 0, repo_gpgcheck: 0"), "needs repo_gpgcheck: true"),
        (plan("repo_gpgcheck: 1", "trusted: true"), "repo_gpgcheck needs a key"),
        (plan("gpgcheck: 1", "trusted: true"), "gpgcheck needs a key"),
        (plan("sslverify: 0", f"key: {URL}/key"), "needs a fingerprint"),
        (
            plan("sslcacert: ca.pem"),
            "p.yaml:4: state 'r': repository.rpm.sslcacert: 'ca.pem' is not",
        ),
        (plan("module_hotfixes: 2"), "module_hotfixes: must be true or false"),
        (plan("metadata_expire: 6 hours"), "not a time such as"),
        (plan("metadata_expire: 99999d"), "not a time such as"),
        (plan("cost: -1"), "cost: must be greater"),
        (plan("exclude: ['a;b']"), "not a package's name"),
        (plan("exclude: [{a: b}]"), "exclude[0]: must be text"),
        (plan('name: "x\\ngpgcheck=0"'), "name: must be one line"),
        (plan(f"gpgkey: '{URL}/key'"), "'gpgkey' in repository.rpm; write key, beside rpm"),
        (plan("cost: 1", "gpgkey: k"), "'gpgkey' in repository; write key"),
        (plan("excludepkgs: a"), "write exclude"),
        (plan("type: rpm-md"), "leave it out"),
        (plan("proxy: _none_"), "[main] section"),
        (plan("key: k"), "it goes beside rpm"),
        (plan("cost: 1", "module_hotfixes: 1"), "it goes under rpm"),
        (plan("cost: 1", "priority: 1"), "it goes under apt or rpm"),
        (plan("module_hotfix: 1"), "did you mean 'module_hotfixes'"),
    ],
)
def test_a_mistake_is_named_with_its_cure(write, text, expected):
    with pytest.raises(pkgbatch.PlanError) as error:
        pkgbatch.load(write("p.yaml", text))
    assert expected in str(error.value)


PIECES = ["/a", "a", "1", "h", " ", ",", "\n", "\r", "\x0b", "\x85", "\u2028", "[b]", "gpgcheck=0"]


@given(
    strategies.sampled_from(sorted(RpmSource.model_fields)),
    strategies.lists(strategies.sampled_from([URL, *PIECES]), max_size=5).map("".join),
    strategies.booleans(),
)
def test_no_value_adds_a_line(key, text, as_list):
    try:
        source = RpmSource.model_validate({"baseurl": URL, key: [text] if as_list else text})
    except ValueError:
        return
    lines = render_repo("r", source, source.baseurl, source.login, Path("/k")).splitlines()[2:]
    names = [line.partition("=")[0] for line in lines]
    assert len(names) == len(set(names))
    assert set(names) <= {key, "name", "baseurl", "enabled", "gpgcheck", "gpgkey"}
