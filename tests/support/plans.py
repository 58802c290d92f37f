"""Short ways to write states."""


def state(name, *packages, **options):
    """With no packages given, the one that the state is named after."""
    return {"id": name, "packages": list(packages or [name]), **options}


def step(name, run="true", **options):
    return {"id": name, "run": run, **options}


def once(name, run="true", **options):
    """A step that a second run passes over."""
    return step(name, f"{run} && touch /tmp/{name}.done", creates=f"/tmp/{name}.done", **options)


def pin(name, version):
    return {"name": name, "version": version}


def new(version="1.0-1"):
    return ("", version)


def gone(version="1.0-1"):
    return (version, "")


def statuses(report):
    return [result.status for result in report.states]


def reasons(report):
    return {result.id: result.reason for result in report.states if result.reason}


def action(name, **fields):
    """A custom step that the function of this name serves."""
    return {"id": name, "use": name, **fields}
