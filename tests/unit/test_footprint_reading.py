"""Reading archives and databases, with stand-ins for dpkg-deb and rpm on the path."""

import io
import stat
import tarfile

import pytest

from pkgbatch.footprints import contents, debs, rpms
from pkgbatch.footprints.reading import FootprintReader, MovingPackage


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Makes a command that prints the file whose key is among its arguments, or else fails."""
    monkeypatch.setattr(contents, "system_environment", lambda: {"PATH": f"{tmp_path}:/bin"})
    monkeypatch.setattr(debs, "_INFO", tmp_path)

    def make(name, outputs):
        cases = ""
        for number, (argument, output) in enumerate(outputs.items()):
            (tmp_path / f"{name}.{number}").write_bytes(output)
            cases += f'*" {argument} "*) exec cat "$0.{number}";;\n'
        (tmp_path / name).write_text(f'#!/bin/sh\ncase " $* " in\n{cases}esac\nexit 2\n')
        (tmp_path / name).chmod(0o755)

    return make


def read(family, old=(), archive="/dev/null"):
    return FootprintReader(family).footprint([MovingPackage("shop", old, ["2"], [archive])])


def tar(members):
    """A member without text is a folder."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(f".{name}")
            member.type, member.size = tarfile.REGTYPE if text else tarfile.DIRTYPE, len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


def test_a_deb_is_read_with_the_leaving_version_and_the_triggers_that_it_fires(tool, tmp_path):
    control = {
        "/control": "Package: shop\nRecommends: a (>= 1) | b,\n c\nBreaks: d\n",
        "/postinst": "shop-init",
        "/postrm": "rm /etc/never-run",
        "/triggers": "activate-noawait reindex\ninterest /usr/lib/shop",
    }
    data = {"/var/lib/shop": "", "/usr/bin/shop-init": "#!/bin/sh\ncat /etc/site.cnf"}
    tool("dpkg-deb", {"--ctrl-tarfile": tar(control), "--fsys-tarfile": tar(data)})
    (tmp_path / "shop:amd64.list").write_text("/.\n/opt/shop-old\n")
    (tmp_path / "shop:amd64.prerm").write_text("cat /etc/farewell")
    (tmp_path / "index.triggers").write_text("interest reindex")
    (tmp_path / "index.postinst").write_text("cat /etc/index.cnf")

    footprint = read("apt", old=["1"])
    paths = ["/var/lib/shop/x", "/opt/shop-old", "/etc/site.cnf", "/etc/farewell", "/etc/never-run"]
    assert [bool(footprint.uses(path)) for path in paths] == [True, True, True, True, False]
    assert [list(fired.named) for fired in footprint.fired()] == [["/etc/index.cnf"]]
    (shop,) = footprint.contents
    assert (shop.recommends, shop.conflicts) == ({"a", "b", "c"}, {"d"})


def cpio(members):
    def member(name, text):
        fields = [0, stat.S_IFREG, 0, 0, 1, 0, len(text), 0, 0, 0, 0, len(name) + 1, 0]
        start = "070701" + "".join(f"{field:08x}" for field in fields) + f"{name}\0"
        return start + "\0" * (-len(start) % 4) + text + "\0" * (-len(text) % 4)

    return "".join(member(*pair) for pair in {**members, "TRAILER!!!": ""}.items()).encode()


@pytest.fixture
def rpm(tool, monkeypatch):
    headers = {
        "--package": {
            "FILENAMES": ["/var/lib/shop", "/usr/bin/shop-init"],
            "FILEMODES": [str(stat.S_IFDIR), str(stat.S_IFREG)],
            "POSTINPROG": ["/bin/sh"],
            "POSTIN": ["shop-init"],
        },
        "shop": {"PREUNPROG": ["/bin/sh"], "PREUN": ["cat /etc/farewell"]},
        "--all": {"NAME": ["index"], "TRIGGERNAME": ["shop"], "TRIGGERSCRIPTS": ["cat /etc/i"]},
    }

    def query(tags, subject, stdin=None):
        (header,) = (header for word, header in headers.items() if word in subject)
        return [{tag: header.get(tag, []) for tag in tags}]

    monkeypatch.setattr(rpms, "_query", query)
    return lambda payload: tool("rpm2cpio", {"-": payload})


def test_an_rpm_is_read_with_the_leaving_version_and_the_triggers_that_it_fires(rpm):
    rpm(cpio({"./usr/share/doc/x": "odd", "./usr/bin/shop-init": "cat /etc/site.cnf"}))
    footprint = read("rpm", old=["1"])
    paths = ["/var/lib/shop/x", "/etc/site.cnf", "/etc/farewell", "/etc/other"]
    assert [bool(footprint.uses(path)) for path in paths] == [True, True, True, False]
    assert [list(fired.named) for fired in footprint.fired()] == [["/etc/i"]]


def test_a_payload_that_is_cut_short_is_a_doubt(rpm):
    rpm(cpio({"./usr/bin/shop-init": "cat /etc/site.cnf"})[:140])
    assert read("rpm").doubt == "shop cannot be read: its payload is not a whole cpio archive"


@pytest.mark.parametrize("outputs", [{}, {"--ctrl-tarfile": b"not a tar file"}])
def test_so_is_a_deb_that_cannot_be_read(tool, outputs):
    tool("dpkg-deb", outputs)
    assert read("apt").doubt.startswith("shop cannot be read: ")
