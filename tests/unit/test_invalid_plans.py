"""What is refused, and how the refusal reads."""

import json
import resource
from random import Random

import pytest

from pkgbatch import Plan, PlanError, load
from pkgbatch.loading.layers import KEYS
from pkgbatch.loading.validation import keys_of
from pkgbatch.plan.states import Package, PackageState, Step
from tests.support.plans import pin, state, step


def problems(*paths):
    with pytest.raises(PlanError) as refusal:
        load(*paths)
    return list(map(str, refusal.value.problems))


def test_all_problems_are_listed_at_once_with_file_and_line(write):
    plan = """\
oder: graph
states:
  - id: tools
    pakages: [jq]
  - id: web
    packages: [{name: nginx, verison: 1}]
    hold: maybe
  - id: reload
    run: systemctl reload nginx
    run: again
    require: [tools, webb]
  - {id: web, run: x}
  - {id: a, run: x, require: b}
  - {id: b, run: x, onchanges: a}
"""
    assert problems(write("p.yaml", plan)) == [
        "p.yaml:1: unknown key 'oder' (did you mean 'order'?)",
        "p.yaml:4: state 'tools': unknown key 'pakages' (did you mean 'packages'?)",
        "p.yaml:6: state 'web': unknown key 'verison' in a package (did you mean 'version'?)",
        "p.yaml:7: state 'web': hold: must be true or false",
        "p.yaml:10: duplicate key 'run', first written on line 9",
        "p.yaml:11: state 'reload': require names the unknown state 'webb' (did you mean 'web'?)",
        "p.yaml:12: duplicate id 'web', first used on line 5",
        "p.yaml:13: state 'a': requisite cycle: a -> b -> a",
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("p.json", '{"packages": [\n"a",\n]}', "p.json:2: invalid JSON: trailing comma"),
        ("p", '{"packages": ["a"],\n}', "p:1: invalid JSON: trailing comma"),
        ("p.json", '{"packages": ["a"],\n"packages": []}', "p.json:2: duplicate key 'packages'"),
        ("p.json", '{\n// why\n"packages": []}', "JSON has no comments"),
        ("p.json", '["a"]', "a plan is a mapping"),
        ("p.yaml", "packages:\n\t- a", "indent with spaces, not tabs"),
        ("p.yaml", "states:\n- id:\xa0a\n  run: x", "p.yaml:3: invalid YAML"),
        ("p.yaml", "states:\n- id:\xa0a\n  run: x", "no-break space"),
        ("p.yaml", "states:\n- id: a\n  packages:\xa0['a${b}']\n  hold: true", "no-break space"),
        ("p.yaml", "```yaml\npackages: [jq]\n```", "Markdown"),
        ("p.yaml", "packages: [a]\n---\npackages: [b]", "p.yaml:3: a second YAML document"),
        ("p.yaml", "packages: !!python/object/apply:os.system [id]", "tag"),
        ("p.yaml", "packages: &a [*a]", "no finished anchor"),
        ("p.yaml", "packages: [null]", "quote it"),
        ("p.yaml", "packages: jq tree", "'jq tree' is not a package name"),
        ("p.yaml", "packages: {jq: latest}", "write `ensure: latest`"),
        ("p.yaml", "packages: {jq: '>=1*'}", "both a wildcard and >="),
        ("p.yaml", "packages: {install: [a], remvoe: [b]}", "did you mean 'remove'"),
        ("p.yaml", b"\npackages: [caf\xe9]", "p.yaml:2: not valid UTF-8"),
        ("p.yaml", "include: nowhere.yaml", "p.yaml:1: cannot read 'nowhere.yaml': No such file"),
        ("p.yaml", "include: p.yaml", "p.yaml:1: include cycle: p.yaml -> p.yaml"),
        ("p.yaml", "states: [{id: s, run: x, hold: true}]", "a step does not take 'hold'"),
        ("p.yaml", "states: [{id: s, run: x, onlyif: [a, b]}]", "onlyif: must be text"),
        ("p.yaml", "states: [{id: s, run: x, timeout: 0}]", "timeout: must be greater than 0"),
        ("p.yaml", "states: [{id: s, use: ../x}]", "is not a step name"),
        ("p.yaml", "states: [{id: s, packages: a, from_repo: '/.*/'}]", "is not a release"),
        ("p.yaml", "states: [{id: s, packages: a, ensure: removed, hold: yes}]", "cannot be held"),
        ("p.yaml", "states: [{id: s, packages: [{name: {deb: a}}]}]", "the keys apt and rpm"),
        ("p.yaml", 'states: [{id: "\\e[2J", packages: "\\0"}]', r"state '\x1b[2J'"),
    ],
)
def test_the_message_names_the_place_and_the_cause(write, name, text, expected):
    assert expected in problems(write(name, text))[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (state("a", pin("p", "1.0")), state("b", pin("p", "2.0"))),
        (state("a", pin("p", "1.0")), state("b", pin("p", "1.0.1"))),
        (state("a", pin("p", "1:1.0")), state("b", pin("p", "2:1.0"))),
        (state("a", pin("p", "1.*")), state("b", pin("p", "2.*"))),
        (state("a", pin("p", ">=2")), state("b", pin("p", "<2"))),
        (state("a", pin("p", "1.0")), state("b", "p", ensure="latest")),
        (state("a", "p"), state("b", {"name": {"rpm": "p"}}, ensure="purged")),
        (state("a", "p", hold=True), state("b", "p", hold=False)),
    ],
)
def test_contradictions_are_invalid_unless_ordered(one, other):
    with pytest.raises(PlanError, match=r"state 'b' wants .* but state 'a' wants"):
        Plan(states=[one, other])
    assert Plan(states=[one, step("s", require="a"), {**other, "require": "s"}])
    assert Plan(states=[one, step("s"), other], order="declared")


@pytest.mark.parametrize(
    "other",
    [
        state("b", "p"),
        state("b", pin("p", "1.0-3")),
        state("b", pin("p", "4:1.0")),
        state("b", pin("p", "1*")),
        state("b", {"name": "p", "version": "2", "arch": "i386"}),
        state("b", pin("p", "0.9"), ensure="removed"),
    ],
)
def test_compatible_wishes_are_valid(other):
    assert len(Plan(states=[state("a", pin("p", "1.0")), other]).states) == 2


def test_declared_order_refuses_a_requisite_that_points_across_a_step():
    with pytest.raises(PlanError, match="with order: declared"):
        Plan(states=[state("a", require="s"), step("s")], order="declared")


def alias_bomb():
    levels = [f"x-{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["x-0: &l0 [a]", *levels, "packages: *l11"])


def shared_list():
    names = ", ".join(f"p{n}" for n in range(1500))
    states = "".join(f"- {{id: s{n}, packages: *all}}\n" for n in range(1500))
    return f"x-all: &all [{names}]\nstates:\n{states}"


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (600 * 2**20,) * 2)


@pytest.mark.parametrize(
    ("name", "make", "limit"),
    [
        ("p.yaml", alias_bomb, "2,500,000 values"),
        ("p.json", lambda: '{"packages": [' + "[]," * 20_000_000 + "[]]}", "2,500,000 values"),
        ("p.json", lambda: " " * (65 * 2**20), "64 MiB"),
        ("p.json", lambda: "[" * 100_000 + "]" * 100_000, "50 levels"),
        ("p.yaml", lambda: "- " * 100_000, "50 levels"),
        (
            "p.yaml",
            lambda: "x-0: &l0 []\n" + "".join(f"x-{n}: &l{n} [*l{n - 1}]\n" for n in range(1, 99)),
            "50 levels",
        ),
        (
            "p.json",
            lambda: json.dumps({"states": [{"id": f"s{n}"} for n in range(200_001)]}),
            "200,000 states",
        ),
        ("p.yaml", shared_list, "500,000 packages"),
        ("p.json", lambda: {"packages": {"a": ",".join(["!=1"] * 3000)}}, "20 comparisons"),
        (
            "p.json",
            lambda: {"states": [state(f"s{n}", pin("a", f">={n}")) for n in range(3000)]},
            "100 different versions",
        ),
    ],
    ids=[
        *("aliases", "values", "bytes", "json-depth", "yaml-depth", "alias-depth", "states"),
        *("packages", "comparisons", "versions"),
    ],
)
def test_past_a_limit_comes_a_refusal_within_a_memory_cap(write, cli_process, name, make, limit):
    done = cli_process("validate", "--plan", write(name, make()), preexec_fn=cap_memory)
    assert done.returncode == 2
    assert f"over the limit of {limit}" in done.stderr


def test_a_version_of_endless_spaces_is_refused(write):
    """A pattern that backtracked would not finish."""
    (problem,) = problems(write("p.json", {"packages": {"a": " " * 1_000_000 + "!"}}))
    assert "is not a version" in problem


def test_an_endless_file_is_refused():
    assert "64 MiB" in problems("/dev/zero")[0]


@pytest.mark.parametrize("count", [10_000, pytest.param(100_000, marks=pytest.mark.long)])
def test_a_huge_plan_loads(write, cli_process, count):
    states = [state(f"p{n}", require=[f"p{n // 2}"] * (n > 0)) for n in range(count)]
    done = cli_process("validate", "--plan", write("p.json", json.dumps({"states": states})))
    assert done.stdout == f"The plan is valid: {count} states.\n"


WORDS = [
    *(*KEYS, *keys_of(PackageState), *keys_of(Step), *keys_of(Package), "repository"),
    *("without", "merge", "replace", "install", "remove", "apt", "a", "\0", "\ud800", "", "1*"),
]
SCALARS = [None, True, False, 0, -1, 7, 10**30, 0.5, 1e308, float("inf"), float("nan")]
SYNTAX = [*"[]{},\n\"'#|!?", ": ", "- ", "  ", "&a ", "*a", "<<: ", "---\n", '"\\U7fffffff"']


def random_value(chance, depth):
    shape = chance.choice(["word", "word", "scalar", "list", "mapping"] if depth else ["word"])
    if shape == "list":
        return [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if shape == "mapping":
        return random_mapping(chance, depth - 1)
    return chance.choice(WORDS if shape == "word" else SCALARS)


def random_mapping(chance, depth=3):
    return {key: random_value(chance, depth) for key in chance.sample(WORDS, chance.randrange(5))}


def random_layer(chance):
    shape = chance.choice(["keys", "state", "state", "syntax", "bytes"])
    if shape == "keys":
        return {chance.choice(KEYS): random_value(chance, 3), **random_mapping(chance)}
    if shape == "state":
        kind = chance.choice(["packages", "run", "use", "repository"])
        return {"states": [{"id": "a", kind: random_value(chance, 3), **random_mapping(chance)}]}
    if shape == "syntax":
        parts = chance.choices([*WORDS, *SYNTAX * 4], k=chance.randrange(12))
        return "".join(parts).encode(errors="replace")
    return chance.randbytes(chance.randrange(12))


def test_no_input_raises_anything_but_a_plan_error(write):
    """The inputs come from `Random`, since Hypothesis takes far longer to make them."""
    refused = 0
    for chance in map(Random, range(1000)):
        names = [f"{n}.{chance.choice(['json', 'yaml'])}" for n in range(chance.randint(1, 2))]
        try:
            load(*(write(name, random_layer(chance)) for name in names))
        except PlanError as error:
            assert all(str(problem).isprintable() for problem in error.problems)  # noqa: PT017
            refused += 1
    assert 0 < refused < 1000
