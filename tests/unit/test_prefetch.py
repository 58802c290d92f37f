"""A transaction and a downloader share out files. The downloader is a real second process."""

import multiprocessing
import os
import signal
import time
from pathlib import Path

import pytest

from pkgbatch.protocol.records import Folders
from pkgbatch.workers.replies import NoSolution
from pkgbatch.workers.runtime import prefetch

LARGE = 2**23


class Downloader:
    """It tells of each file that it starts on, and goes on only when it is told to."""

    def __init__(self, folders, names):
        self._folders = folders
        self._here, self._there = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=self._run, args=[names])
        self.process.start()

    def _run(self, names):
        os.setpgid(0, 0)
        settings = prefetch.SettingsFiles([f"{self._folders.scratch}/*.conf"])
        prefetch.run(self._folders, settings, names, self._needed_for, self._fetch)

    def _needed_for(self, names):
        if "unsolvable" in names:
            raise NoSolution("no")
        return [prefetch.Download(name, name, LARGE, None) for name in names]

    def _fetch(self, downloads):
        (download,) = downloads
        self._there.send(download.name)
        if self._there.recv():
            Path(self._folders.downloads, download.name).write_bytes(bytes(LARGE))

    def starts_on(self, patience=30):
        return self._here.recv() if self._here.poll(patience) else None

    def finish(self, *, succeeds=True):
        self._here.send(succeeds)


@pytest.fixture
def folders(tmp_path):
    for name in Folders._fields:
        (tmp_path / name).mkdir()
    return Folders(*(str(tmp_path / name) for name in Folders._fields))


@pytest.fixture
def downloader(folders):
    started = Downloader(folders, ["first", "unsolvable", "second", "third"])
    assert started.starts_on() == "first"
    yield started
    started.process.kill()
    started.process.join()


def test_a_transaction_does_not_wait_for_the_files_of_another(folders, downloader, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("it waits"))
    with prefetch.going_first(folders, {"second": LARGE}):
        downloader.finish()
        assert downloader.starts_on(patience=0.3) is None
    assert downloader.starts_on() == "third"


@pytest.mark.parametrize("succeeds", [True, False])
def test_it_waits_for_its_own_file_until_that_is_whole_or_given_up(
    folders, downloader, monkeypatch, succeeds
):
    monkeypatch.setattr(prefetch, "_START_SECONDS", 60)
    sleep, steps = time.sleep, [lambda: downloader.finish(succeeds=succeeds)]
    monkeypatch.setattr(time, "sleep", lambda seconds: steps.pop()() if steps else sleep(seconds))
    with prefetch.going_first(folders, {"first": LARGE}):
        assert (steps, prefetch.is_whole(folders.downloads, "first", LARGE)) == ([], succeeds)
    assert downloader.starts_on() == "second"


@pytest.mark.parametrize("arrived", [b"", b"half"])
def test_a_downloader_that_stalls_is_ended_and_the_next_takes_over(
    folders, downloader, monkeypatch, arrived
):
    monkeypatch.setattr(prefetch, "_STALL_SECONDS" if arrived else "_START_SECONDS", 0.05)
    Path(folders.downloads, "first").write_bytes(arrived)
    with prefetch.going_first(folders, {"first": LARGE}):
        downloader.process.join(30)
    following = Downloader(folders, ["first", "second"])
    assert (downloader.process.exitcode, following.starts_on()) == (-signal.SIGKILL, "second")
    following.finish()
    following.process.join()


def test_the_downloader_goes_no_further_once_the_settings_have_changed(folders, downloader):
    Path(folders.scratch, "proxy.conf").touch()
    downloader.finish()
    downloader.process.join(30)
    assert (downloader.process.exitcode, downloader.starts_on(patience=0)) == (0, None)


def test_a_shared_dependency_comes_with_the_first_that_needs_it():
    order = prefetch.order_of_need([["web"], ["db"]], [{"db": ["ssl", "icu"], "web": ["ssl"]}])
    assert sorted(["icu", "db", "ssl", "web"], key=order) == ["ssl", "web", "icu", "db"]
