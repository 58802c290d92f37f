"""The rules of docs/contributing.md."""

import ast
import importlib
import re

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
    "pkgbatch.text",
]
LAYERS = """
    text errors os_release report events filesystem protocol workers
    plan loading scheduling providers footprints engine features output api
    cli integrations __main__
""".split()  # noqa: SIM905


def imports(folder=""):
    """The importing module, the imported one, and the name."""
    for path in (ROOT / "pkgbatch" / folder).rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "pkgbatch":
                yield from ((module, node.module, alias.name) for alias in node.names)


def layer(module):
    return next((n for n, name in enumerate(LAYERS) if module.startswith(f"pkgbatch.{name}")), None)


def test_imports_point_one_way():
    inner = [
        pair for *pair, _ in imports() if pair[0] != "pkgbatch.__init__" and pair[1] != "pkgbatch"
    ]
    upward = [pair for pair in inner if layer(pair[1]) > layer(pair[0])]
    assert [pair for pair in upward if not re.match(r"pkgbatch.(engine|features)", pair[0])] == []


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
    calls = re.compile(r"(?:provider|real)\.(?:lock|load|solve|commit|release)\b")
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
RECORDS = [
    *(WANT, ENTRY, FAULT, records.Scope(max_age=0, dry_run=True), records.Folders("/a", "/b")),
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
    records.Transcript("said", {"jq": ("/etc/jq.rpmnew",)}),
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
