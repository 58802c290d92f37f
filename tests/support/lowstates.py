"""Salt's compiled states and packages' footprints in memory, and what `explain` makes of them."""

from io import BytesIO

from pkgbatch.footprints import Footprint
from pkgbatch.footprints.contents import Contents
from pkgbatch.integrations.salt import minion_settings
from pkgbatch.integrations.salt.explanation import Minion, explain
from pkgbatch.integrations.salt.ordering.minion_policy import MinionPolicy


def low(function, name, sls="one", **arguments):
    state, fun = function.split(".")
    return {"state": state, "fun": fun, "name": name, "__id__": name, "__sls__": sls, **arguments}


def pkg(name, **arguments):
    return low("pkg.installed", name, **arguments)


def footprint(package, *paths, script=None, files=None, host_triggers=(), **fields):
    """A path that ends in a slash is a folder, and `files` maps paths to their text."""
    files = files or {}
    contents = Contents(
        package,
        files={path for path in (*paths, *files) if not path.endswith("/")},
        folders={path.rstrip("/") for path in paths if path.endswith("/")},
        scripts=[script] if script else [],
        **fields,
    )
    for path, text in files.items():
        contents.scan(path, BytesIO(text.encode()))
    return Footprint([contents], host_triggers)


def explained(*lows, family="apt", aggregate=False, archives=(), sources=None, **chosen):
    """`archives` are footprints, each for the state of its package's name."""

    def read_footprints(chunks):
        by_name = {each.packages[0]: each for each in archives}
        return {c.tag: by_name[c.low["name"]] for c in chunks if c.low["name"] in by_name}

    def read_source(source, _):
        return (sources or {}).get(source, "")

    numbered = [{"order": 10_000 + n, **chunk} for n, chunk in enumerate(lows)]
    policy = MinionPolicy(
        minion_settings.read({"pkgbatch": chosen}), family, aggregate, read_source
    )
    return explain(numbered, Minion(policy, read_footprints=read_footprints))


def batches(*lows, **chosen):
    found = explained(*lows, **chosen)["batches"]
    return [[label.split()[1] for label in batch["states"]] for batch in found]


def passes(between, **chosen):
    return "b" in batches(pkg("a"), between, pkg("b"), **chosen)[0]
