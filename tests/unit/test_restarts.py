"""What runs replaced code, by an imitation of /proc."""

import shutil

import pytest

from pkgbatch.providers import restarts

OLD_LIBRARY = "r-xp 00020000 fe:00 12   /usr/lib/libssl.so.3 (deleted)"


@pytest.fixture
def process(tmp_path, monkeypatch):
    monkeypatch.setattr(restarts, "PROC", tmp_path)
    monkeypatch.setattr(restarts, "SYSTEMD", tmp_path)
    monkeypatch.setattr(restarts, "NOTE", tmp_path / "run" / "restart.json")

    def start(pid, mapping=OLD_LIBRARY, cgroup="0::/user.slice", program="/usr/bin/tmux", root="/"):
        folder = tmp_path / f"{9_000_000 + pid}"
        folder.mkdir()
        (folder / "maps").write_text(f"7f00-7f10 r-xp 0 fe:00 1 /usr/bin/x\n7f10-7f20 {mapping}\n")
        (folder / "cgroup").write_text(f"{cgroup}\n")
        (folder / "exe").symlink_to(program)
        (folder / "root").symlink_to(root)
        return folder

    return start


def look(*, look_at_all=True):
    return restarts.due(look_at_all=look_at_all, keep_note=True).names


@pytest.mark.parametrize(
    ("facts", "names"),
    [
        ({}, ["/usr/bin/tmux"]),
        ({"program": "/usr/bin/tmux;6789abcd (deleted)"}, ["/usr/bin/tmux"]),
        ({"cgroup": "0::/system.slice/nginx.service"}, ["nginx.service"]),
        ({"cgroup": "0::/system.slice/system-pg.slice/pg@15.service/sub"}, ["pg@15.service"]),
        ({"cgroup": "4:cpu:/\n1:name=systemd:/system.slice/ssh.service"}, ["ssh.service"]),
        ({"cgroup": "0::/user.slice/user-0.slice/user@0.service/a.service"}, ["/usr/bin/tmux"]),
        ({"mapping": "r-xp 0 fe:00 12 /usr/lib/libssl.so.3"}, []),
        ({"mapping": "r--p 0 fe:00 12 /usr/lib/locale/locale-archive (deleted)"}, []),
        ({"mapping": "r-xs 0 00:01 12 /memfd:jit (deleted)"}, []),
        ({"mapping": "r-xp 0 fe:00 12 /tmp/jna123.so (deleted)"}, []),
        ({"root": "/usr"}, []),
    ],
)
def test_only_replaced_code_of_this_system_counts(process, facts, names):
    process(1, **facts)
    assert look() == names


def test_a_converged_run_looks_only_at_what_was_found_before(process):
    first = process(1)
    assert (look(look_at_all=False), look()) == ([], ["/usr/bin/tmux"])
    process(2, program="/usr/bin/other")
    assert look(look_at_all=False) == ["/usr/bin/tmux"]
    shutil.rmtree(first)
    assert (look(look_at_all=False), restarts.NOTE.exists()) == ([], False)
    assert restarts.summary() == "/usr/bin/other"


def test_a_process_that_cannot_be_read_is_not_taken_for_sound(process, monkeypatch):
    process(1)
    look()
    process(2)

    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(restarts, "_runs_old_code", refuse)
    assert restarts.due(look_at_all=True, keep_note=False) == (["/usr/bin/tmux"], 1)
