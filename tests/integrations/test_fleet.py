"""One command converges three hosts on loopback, and one host's failure stays its own."""

import json

import yaml

from containers import images
from tests.support.sls import changed, installed, run

NAMES = ["one", "two", "three"]


def three_hosts(new_minion, series, control):
    hosts = {name: new_minion(series, network=f"container:{control.name}") for name in NAMES}
    hosts["two"].write(
        "/etc/apt/preferences.d/no", "Package: bravo\nPin: version *\nPin-Priority: -1\n"
    )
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
        "/tmp/play.yaml", yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": tasks}])
    )
    command = "LC_ALL=C.UTF-8 /opt/ansible/bin/ansible-playbook -i /tmp/inventory /tmp/play.yaml"
    return control.run(f"{command} {' '.join(flags)} 2>&1 | cat").out


def recap(output):
    rows = (line.split() for line in output.split("PLAY RECAP")[1].splitlines()[1:] if line.strip())
    return {row[0]: (row[3], row[5]) for row in rows}


def test_an_ansible_playbook_over_three_hosts(new_minion):
    control = new_minion(3008)
    key = control.sh(
        "ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519; cat /root/.ssh/id_ed25519.pub"
    )
    hosts, inventory = three_hosts(new_minion, 3008, control), []
    for port, (name, host) in enumerate(hosts.items(), start=2201):
        host.write("/root/.ssh/authorized_keys", key)
        host.sh(
            f"mkdir -p /run/sshd; /usr/sbin/sshd -o ListenAddress=127.0.0.1:{port} -o UsePAM=no"
        )
        control.sh(f"ssh-keyscan -p {port} 127.0.0.1 >> /root/.ssh/known_hosts")
        inventory.append(
            f"{name} ansible_host=127.0.0.1 ansible_port={port} "
            "ansible_python_interpreter=/usr/bin/python3"
        )
    control.write("/tmp/inventory", "\n".join(inventory))
    task = {"states": [{"id": name, "packages": [name]} for name in ("alpha", "bravo", "app")]}

    checked = playbook(control, task, "--check", "--diff", "--limit one")
    assert "+libx 2.0-1" in checked
    assert (recap(checked), hosts["one"].history()) == ({"one": ("changed=1", "failed=0")}, 0)
    output = playbook(control, task)
    assert {name: row[1] for name, row in recap(output).items()} == {
        "one": "failed=0",
        "two": "failed=1",
        "three": "failed=0",
    }
    assert_converged(hosts)

    hosts["one"].write("/etc/plan.yaml", "packages: [alpha, app]")
    assert recap(playbook(control, {"plan": "/etc/plan.yaml"}, "--limit one")) == {
        "one": ("changed=0", "failed=0")
    }
    unquoted = {"states": [{"id": "s", "packages": {"multi": 1.10}}]}
    assert "quote the version" in playbook(control, unquoted, "--limit one")
    hosts["three"].sh("/opt/pkgbatch/bin/pip uninstall -y pkgbatch")
    assert "pkgbatch is not installed on this host" in playbook(control, task, "--limit three")
    assert "fewest" in control.sh(
        "LC_ALL=C.UTF-8 /opt/ansible/bin/ansible-doc pkgbatch.core.install | cat"
    )
