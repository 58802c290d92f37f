import pytest

import pkgbatch
from pkgbatch import Change, ModuleState, Plan, PlanError
from tests.support.memory import Build, MemoryProvider
from tests.support.memory_modules import ModularMachine, ModularProvider
from tests.support.plans import state

STREAMS = {
    "runtime:18": {},
    "runtime:20": {},
    "runtime:22": {},
    "tongue:1": {},
    "tongue:2": {},
    "binding:1": {"tongue": "1"},
    "binding:2": {"tongue": "2"},
}


@pytest.fixture
def machine():
    builds = [Build("runtime", version) for version in ("16", "18", "20")]
    builds += [Build("runtime", "22", fault="untrusted"), Build("clinger", requires="runtime<20")]
    return ModularMachine(builds, streams=dict(STREAMS))


@pytest.fixture
def provider(machine):
    return ModularProvider(machine)


def module(name, **keys):
    return {"id": "m", "module": name, **keys}


def undo(machine, *number, **options):
    return pkgbatch.undo(*number, provider=ModularProvider(machine), **options).states[0]


def test_a_stream_is_enabled_before_a_batch_that_is_written_above_it(apply, machine):
    report = apply(state("runtime"), module("runtime:20"))
    assert (machine.choices, machine.versions) == ({"runtime": "20"}, {"runtime": "20"})
    assert report.state("m").comment == "enabled runtime:20"
    assert report.state("m").modules == {"runtime": Change(old="", new="20")}
    assert len(report.transactions) == 1


def test_a_converged_module_state_loads_no_metadata(apply, machine, provider):
    machine.enable("runtime:20").have("runtime=20")
    report = apply(module("runtime:20"))
    assert (report.state("m").comment, provider.loads) == ("already enabled: runtime:20", 0)


def test_a_dry_run_solves_under_the_stream_and_stores_nothing(apply, machine):
    report = apply(module("runtime:20"), state("runtime"), dry_run=True)
    assert report.state("runtime").changes == {"runtime": Change(old="", new="20")}
    assert not report.state("runtime").uncertain
    assert (report.state("m").comment, machine.choices) == ("would enable runtime:20", {})


@pytest.mark.parametrize(("old", "new"), [("18", "20"), ("20", "18")])
def test_a_switch_takes_the_installed_packages_along(apply, machine, old, new):
    machine.enable(f"runtime:{old}").have(f"runtime={old}")
    result = apply(module(f"runtime:{new}")).state("m")
    assert (machine.choices, machine.versions) == ({"runtime": new}, {"runtime": new})
    assert result.comment.startswith(f"switched runtime from {old} to {new}; ")
    assert result.changes == {"runtime": Change(old=old, new=new)}


def test_a_switch_that_was_cut_short_is_finished(apply, machine):
    machine.enable("runtime:20").have("runtime=18")
    assert apply(module("runtime:20")).state("m").status == "changed"
    assert machine.versions == {"runtime": "20"}


def test_enabling_moves_no_package_and_names_those_outside(apply, machine):
    machine.have("runtime=16")
    comment = apply(module("runtime:20")).state("m").comment
    assert "not from runtime:20: runtime" in comment
    assert machine.versions == {"runtime": "16"}


@pytest.mark.parametrize(
    ("obstacle", "stream", "reason"),
    [("held", "20", "held"), ("clinger", "20", "would_remove"), (None, "22", "untrusted")],
)
def test_a_switch_whose_packages_cannot_move_leaves_the_stream(
    apply, machine, obstacle, stream, reason
):
    machine.enable("runtime:18").have("runtime=18", *["clinger"] * (obstacle == "clinger"))
    machine.held.update(["runtime"] * (obstacle == "held"))
    result = apply(module(f"runtime:{stream}")).state("m")
    assert (result.reason, result.modules) == (reason, {})
    assert (machine.choices, machine.versions["runtime"]) == ({"runtime": "18"}, "18")
    assert pkgbatch.find_run().modules == {}
    assert "allow_remove" not in result.comment


@pytest.mark.parametrize(
    ("ensure", "choices"), [("disabled", {"runtime": "disabled"}), ("reset", {})]
)
def test_leaving_a_stream_names_the_packages_that_stay(apply, machine, ensure, choices):
    machine.enable("runtime:18").have("runtime=18")
    result = apply(module("runtime", ensure=ensure)).state("m")
    assert result.comment.startswith(f"{ensure} runtime; still installed from runtime:18")
    assert (machine.choices, machine.versions) == (choices, {"runtime": "18"})


def test_the_streams_that_one_needs_are_enabled_with_it(apply, machine):
    assert apply(module("binding:1")).state("m").modules.keys() == {"binding", "tongue"}
    assert machine.choices == {"binding": "1", "tongue": "1"}


@pytest.mark.parametrize(
    ("enabled", "asked"),
    [
        (["tongue:2"], module("binding:1")),
        (["tongue:1", "binding:1"], module("tongue:2")),
        (["tongue:1", "binding:1"], module("tongue", ensure="disabled")),
    ],
)
def test_streams_that_do_not_fit_together_are_refused(apply, machine, enabled, asked):
    before = machine.enable(*enabled).choices
    result = apply(asked).state("m")
    assert (result.reason, machine.choices) == ("unsolvable", before)
    assert "binding:1 needs tongue:1; add a module state for each" in result.comment


@pytest.mark.parametrize("order", [1, -1])
def test_two_modules_that_can_only_switch_together_do(apply, machine, order):
    machine.repository += [
        Build(name, version) for name in ("tongue", "binding") for version in "12"
    ]
    machine.metadata = machine.repository
    machine.enable("tongue:1", "binding:1").have("tongue=1", "binding=1")
    states = [module("tongue:2"), {"id": "b", "module": "binding:2"}][::order]
    assert not apply(states[0], {**states[1], "unless": "true"}).ok
    report = apply(*states)
    assert (report.ok, len(report.transactions)) == (True, 1)
    assert machine.choices == machine.versions == {"tongue": "2", "binding": "2"}


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (module("runtime:21"), "has no stream 21; it has 18, 20, 22"),
        (module("runtmie:20"), "did you mean 'runtime'"),
        (module("runtmie", ensure="disabled"), "no module is named runtmie"),
    ],
)
def test_what_the_repositories_lack_is_not_stored(apply, machine, asked, words):
    result = apply(asked).state("m")
    assert (result.reason, machine.choices) == ("not_found", {})
    assert words in result.comment


def test_without_any_modules_none_needs_to_be_disabled(apply, machine):
    machine.streams.clear()
    assert apply(module("runtime", ensure="disabled")).state("m").status == "unchanged"
    machine.dead["vendor"] = "skippable"
    assert apply(module("runtime", ensure="disabled")).state("m").reason == "repository"


def test_a_setting_that_the_host_did_not_keep_is_a_failure(apply, machine):
    machine.forgetful = True
    assert "did not record" in apply(module("runtime:20")).state("m").comment


def test_it_means_nothing_on_apt(apply, machine):
    report = pkgbatch.apply(Plan(states=[module("runtime:20")]), provider=MemoryProvider(machine))
    assert (report.state("m").status, machine.choices) == ("unchanged", {})


def test_undo_takes_back_a_switch_and_a_second_undo_brings_it_back(apply, machine):
    machine.enable("runtime:18").have("runtime=18")
    apply(module("runtime:20"))
    assert undo(machine, dry_run=True).comment.startswith("would switch runtime from 20 to 18")
    assert undo(machine).modules == {"runtime": Change(old="20", new="18")}
    assert (machine.choices, machine.versions) == ({"runtime": "18"}, {"runtime": "18"})
    undo(machine)
    assert (machine.choices, machine.versions) == ({"runtime": "20"}, {"runtime": "20"})


def test_a_run_that_only_set_a_module_is_the_last_run(apply, machine):
    apply(module("runtime", ensure="disabled"))
    assert (undo(machine).comment, machine.choices) == ("reset runtime", {})


def test_undo_refuses_a_module_that_was_set_anew(apply, machine):
    apply(module("runtime:20"))
    assert undo(machine.enable("runtime:18")).reason == "drift"
    assert machine.choices == {"runtime": "18"}


def test_an_undo_that_cannot_get_the_old_build_leaves_the_stream(apply, machine):
    machine.enable("runtime:18").have("runtime=18")
    apply(module("runtime:20"))
    machine.metadata = machine.repository = [Build("runtime", "20")]
    assert (undo(machine).reason, machine.choices) == ("not_found", {"runtime": "20"})


def test_export_begins_with_the_modules(machine, provider):
    machine.enable("runtime:20").have("runtime=20")
    first, second = pkgbatch.export(provider=provider).states
    assert first == ModuleState(id="module runtime", module="runtime:20")
    assert (second.id, second.require) == ("runtime", (first.id,))


def test_a_stream_that_was_mistyped_by_hand_is_named_and_can_be_replaced(apply, machine, provider):
    machine.enable("runtime:20 # new")
    with pytest.raises(pkgbatch.StartError, match="'runtime:20 # new' is not a module"):
        pkgbatch.export(provider=provider)
    assert apply(module("runtime:20")).ok
    assert pkgbatch.find_run().modules["runtime"].before.stream == "20 # new"


def test_a_lock_has_the_stream_and_is_refused_for_another(apply, machine, provider):
    lock = pkgbatch.lock(Plan(states=[module("runtime:20"), state("runtime")]), provider=provider)
    assert [(package.name, package.version) for package in lock.packages] == [("runtime", "20")]
    assert machine.choices == {}
    with pytest.raises(PlanError, match="only the plan has 'module runtime:18 enabled'"):
        apply(module("runtime:18"), state("runtime"), locked=lock)


def test_a_lock_lets_a_switch_downgrade_the_modules_packages(apply, machine, provider):
    machine.enable("runtime:20").have("runtime=20")
    states = [module("runtime:18"), state("runtime")]
    assert apply(*states, locked=pkgbatch.lock(Plan(states=states), provider=provider)).ok
    assert machine.versions == {"runtime": "18"}


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (module("runtime"), "name the stream to enable"),
        (module("runtime:20", ensure="disabled"), "so write only runtime"),
        (module("runtime:20/server"), "put '@runtime:20/server' in packages"),
        (module("../x:1"), "is not a module"),
        (module("run*:20"), "is not a module"),
        (module("runtime:20\nstate=disabled"), "is not a module"),
    ],
)
def test_a_misspelt_module_says_what_to_write(written, words):
    with pytest.raises(ValueError, match=words):
        ModuleState(**written)


@pytest.mark.parametrize(
    "rival",
    [
        {"id": "r", "module": "runtime:18"},
        {"id": "r", "module": "runtime", "ensure": "disabled"},
        {"id": "r", "packages": ["@runtime:18/server"]},
    ],
)
def test_two_choices_for_one_module_need_a_requisite(rival):
    with pytest.raises(PlanError, match="but 'm' wants runtime:20 enabled"):
        Plan(states=[module("runtime:20"), rival])
    assert Plan(states=[module("runtime:20"), {**rival, "require": "m"}]).states
