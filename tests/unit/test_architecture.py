"""These tests hold the source to the rules of docs/contributing.md."""

import ast
import importlib
import re
from collections import defaultdict
from functools import cache

import pytest

import pkgbatch
from containers.images import ROOT
from pkgbatch.protocol import records
from pkgbatch.protocol.encoding import decode, encode

PUBLIC = [
    "pkgbatch",
    "pkgbatch.events",
    "pkgbatch.footprints",
    "pkgbatch.output",
    "pkgbatch.providers",
    "pkgbatch.providers.lookup",
    "pkgbatch.text",
]
LAYERS = """
    text errors os_release report events filesystem protocol inventory workers
    plan loading scheduling providers footprints
    engine.context engine.values engine.plan_progress engine.hooks engine.host engine.transaction
    engine.batches engine.uncertainty engine.results engine.core
    features.extras features.foreign_architectures features.querying
    features.stored features.steps features.repositories features.modularity features.archives
    features.history features.lockfile
    output api cli integrations __main__
""".split()  # noqa: SIM905

PER_MANAGER = """
    backend callbacks catalogue configuration database dry_run_copy exact_builds inspection
    group_records installing logs metadata module_streams offers reasons repair saved_archives
    security selection solver solving transcript verification version_locks whole_host worker
    DownloadCallbacks SecurityFixes Selection Solver TransactionCallbacks WholeHostSelection
""".split()  # noqa: SIM905
"""Each of these modules and classes does one job, for one package manager."""


@cache
def declarations():
    """Maps each module to its imports and its classes."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): [
            node
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, (ast.ImportFrom, ast.ClassDef))
        ]
        for path in (ROOT / "pkgbatch").rglob("*.py")
    }


def imports(folder=""):
    """Yields the importing module, the imported one, and the name."""
    for module, nodes in declarations().items():
        for node in nodes:
            is_ours = isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "pkgbatch"
            if is_ours and module.startswith(f"pkgbatch.{folder}"):
                yield from ((module, node.module, alias.name) for alias in node.names)


def layer(module):
    places = [n for n, name in enumerate(LAYERS) if module.startswith(f"pkgbatch.{name}")]
    assert places, f"add {module} to LAYERS"
    return places[0]


def test_imports_point_one_way():
    upward = {
        (module, source)
        for module, source, name in imports()
        if module != "pkgbatch.__init__" and source != "pkgbatch"
        if layer(f"{source}.{name}") > layer(module)
    }
    # The hooks name the host and its surveyor only in their type annotations.
    named = ("pkgbatch.engine.host.host", "pkgbatch.engine.host.surveyor")
    assert upward == {("pkgbatch.engine.hooks", module) for module in named}


def test_the_engine_imports_no_feature_and_only_the_api_joins_them():
    users = {module for module, source, _ in imports() if source.startswith("pkgbatch.features")}
    outside = {module for module in users if not module.startswith("pkgbatch.features")}
    expected = ("__init__", "api.apply", "api.session", "output")
    assert outside == {f"pkgbatch.{name}" for name in expected}


def classes():
    for module, nodes in declarations().items():
        yield from ((module, node) for node in nodes if isinstance(node, ast.ClassDef))


def repeated(places):
    """Returns the names that stand in several places, unless those are a manager's own each."""
    by_name = defaultdict(list)
    for name, place in places:
        by_name[name].append(place)
    return {
        name: found
        for name, found in by_name.items()
        if len(found) > 1
        if name not in PER_MANAGER or not all(p.startswith("pkgbatch.workers.") for p in found)
    }


def test_no_module_name_has_two_meanings():
    modules = {module.removesuffix(".__init__") for module in declarations()}
    assert repeated((module.rpartition(".")[2], module) for module in modules).keys() == {
        "host",  # The package is named after its main module.
        "install",  # Ansible needs an action and a module of one name.
        "states",  # Salt's loader needs this name.
    }


def test_no_class_name_has_two_meanings():
    assert repeated((node.name.lstrip("_"), module) for module, node in classes()) == {}


def test_nothing_extends_a_session_or_the_engine():
    bases = {ast.unparse(base).split(".")[-1] for _, node in classes() for base in node.bases}
    assert bases.isdisjoint({"Session", "Engine"})


def test_type_checkers_are_given_the_names_that_are_exported():
    declared = {name for module, _, name in imports() if module == "pkgbatch.__init__"}
    assert declared == set(pkgbatch.__all__)


@pytest.mark.parametrize("folder", ["cli", "integrations"])
def test_front_ends_use_public_names_only(folder):
    def is_public(module, name):
        exported = module in PUBLIC and name in importlib.import_module(module).__all__
        return exported or f"{module}.{name}" in (*PUBLIC, "pkgbatch.__version__")

    used = [(m, name) for _, m, name in imports(folder) if not m.startswith(f"pkgbatch.{folder}")]
    assert used
    assert [pair for pair in used if not is_public(*pair)] == []


def test_only_the_host_calls_a_provider():
    files = (ROOT / "pkgbatch/engine").rglob("*.py")
    calls = re.compile(r"(?:provider|real|require\(.*\))\.(?:lock|load|solve|commit|release)\b")
    assert sorted(f.name for f in files if calls.search(f.read_text())) == [
        "dry_run.py",
        "host.py",
    ]


def test_everything_exported_can_be_imported():
    for module in map(importlib.import_module, PUBLIC):
        assert [name for name in module.__all__ if not hasattr(module, name)] == []
    assert not hasattr(pkgbatch, "Nothing")


WANT = records.Want("name", "caf\xe9", "latest", ((">=", "1"), ("<", "2")), "i386", "main", True)
ENTRY = records.Entry(("1", "2"), "installed", True)
FAULT = records.Fault("script", ("jq",), "two\nlines")
SAVED = records.SavedArchive(records.Build("jq", "1", "all"), "/jq.deb", True)
RECORDS = [
    *(WANT, ENTRY, FAULT, records.Scope(max_age=0, dry_run=True), records.Folders(*"abc")),
    records.Database({"dict": ENTRY, "Entry": records.Entry()}, "trouble", True),
    records.Standing("met", ("jq",), "1", "why", "held", "note", (("jq", "2"),)),
    records.Update("jq", "2", True, "held", True),
    records.Metadata(True, (FAULT,), ("main",), ("main",), {"main": ("debian",)}),
    records.Solution({"jq": ENTRY}, (("jq",),), {"jq": ("lib",)}, {}, ("a",), ("b",), {"jq": "c"}),
    WANT._replace(keeps_mark=True, left_alone=(("kern*", "excluded"),)),
    records.Options(False, "main", (("A", "b"),)),
    records.Layout("/sources", "/pins", "/keys"),
    records.PinCheck(("release o=Acme",), "", (600,)),
    records.Answer("a/b", None, "c"),
    records.Scripts((("A", "b"),), False, (records.Answer("a/b", "string", "c"),)),
    records.Judgement((records.Standing("unmet", ("jq",)),), ("a/b",)),
    records.Build("jq", "1", "all", "main", "sha256:00", ("lib",)),
    records.Downloads((SAVED,), (FAULT,)),
    SAVED,
    records.Size(1, -2),
    records.Offer("jq", "2", "main", True, True, "2", ("old",)),
    records.Offers((records.Offer("jq"),), 1.5),
    records.Transcript("said", {"jq": ("/etc/jq.rpmnew",)}),
    records.ModuleSetting("20", ("common",)),
    records.Stream("nodejs", "20", True, {"platform": ("el9",)}, ("common",)),
    records.Commit(True, (FAULT,)),
    records.Call("solve", {"wants": (WANT,), "keep": ()}),
    *(
        records.ProgressUpdate("install", "jq", 0.5),
        records.Reply(None),
        records.Error("locked", "x"),
    ),
]


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: type(record).__name__)
def test_a_record_crosses_the_wire_whole_and_by_name(record):
    line = encode(record)
    assert (repr(decode(line)), line.count(b"\n")) == (repr(record), 1)
    assert all(f'"{name}":'.encode() in line for name in record._fields)


def test_every_record_is_tried():
    defined = {value for value in vars(records).values() if hasattr(value, "_fields")}
    assert defined == set(map(type, RECORDS))
