import codecs
import json
from random import Random

import pytest

import pkgbatch
from pkgbatch import load
from tests.support.memory import Build, Machine, MemoryProvider
from tests.support.plans import pin, state


def items(plan, number=0):
    return list(map(str, plan.states[number].packages))


def test_a_role_adds_to_its_base_in_one_transaction(write):
    base, role = [f"base{n}" for n in range(14)], ["web", "cache", "proxy"]
    plan = load(
        write("base.json", {"packages": base}),
        write("role.yaml", "packages:\n  web:\n  base3:\n  cache:\n  proxy:"),
    )
    provider = MemoryProvider(Machine([Build(name) for name in base + role]))
    pkgbatch.apply(plan, provider=provider)
    assert items(plan) == base + role
    assert provider.machine.commits == [sorted(base + role)]


def test_install_and_remove_merge_apart(write):
    plan = load(
        write("a.yaml", "packages: {install: [a], remove: {x: }}"),
        write("b.yaml", "packages: {remove: y, install: {b: 1.10}}"),
        write("c.yaml", "packages: [c]"),
    )
    assert [(s.id, s.ensure) for s in plan.states] == [
        ("packages", "installed"),
        ("packages-removed", "removed"),
    ]
    assert (items(plan), items(plan, 1)) == (["a", "b 1.10", "c"], ["x", "y"])


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ({"packages": [pin("a", "2")]}, ["a 2", "b", "c/d"]),
        ({"packages": ["a"]}, ["a 1", "b", "c/d"]),
        ({"packages": ["a"], "without": "a"}, ["a", "b", "c/d"]),
        ({"packages": [pin("b", "1"), pin("b", "2")]}, ["a 1", "b 1", "b 2", "c/d"]),
        ({"without": ["b", "d", "never-there"]}, ["a 1"]),
        ({"packages": ["z"], "merge": "replace"}, ["z"]),
    ],
)
def test_what_a_later_layer_can_do_to_a_list(write, later, expected):
    base = state("s", pin("a", "1"), "b", {"name": {"apt": "c", "rpm": "d"}})
    assert (
        items(
            load(
                write("1.json", {"states": [base]}),
                write("2.json", {"states": [{"id": "s", **later}]}),
            )
        )
        == expected
    )


def test_scalars_and_commands_are_replaced_and_mappings_merged(write):
    base = "order: declared\nstates: [{id: s, run: [a, b], env: {A: 1, B: 2}, timeout: 5}]"
    plan = load(
        write("1.yaml", base), write("2.yaml", "states: [{id: s, run: [c, c], env: {B: no}}]")
    )
    merged = plan.states[0]
    assert (merged.run, merged.env, merged.timeout) == (("c", "c"), {"A": "1", "B": "no"}, 5)
    assert plan.order == "declared"


def test_a_custom_steps_arguments_have_types(write):
    arguments = "{n: 3, f: 0.5, on: no, v: 1.10, mode: 0755, q: '3', l: [1, ~]}"
    text = f"states: [{{id: s, use: u, with: {arguments}}}]"
    expected = {
        "n": 3,
        "f": 0.5,
        "on": False,
        "v": "1.10",
        "mode": "0755",
        "q": "3",
        "l": [1, None],
    }
    assert load(write("p.yaml", text)).states[0].with_ == expected


def test_a_file_that_two_roles_include_is_merged_once(write):
    write("lib/base.yaml", "packages: [a, b]")
    write("roles/one.yaml", "include: ../lib/base.yaml\nstates: [{id: packages, without: b}]")
    write("roles/two.yaml", "include: [../lib/base.yaml]\npackages: c")
    assert items(load("roles/one.yaml", "roles/two.yaml", "lib/base.yaml")) == ["a", "c"]


def test_every_value_remembers_its_file_and_line(write):
    plan = load(
        write("a.json", '{"packages": [\n"a",\n"b"]}'),
        write("b.yaml", "\n\npackages:\n  c:\n  a: 2"),
    )
    assert [str(plan.origin("packages", "packages", n)) for n in range(3)] == [
        "b.yaml:5",
        "a.json:3",
        "b.yaml:4",
    ]


def test_relative_paths_belong_to_the_file_that_wrote_them(write, tmp_path):
    write("base/p.yaml", "states: [{id: s, run: pwd}, {id: t, run: 'false'}]")
    write("site/p.yaml", "states: [{id: s, onlyif: test -e flag}, {id: t, creates: flag}]")
    write("site/flag", "")
    report = pkgbatch.apply(load("base/p.yaml", "site/p.yaml"))
    assert (report.state("s").output, report.state("t").status) == (
        str(tmp_path / "base"),
        "unchanged",
    )


JSON = json.dumps(
    {"states": [{"id": "größe", "packages": [389, "no", pin("p", "1.10")]}]},
    indent=2,
    ensure_ascii=False,
)
YAML = "states:\n- id: größe\n  packages:\n  - 389\n  - no\n  - {name: p, version: 1.10}\n"


@pytest.mark.parametrize(
    ("extension", "text"),
    [("json", JSON), ("json", JSON.replace('"1.10"', "1.10")), ("yaml", YAML)],
)
def test_files_as_people_save_them(write, extension, text):
    saved = {
        f"bom.{extension}": codecs.BOM_UTF8 + text.encode(),
        f"utf16.{extension}": text.encode("utf-16"),
        f"utf16be.{extension}": codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        f"unmarked16.{extension}": text.encode("utf-16-le"),
        f"crlf.{extension}": text.replace("\n", "\r\n"),
        f"my plans/UPPER CASE.{extension.upper()}": text,
        "no-extension": text,
    }
    for name, contents in saved.items():
        plan = load(
            write(name, contents),
            write("empty.json", " \n"),
            write("empty.yaml", "---\n# nothing yet\n"),
        )
        assert (plan.states[0].id, items(plan)) == ("größe", ["389", "no", "p 1.10"]), name


def test_yaml_anchors_and_merge_keys(write):
    text = """
x-common: &common {recommends: no, packages: &list [a, b]}
states:
  - {id: one, <<: *common}
  - {<<: [*common], id: two, packages: c}
  - {id: three, packages: *list}
"""
    plan = load(write("p.yaml", text))
    assert [(items(plan, n), s.recommends) for n, s in enumerate(plan.states)] == [
        (["a", "b"], False),
        (["c"], False),
        (["a", "b"], None),
    ]


def random_states(chance):
    def names():
        return chance.choices("abcd", k=chance.randrange(4))

    packages = [chance.choice([name, pin(name, chance.choice("12"))]) for name in names()]
    optional = {
        "without": names(),
        "merge": "replace",
        "hold": chance.random() < 0.5,
        "require": ["t"] * chance.randrange(3),
    }
    chosen = {key: value for key, value in optional.items() if chance.random() < 0.4}
    arguments = {key: chance.choice([chance.choice("abcd"), names()]) for key in names()}
    return [
        {"id": "s", "packages": packages, **chosen},
        {"id": "t", "use": chance.choice("abcd"), "with": arguments},
    ]


def test_merging_a_layer_twice_changes_nothing(write):
    for chance in map(Random, range(300)):
        layers = [random_states(chance) for _ in range(chance.randint(1, 4))]
        paths = [write(f"{n}.json", {"states": layer}) for n, layer in enumerate(layers)]
        repeated = chance.randrange(len(layers))
        copy = write("copy.json", {"states": layers[repeated]})
        twice = load(*paths[: repeated + 1], copy, *paths[repeated + 1 :])
        assert twice.states == load(*paths).states, layers


def test_a_later_layer_overrides_and_drops_an_item_however_it_was_typed(write):
    plan = load(
        write("a.yaml", "packages: [jq=1.5, [tree, 2.10], {sl: 5.02}, '@kit', bc>=1]"),
        write("b.yaml", "packages: [{jq: 1.6}, tree=2.2, sl, {group: kit}]"),
        write("c.yaml", "states: [{id: packages, without: bc}]"),
    )
    assert items(plan) == ["jq 1.6", "tree=2.2", "sl 5.02", "@kit"]


@pytest.mark.parametrize("other", ["ver=2.0", "ver (= 2.0)", pin("ver", "2.0"), "ver>1.2"])
def test_inline_versions_contradict_as_others_do(write, other):
    with pytest.raises(pkgbatch.PlanError, match="no requisite orders the two"):
        load(write("p.json", {"states": [state("a", "ver=1.2"), state("b", other)]}))


@pytest.mark.parametrize(
    "items", [[f"ver>={n}" for n in range(101)], ["ver" + ",".join(f"!={n}" for n in range(21))]]
)
def test_inline_versions_keep_to_the_limits(write, items):
    states = [state(f"s{n}", item) for n, item in enumerate(items)]
    with pytest.raises(pkgbatch.PlanError, match="over the limit"):
        load(write("p.json", {"states": states}))


@pytest.mark.parametrize("text", ["", " \n", "\ufeff", "---\n# nothing\n"])
def test_a_plan_of_empty_files_alone_is_refused(write, text):
    with pytest.raises(pkgbatch.PlanError, match=r"a\.yaml: the file is empty"):
        load(write("a.yaml", text), write("b.json", ""))
    assert load("a.yaml", write("c.yaml", "states: []")).states == ()
    assert len(load("a.yaml", packages=["jq"]).states) == 1


def test_defaults_leave_a_loaded_states_paths_where_they_were(write, tmp_path):
    loaded = load(write("far/p.yaml", "packages: [./acme.deb]"))
    (copy,) = pkgbatch.Plan(states=loaded.states, defaults={"recommends": False}).states
    assert (copy.recommends, copy.directory("packages", 0)) == (False, str(tmp_path / "far"))


@pytest.mark.parametrize("own", [{"recommends": True}, {"from_repo": "backports"}])
def test_a_removal_joins_a_batch_whatever_the_defaults(own):
    states = [state("old", ensure="removed"), state("new", **own)]
    (batch,) = pkgbatch.preview(pkgbatch.Plan(states=states, defaults={"recommends": False}))
    assert [state.id for state in batch.states] == ["old", "new"]


@pytest.mark.parametrize("ensure", ["installed", "removed"])
def test_every_spelling_that_loaded_as_a_name_still_loads(write, ensure):
    names = ["jq=", "jq=latest", "sl=1", "sl>=1", "=1", "@", "@kit", "./a.deb", "a*", "(a)", "a>b"]
    mixed = [
        {"name": "@kit", "version": "1"},
        {"name": "./a.deb", "arch": "i386"},
        pin("bc=1", "2"),
    ]
    states = [state(f"s{n}", item, ensure=ensure) for n, item in enumerate(names + mixed)]
    plan = load(write("p.json", {"states": [*states, state("other", "jq", ensure="purged")]}))
    assert [s.packages[0].name for s in plan.states[: len(names)]] == names
    assert (
        pkgbatch.apply(plan, provider=MemoryProvider(), dry_run=True).state("s1").reason
        == "unsupported"
    )


def test_a_typo_in_without_warns(write):
    write("base.yaml", "packages: [nano, jq]")
    plan = load("base.yaml", write("web.yaml", "states:\n- {id: packages, without: [nanoo, jq]}"))
    warning = "web.yaml:2: without: the state does not inherit 'nanoo' (did you mean 'nano'?)"
    assert plan.warnings == (warning,)
