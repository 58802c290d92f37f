"""Trees in which a package must not move, or must be reported with care. Stock Salt is the judge.

Each test also says what stock Salt does, to show that the order matters in its tree.
"""

import pytest

from tests.support import cast, scenes
from tests.support.differences import differences, in_words
from tests.support.outcomes import Tree, outcome_of, stock_outcome_of
from tests.support.scenes import managed, put
from tests.support.sls import changed, declare, handler, installed, run
from tests.support.trees import MODES

AFTER_AGATE = {"require": ["agate"]}


def on(*providers, usually=None):
    """Only the test on the manager `usually` is part of the default run."""
    chosen = providers or ("apt", "dnf", "dnf5")
    marked = [pytest.param(p, marks=[] if p == usually else [pytest.mark.long]) for p in chosen]
    return pytest.mark.parametrize("provider", marked)


@pytest.fixture
def apply(provider):
    def both(states, mode="auto", **details):
        """The states follow a plain package, which could take later ones with it."""
        tree = Tree({"s": {"agate": installed(), **states}}, **details)
        stock = stock_outcome_of(tree, 3008, provider)
        ours = outcome_of(tree, 3008, provider, **MODES[mode])
        found = differences(ours, stock)
        assert not found, in_words(found)
        return ours

    return both


def contents(outcome, path):
    return outcome.files[path].split(" ", 2)[2].strip()


def output(outcome, name):
    return contents(outcome, f"/var/log/{name}-post.out")


@on()
def test_packages_pass_states_that_do_not_concern_them(apply):
    states = {
        "role": managed("/etc/role.conf"),
        "pearl": installed(),
        "staff": declare("group.present", name="clerks"),
        "heron": installed(),
    }
    assert apply(states).transactions == 1


@on(usually="apt")
def test_a_server_is_set_up_after_a_file_that_only_its_client_names(apply):
    states = {
        "eyrie": installed(),
        "settings": managed(cast.READERS["osprey"], require=["eyrie"]),
        "osprey": installed(),
    }
    assert output(apply(states), "osprey") == "ours"


@on()
def test_a_file_that_is_never_replaced_comes_before_the_script_that_would_make_it(apply):
    path = cast.OWNERS["elm"]
    outcome = apply({"settings": managed(path, replace=False, **AFTER_AGATE), "elm": installed()})
    assert contents(outcome, path) == "ours"


@on()
def test_pip_does_not_find_a_later_packages_module(apply):
    states = {"ladle": scenes.pip_installed(**AFTER_AGATE), "kitchen": installed()}
    assert changed(apply(states, setup=scenes.wheel_at_hand()).results)["ladle"] == ["ladle==2.0"]


@on()
def test_check_cmd_does_not_see_a_later_package(apply):
    check = f"test ! -e {cast.OWNERS['fir']} -a -e"
    states = {"checked": managed("/etc/answer", check_cmd=check, **AFTER_AGATE), "fir": installed()}
    assert contents(apply(states), "/etc/answer") == "ours"


@on()
def test_a_template_does_not_see_a_later_package(apply):
    rendered = {"source": "salt://asks", "template": "jinja", **AFTER_AGATE}
    states = {"/etc/answer": declare("file.managed", **rendered), "fir": installed()}
    setup = put("/srv/salt/asks", "{{ salt['pkg.version']('fir') or 'absent' }}")
    assert contents(apply(states, setup=setup), "/etc/answer") == "absent"


@on()
def test_a_cleaned_folder_keeps_a_later_packages_file(apply):
    cleaning = declare("file.directory", clean=True, **AFTER_AGATE)
    outcome = apply({"/srv/www": cleaning, "cedar": installed()})
    assert contents(outcome, cast.OWNERS["cedar"]) == "shipped"


@on()
@pytest.mark.parametrize("mode", ["auto", "declared"])
def test_a_script_has_the_variable_that_a_state_set(apply, mode):
    states = {"FLAVOUR": declare("environ.setenv", value="sweet"), "wasp": installed()}
    assert output(apply(states, mode), "wasp") == "sweet"


@on()
@pytest.mark.parametrize("mode", ["auto", "aggregate"])
@pytest.mark.parametrize(("package", "version"), [("basil", "3.0-1"), ("chive", "1.0-1")])
def test_later_packages_obey_a_source_or_a_pin_that_a_package_ships(apply, mode, package, version):
    # apt reads a new source only at a refresh.
    later = installed(refresh=True) if package == "basil" else installed()
    outcome = apply({package: installed(), "mango": later}, mode)
    assert outcome.installed["mango"] == version


@on()
@pytest.mark.parametrize(
    "restart",
    [run(scenes.KILL, onchanges=["agate"]), declare("service.running", **AFTER_AGATE)],
    ids=["handler", "service"],
)
def test_after_a_kill_a_later_packages_handler_still_runs(apply, restart):
    states = {"restart": restart, "beryl": installed(), "told": handler(onchanges=["beryl"])}
    outcome = apply(states, setup=scenes.reboot_service(), killed=True)
    assert changed(outcome.results)["told"] == ["testing"]


@on(usually="apt")
def test_a_change_that_was_made_before_a_kill_is_reported_in_its_states_next_turn(apply):
    states = {
        "restart": run(scenes.KILL, onchanges=["agate"]),
        "app": installed(),
        "told": handler(onchanges=["app"]),
    }
    outcome = apply(states, "aggregate", killed=True)
    expected = {"agate": [], "restart": [], "app": ["app", "libx"], "told": ["testing"]}
    assert (changed(outcome.results), outcome.transactions) == (expected, 1)


@on()
@pytest.mark.parametrize("name", ["pre-once", "post-once", "post-always"])
def test_a_script_that_fails_runs_once_and_fails_its_state(apply, provider, name):
    outcome = apply({name: installed(), "rescue": handler(onfail=[name])})
    hook = name.partition("-")[0]
    # To dnf 4, a failed %post is only a warning.
    rescued = [] if (provider, hook) == ("dnf", "post") else ["testing"]
    assert changed(outcome.results)["rescue"] == rescued
    assert contents(outcome, f"/var/log/{name}-{hook}.runs") == "ran"


@on()
def test_a_package_waits_for_the_service_that_is_its_mirror(apply, provider):
    papaya = installed(refresh=True) if provider == "apt" else installed()
    states = {"depot": declare("service.running", **AFTER_AGATE), "papaya": papaya}
    assert apply(states, setup=scenes.mirror_service(provider)).installed["papaya"] == "2.0-1"


@on()
@pytest.mark.parametrize("mode", ["graph", "aggregate"])
def test_an_explicit_order_is_kept_though_it_looks_like_salts_own(apply, mode):
    states = {
        "agate": installed(order=20000),
        "settings": managed(cast.READERS["heron"], order=30000),
        "heron": installed(order=40000),
    }
    assert output(apply(states, mode), "heron") == "ours"


@on(usually="dnf5")
def test_a_plugins_script_finds_the_server_that_comes_before_it(apply):
    outcome = apply({"zserver": installed(), "aplugin": installed()}, "declared")
    assert output(outcome, "aplugin") == "registered"


@on()
def test_a_plugins_script_does_not_find_the_server_that_comes_after_it(apply):
    assert output(apply({"aplugin": installed(), "zserver": installed()}), "aplugin") == ""


@on("dnf", "dnf5")
def test_only_the_newest_version_will_do_whatever_dnf_is_set_to(apply):
    outcome = apply({"shaky": installed()}, setup=scenes.NOT_THE_BEST)
    assert changed(outcome.results)["shaky"] is None


@on()
@pytest.mark.parametrize("scope", [True, False])
def test_the_setting_for_a_systemd_scope_is_obeyed(apply, scope):
    runner = """#!/bin/sh
        touch /var/log/scoped
        while :; do case $1 in --description) shift 2;; -*) shift;; *) exec "$@";; esac; done
    """
    setup = (
        "mkdir -p /run/systemd/system\n"
        + put("/usr/bin/systemd-run", runner, 755)
        + put("/usr/bin/systemctl", "#!/bin/sh\necho systemd 252\n", 755)
    )
    outcome = apply({"beryl": installed()}, setup=setup, settings=(("systemd.scope", scope),))
    assert ("/var/log/scoped" in outcome.files, outcome.transactions) == (scope, 1)


@on(usually="apt")
def test_with_state_aggregate_a_package_joins_once_its_requisites_have_succeeded(apply):
    """No other state moves, since the order is among what is compared."""
    states = {
        "command": run("true"),
        "beryl": installed(),
        "settings": managed(cast.READERS["heron"]),
        "broken": declare("test.fail_without_changes"),
        "heron": installed(require=["settings"]),
        "coral": installed(require=["broken"]),
        "another": run("true "),
        "feldspar": installed(require=["command"]),
    }
    outcome = apply(states, "aggregate")
    assert (output(outcome, "heron"), "coral" in outcome.installed) == ("ours", False)
    assert outcome.transactions == 2


@on()
def test_with_state_aggregate_the_managers_configuration_is_still_a_barrier(apply, provider):
    outcome = apply({"pin": managed(*cast.pin(provider)), "mango": installed()}, "aggregate")
    assert (outcome.installed["mango"], outcome.transactions) == ("1.0-1", 2)
