"""The server of docs/examples/server.yaml, from Debian's archive."""

from contextlib import closing

import yaml

from containers import images
from tests.support.host import Host

EXAMPLE = images.ROOT / "docs" / "examples" / "server.yaml"
NO_METADATA = "mv /var/lib/apt/lists /tmp/lists; touch /var/lib/apt/lists"


def test_a_whole_server_is_two_transactions_and_no_shell_step():
    image = images.with_pkgbatch("bookworm", images.system("bookworm"))
    # The host's network reaches Debian, and is shared: no service may start, and any port will do.
    with closing(Host(image, "apt", network="host")) as host:
        host.sh("printf '#!/bin/sh\\nexit 101' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy*")
        host.sh("mkdir /tmp/keys; cp /fixtures/key.asc /tmp/keys/acme.asc")
        text = EXAMPLE.read_text().replace("http://127.0.0.1:8080", host.serve("--port=0"))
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
