"""This module reads and writes debconf's database, through debconf's own Perl modules."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence

from pkgbatch.filesystem import files, leftovers
from pkgbatch.protocol.secret import Secret
from pkgbatch.workers.replies import WorkerError, tail
from pkgbatch.workers.runtime import system

_PASSWORDS = "/var/cache/debconf/passwords.dat"

# This speaks debconf's protocol, as debconf-communicate does. That command always takes the lock,
# cannot work in memory, and squeezes the spaces in a value.
_SERVER = r"""
use strict;
use Debconf::Db; use Debconf::Template; use Debconf::ConfModule;
use Debconf::FrontEnd::Noninteractive;
my $save = shift;
Debconf::Db->load($save ? () : (readonly => "true"));
unless ($save) { $_->{readonly} = $_->{failed} = 0 for values %Debconf::DbDriver::drivers }
my ($config, $templates) = ($Debconf::Db::config, $Debconf::Db::templates);
my $script;

sub password_template_of {
    my ($name, $all) = (shift, $templates->iterator);
    while (my $template = $all->iterate) {
        next unless $templates->getfield($template, "type") eq "password";
        return $template if grep { $_ eq $name } $templates->owners($template);
    }
}

my %own = (
    begin => sub {
        my $frontend = Debconf::FrontEnd::Noninteractive->new;
        $script = Debconf::ConfModule->new(frontend => $frontend, owner => shift);
        return;
    },
    show => sub {
        my $name = shift;
        my $template = $config->getfield($name, "template") || ($> && password_template_of($name));
        return unless $template;
        my @fields = qw(type description default choices choices-c);
        return (
            (map { scalar $templates->getfield($template, $_) } @fields),
            $config->getfield($name, "value") // $templates->getfield($template, "default"),
            join(" ", $config->owners($name)),
            map { $_, scalar $config->getvariable($name, $_) } $config->variables($name),
        );
    },
    put => sub {
        my ($name, $type, $value, @owners) = @_;
        my $public = Debconf::DbDriver->driver("config");
        if ($type eq "password" && $public && $public->exists($name)) {
            push @owners, $public->owners($name);
            my $exposed = Debconf::Question->get($name);
            $exposed->removeowner($_) for $public->owners($name);
        }
        unless ($config->exists($name)) {
            my $template = Debconf::Template->new($name, $owners[0], $type);
            $template->description("Dummy template") unless $template->description;
        }
        my $question = Debconf::Question->get($name);
        $question->addowner($_, $type) for @owners;
        $question->value($value);
        $question->flag(seen => "true");
        return;
    },
);
$| = 1;
while (my $line = <STDIN>) {
    if ($line =~ s/^\0//) {
        my ($command, @arguments) = map { pack "H*", $_ } split /[ \n]/, $line;
        print join(" ", map { unpack "H*", $_ // "" } $own{$command}->(@arguments)), "\n";
    } else {
        $_ = $line;
        print $script->process_command($line), "\n";
    }
}
Debconf::Db->save if $save;
"""

# debconf's files have no way to write a backslash before an n: it is read back as a line break.
_LITERAL_FORMAT = r"""
package Debconf::Format::822;
my ($own) = grep { -f $_ && $_ ne __FILE__ } map { "$_/Debconf/Format/822.pm" } @INC;
require $own;
my ($read, %literal) = (\&read, map { $_ => 1 } split " ", $ENV{PKGBATCH_LITERAL});
no warnings "redefine";
*read = sub {
    my ($name, $item) = $read->(@_) or return;
    $item->{fields}{value} =~ s/\n/\\n/g if $literal{$name} && $item->{fields}{value};
    return $name, $item;
};
1;
"""


class StoredQuestion(NamedTuple):
    """Holds what the database has for one question."""

    type: str
    description: str
    default: str
    labels: str
    choices: str
    value: str
    owners: List[str]
    variables: Dict[str, str]

    @property
    def is_real(self) -> bool:
        """Says whether a package brought the template. Preseeding makes one up if none has."""
        return self.description != "Dummy template"


def is_installed() -> bool:
    return bool(shutil.which("debconf-set-selections"))


def stored_passwords() -> List[Secret]:
    """Returns debconf's passwords for masking, since a script may print one of an earlier run."""
    try:
        with open(_PASSWORDS, encoding="utf-8", errors="surrogateescape") as stream:
            return list(map(Secret, re.findall(r"^Value: (.+)", stream.read(), re.MULTILINE)))
    except FileNotFoundError:
        return []


class Debconf:
    """Opens the database. Unless `save` is set, it takes no lock and changes only in memory."""

    def __init__(self, save: bool = False) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._server: Any = subprocess.Popen(
            ["perl", "-e", _SERVER, "--", str(int(save))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        self.begin("unknown")

    def __enter__(self) -> "Debconf":
        return self

    def __exit__(self, *raised: object) -> None:
        with suppress(BrokenPipeError):
            self._server.stdin.close()
        with self._errors, self._server.stdout:
            if self._server.wait() and not raised[0]:
                raise self._failure()

    def begin(self, owner: str) -> None:
        """Says that the commands which follow come from a new script of this package."""
        self._call("begin", owner)

    def command(self, line: str) -> str:
        """Carries out one command of debconf's protocol, and returns the reply."""
        try:
            self._server.stdin.write(encoded(line + "\n"))
            self._server.stdin.flush()
        except BrokenPipeError:
            raise self._failure() from None
        reply = self._server.stdout.readline()
        if not reply:
            raise self._failure()
        return decoded(reply[:-1])

    def show(self, name: str) -> Optional[StoredQuestion]:
        """Returns the question, if the database has it. Only root gets the value of a password."""
        fields = self._call("show", name)
        if len(fields) == 1:
            return None
        kind, description, default, labels, choices, value, owners, *rest = fields
        value = value.replace("\n", "\\n")  # An answer is one line, so that is what was written.
        variables = dict(zip(rest[::2], rest[1::2]))
        names = owners.split()
        return StoredQuestion(kind, description, default, labels, choices, value, names, variables)

    def put(self, name: str, kind: str, value: str, owners: Sequence[str]) -> None:
        """Stores an answer, as debconf-set-selections does."""
        self._call("put", name, kind, value, *owners)

    def _call(self, *words: str) -> List[str]:
        """Calls one of `_SERVER`'s own commands. Words travel in hex, so any byte is safe."""
        reply = self.command("\0" + " ".join(encoded(word).hex() for word in words))
        try:
            return [decoded(bytes.fromhex(word)) for word in reply.split(" ")]
        except ValueError:  # debconf has printed a complaint of its own.
            raise WorkerError(f"debconf's database cannot be used: {tail(reply)}") from None

    def _failure(self) -> WorkerError:
        self._server.wait()
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip()
        return WorkerError(f"debconf's database cannot be used: {tail(said)}")


@contextmanager
def reading_literally(answers: Dict[str, str]) -> Iterator[None]:
    """Makes each debconf within the block read a backslash in these answers as it was written."""
    names = [name for name, value in answers.items() if "\\n" in value]
    if not names:
        yield
        return
    with leftovers.private_folder() as folder:
        os.chmod(folder, 0o755)  # Perl stops at a folder of its path that it may not enter.
        files.make_folder(f"{folder}/Debconf/Format", files.PUBLIC_FOLDER)
        files.write(f"{folder}/Debconf/Format/822.pm", _LITERAL_FORMAT.encode(), files.PUBLIC)
        path = ":".join(filter(None, (folder, os.environ.get("PERL5LIB"))))
        with system.environment({"PERL5LIB": path, "PKGBATCH_LITERAL": " ".join(names)}):
            yield


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
