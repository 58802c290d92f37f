"""The server of docs/examples/server.yaml, from Debian's archive."""

from contextlib import closing

import pytest
import yaml

from containers import images
from tests.support.host import Host

EXAMPLE = images.ROOT / "docs" / "examples" / "server.yaml"
NO_METADATA = "mv /var/lib/apt/lists /tmp/lists; touch /var/lib/apt/lists"


def new_host(**options):
    host = Host(images.with_pkgbatch("bookworm", images.system("bookworm")), "apt", **options)
    host.sh("printf '#!/bin/sh\\nexit 101' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy*")
    host.sh("mkdir /tmp/keys; cp /fixtures/key.asc /tmp/keys/acme.asc")
    return closing(host)


def example_for(host):
    """The host's network reaches Debian, and is shared: any port will do."""
    return EXAMPLE.read_text().replace("http://127.0.0.1:8080", host.serve("--port=0"))


def test_a_whole_server_is_two_transactions_and_no_shell_step():
    with new_host(network="host") as host:
        text = example_for(host)
        plan = yaml.safe_load(text)

        rehearsal = host.apply(plan, "--dry-run")
        outcome = host.apply(plan)
        assert outcome.report["ok"], [s["comment"] for s in outcome.states.values()]
        assert not any(result["uncertain"] for result in rehearsal.states.values())
        for predicted, actual in zip(rehearsal.essentials(), outcome.essentials()):
            assert predicted == actual
        assert (set(outcome.statuses.values()), outcome.transactions) == ({"changed"}, 2)
        assert "~bpo" in host.installed()["tmux"]
        assert " 600" in host.sh("apt-cache policy acme-agent")
        assert host.sh("cat /etc/mailname; readlink /etc/localtime").split() == [
            "mail.example.org",
            "/usr/share/zoneinfo/Europe/Berlin",
        ]

        host.sh(NO_METADATA)
        again = host.apply(plan)
        assert (again.report["changed"], again.report["warnings"]) == (False, []), again

        moved = host.apply(yaml.safe_load(text.replace("Berlin", "Lisbon")))
        assert {n for n, status in moved.statuses.items() if status != "unchanged"} == {"time-zone"}
        assert host.sh("readlink /etc/localtime").endswith("Europe/Lisbon\n")


@pytest.mark.long
def test_a_host_without_a_network_installs_it_from_saved_archives(tmp_path):
    shared = [f"--volume={tmp_path}:/shared"]
    saved = ("/shared/lock", "--archives", "/shared/archives")
    with new_host(network="host", options=shared) as staging, new_host(options=shared) as cut_off:
        text = example_for(staging)
        plan = yaml.safe_load(text)
        staging.write("/tmp/plan.yaml", text)
        done = staging.pkgbatch("lock", "--plan", "/tmp/plan.yaml", "--output", *saved)
        assert (done.code, staging.apply(plan).code) == (0, 0), done

        cut_off.native("forget")
        outcome = cut_off.converge(plan, "--locked", *saved, transactions=2)
        assert (cut_off.snapshot(), outcome.report["warnings"]) == (staging.snapshot(), [])
        facts = "cat /etc/mailname /etc/apt/sources.list.d/*; readlink /etc/localtime"
        assert cut_off.sh(facts) == staging.sh(facts)
