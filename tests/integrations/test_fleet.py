"""One command converges three hosts on loopback, and one host's failure stays its own."""

import json
from contextlib import ExitStack, closing

import pytest
import yaml

from containers import images
from tests.support import artefacts
from tests.support.host import Host, with_fixtures
from tests.support.sls import changed, declare, installed, run

NAMES = ["one", "two", "three"]
NO_BRAVO = "Package: bravo\nPin: version *\nPin-Priority: -1\n"
ANSIBLE = "LC_ALL=C.UTF-8 /opt/ansible/bin/ansible"


def three_hosts(new_minion, series, control):
    hosts = {name: new_minion(series, network=f"container:{control.name}") for name in NAMES}
    hosts["two"].write("/etc/apt/preferences.d/no", NO_BRAVO)
    return hosts


def assert_converged(hosts):
    for name, host in hosts.items():
        expected = {"alpha", "app"} if name == "two" else {"alpha", "bravo", "app"}
        assert (host.installed().keys() & {"alpha", "bravo", "app"}, host.history()) == (
            expected,
            1,
        )


def test_a_salt_master_with_three_minions(new_minion):
    master = new_minion(3008)
    settings = {
        "interface": "127.0.0.1",
        "auto_accept": True,
        "worker_threads": 3,
        "enable_fqdns_grains": False,
        "user": "root",
    }
    master.write("/etc/salt/master", json.dumps(settings))
    master.tree({"s": {name: installed() for name in ("alpha", "bravo", "app")}})
    master.sh(f"{master.bin}/salt-master -d")
    minions = three_hosts(new_minion, 3008, master)
    for name, minion in minions.items():
        minion.configure(id=name, acceptance_wait_time=2)
        minion.sh(f"{minion.bin}/salt-minion -d")
    salt = f"{master.bin}/salt --out=json --static --list {','.join(NAMES)}"
    master.sh(f"until [ $({salt} test.ping | grep -c true) = 3 ]; do sleep 1; done")

    returned = json.loads(master.run(f"{salt} --timeout 120 state.apply").out)
    failures = {
        name: list(changed(results).values()).count(None) for name, results in returned.items()
    }
    assert failures == {"one": 0, "two": 1, "three": 0}
    assert_converged(minions)


@pytest.mark.long
def test_a_minion_that_is_restarted_in_mid_transaction_leaves_a_sound_host(new_minion, series):
    base = images.with_systemd("engines", images.engines())
    minion = new_minion(series, base=base, systemd=True)
    minion.configure(master_type="disable", file_client="local", startup_states="highstate")
    states = {"alpha": installed(), "slow": installed(), "bravo": installed()}
    minion.tree({"s": {**states, "last": run("touch /tmp/finished", require=list(states))}})
    service = "systemd-run --unit=salt-minion --property=TimeoutStopSec=1"
    minion.sh(f"{service} {minion.bin}/salt-minion")
    minion.wait_until("[ -e /tmp/waiting ]")
    minion.sh("systemctl restart salt-minion; touch /tmp/go")
    minion.wait_until("[ -e /tmp/finished ]")
    assert states.keys() <= minion.installed().keys()
    assert (minion.exists("/tmp/went"), minion.history(), minion.sh("dpkg --audit")) == (
        True,
        1,
        "",
    )


def playbook(control, task, *flags):
    tasks = [{"pkgbatch.core.install": task}]
    control.write(
        "/tmp/play.yaml",
        yaml.safe_dump([{"hosts": "all", "gather_facts": False, "become": True, "tasks": tasks}]),
    )
    command = f"{ANSIBLE}-playbook -i /tmp/inventory /tmp/play.yaml"
    return control.run(f"{command} {' '.join(flags)} 2>&1 | cat").out


def recap(output):
    rows = (line.split() for line in output.split("PLAY RECAP")[1].splitlines()[1:] if line.strip())
    return {row[0]: (row[3], row[5]) for row in rows}


def ssh_hosts(control, stack):
    """They have never seen pkgbatch, and are entered by a user who may use sudo."""
    key = control.sh("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; cat ~/.ssh/*.pub")
    image, hosts, inventory = with_fixtures("engines-apt", images.engines(), "apt"), {}, []
    for port, name in enumerate(NAMES, start=2201):
        host = Host(image, "apt", network=f"container:{control.name}")
        hosts[name] = stack.enter_context(closing(host))
        host.sh("useradd -m -p '*' deploy; echo 'deploy ALL=NOPASSWD: ALL' >> /etc/sudoers")
        host.write("/home/deploy/.ssh/authorized_keys", key)
        host.sh(
            f"mkdir /run/sshd || :; /usr/sbin/sshd -o ListenAddress=127.0.0.1:{port} -o UsePAM=no"
        )
        control.sh(f"ssh-keyscan -p {port} 127.0.0.1 >> /root/.ssh/known_hosts")
        inventory.append(
            f"{name} ansible_host=127.0.0.1 ansible_port={port} ansible_user=deploy "
            "ansible_python_interpreter=/usr/bin/python3"
        )
    control.write("/tmp/inventory", "\n".join(inventory))
    hosts["two"].write("/etc/apt/preferences.d/no", NO_BRAVO)
    return hosts


def test_an_ansible_playbook_over_three_hosts(new_minion, request):
    control = new_minion(3008, options=[f"--volume={artefacts.build()}:/dist:ro"])
    stack = ExitStack()
    request.addfinalizer(stack.close)
    hosts = ssh_hosts(control, stack)
    task = {"states": [{"id": name, "packages": [name]} for name in ("alpha", "bravo", "app")]}
    # The wheel's collection has no single file, and the released one has.
    assert "pkgbatch is not installed on this host" in playbook(control, task, "--limit three")
    control.sh(f"{ANSIBLE}-galaxy collection install --force /dist/*.tar.gz 2>&1 | cat")

    checked = playbook(control, task, "--check", "--diff", "--limit one")
    assert "+libx 2.0-1" in checked
    assert (recap(checked), hosts["one"].history()) == ({"one": ("changed=1", "failed=0")}, 0)
    output = playbook(control, task, "-v")
    assert [row[1] for _, row in sorted(recap(output).items())] == [
        "failed=0",
        "failed=0",
        "failed=1",
    ]
    assert output.count('"uploaded": ["common.zip", "python3.11-x86_64.zip"]') == 2
    assert_converged(hosts)
    assert hosts["one"].sh("ls /var/lib/pkgbatch/history") == "000001.json\n"

    hosts["one"].write("/etc/plan.yaml", "packages: [alpha]")
    control.write("/tmp/files/web.yaml", "include: [more/app.yaml]")
    control.write("/tmp/files/more/app.yaml", "packages: [app]")
    files = {"plan": "/etc/plan.yaml", "src": "web.yaml", "files": ["more"]}
    again = playbook(control, files, "-v", "--limit one")
    assert recap(again) == {"one": ("changed=0", "failed=0")}
    assert ('"uploaded": []' in again, "already installed: alpha, app" in again) == (True, True)
    with_variable = {"states": [{"id": "s", "packages": ["${tool}"]}], "vars": {"tool": "app"}}
    assert "already installed: app" in playbook(control, with_variable, "-v", "--limit one")
    unquoted = {"states": [{"id": "s", "packages": {"multi": 1.10}}]}
    assert "quote the version" in playbook(control, unquoted, "--limit one")
    assert "fewest" in control.sh(f"{ANSIBLE}-doc pkgbatch.core.install | cat")


@pytest.mark.long
def test_ansible_installs_from_archives_and_takes_a_run_back(new_minion, request):
    control = new_minion(3008, options=[f"--volume={artefacts.build()}:/dist:ro"])
    stack = ExitStack()
    request.addfinalizer(stack.close)
    host = ssh_hosts(control, stack)["one"]
    control.sh("mkdir /tmp/files; cd /tmp; echo 'packages: [alpha, multi=2.0-1]' > files/plan.yaml")
    control.sh("cd /tmp; pkgbatch lock --plan files/plan.yaml --output files/lock --archives saved")
    host.have("multi=1.0-1")

    def play(**task):
        return playbook(control, {**task, "bundle": "/dist/pkgbatch"}, "-v", "--limit one")

    url = control.serve(folder="/tmp/saved")
    output = play(src=["plan.yaml"], locked="lock", archives=url, undoable=True)
    assert all(text in output for text in ('"run": 1', '"undoable": true', '"restart": []')), output
    assert control.requests("GET /(alpha|multi)_") == 2
    host.sh("rm /etc/apt/sources.list.d/*; apt-get clean")
    assert "only must name" in play(undo=1, only=[])
    for changes in (1, 0):
        assert recap(play(undo=1, only=["multi"])) == {"one": (f"changed={changes}", "failed=0")}
    assert (host.installed()["multi"], "alpha" in host.installed()) == ("1.0-1", True)


@pytest.mark.long
def test_ansible_uses_a_targets_own_libraries_where_the_bundled_ones_do_not_fit(
    new_minion, request
):
    control = new_minion(3008, options=[f"--volume={artefacts.build()}:/dist:ro"])
    stack = ExitStack()
    request.addfinalizer(stack.close)
    host = ssh_hosts(control, stack)["one"]
    host.sh(artefacts.AS_ON_S390X)
    task = {"states": [{"id": "app", "packages": ["app"]}], "bundle": "/dist/pkgbatch"}
    refused = playbook(control, task, "--limit one")
    assert recap(refused) == {"one": ("changed=0", "failed=1")}
    assert ("-m venv /usr/local/lib/pkgbatch" in refused, "Traceback" in refused) == (True, False)
    host.sh("ln -s /opt/pkgbatch /usr/local/lib/pkgbatch")
    assert '"uploaded": ["common.zip"]' in playbook(control, task, "-v", "--limit one")
    assert "app" in host.installed()


@pytest.mark.long
@pytest.mark.parametrize(("aggregate", "transactions"), [(False, 2), (True, 1)])
def test_salt_ssh_takes_pkgbatch_to_a_host(new_minion, request, aggregate, transactions):
    control = new_minion(3008)
    stack = ExitStack()
    request.addfinalizer(stack.close)
    host = ssh_hosts(control, stack)["one"]
    modules = "pydantic,pydantic_core,annotated_types,typing_extensions,typing_inspection"
    settings = {
        "thin_extra_mods": modules,
        "ssh_minion_opts": {"pkgbatch": True, "state_aggregate": aggregate},
        "enable_fqdns_grains": False,
    }
    login = {"user": "deploy", "sudo": True, "priv": "/root/.ssh/id_ed25519"}
    control.write("/etc/salt/master", json.dumps(settings))
    control.write(
        "/etc/salt/roster", json.dumps({"one": {"host": "127.0.0.1", "port": 2201, **login}})
    )
    states = {
        "alpha": installed(),
        "/etc/motd": declare("file.managed", contents="hello"),
        "bravo": installed(),
        "command": run("true"),
        "app": installed(),
    }
    control.tree({"s": states})

    returned = json.loads(control.sh(f"{control.bin}/salt-ssh --out=json one state.apply"))["one"]
    assert [bool(changes) for changes in changed(returned).values()] == [True] * len(states)
    assert {"alpha", "bravo", "app"} <= host.installed().keys()
    assert host.history() == transactions
