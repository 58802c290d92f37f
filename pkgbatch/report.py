"""A report says what a run did. `Report.model_validate_json` reads what `--json` wrote."""

from typing import Annotated, Any, Literal, Optional, Union

from pydantic import BaseModel, ConfigDict, Field

from pkgbatch.errors import Reason

Status = Literal["changed", "unchanged", "failed", "blocked", "skipped"]
Loss = Literal["out_of_reach", "purged", "reinstalled", "unrecorded"]
Extra = Literal["wanted", "held"]


class _ReportModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Change(_ReportModel):
    """`""` means absent. Several versions of one package are joined by commas, oldest first."""

    old: str
    new: str


class _Result(_ReportModel):
    id: str
    status: Status
    comment: str
    reason: Optional[Reason] = None
    """This says why it failed. It is None for any other status, and in the oldest reports."""
    advice: Optional[str] = None
    """This says what to do about the failure, if that is known and the comment does not say it."""
    transaction: Optional[int] = None
    """This is the number of the last transaction that the state took part in."""
    dependencies: dict[str, Change] = {}
    uncertain: bool = False
    """In a dry run, this marks a result that rests on something that was not really done."""

    @property
    def ok(self) -> bool:
        return self.status not in ("failed", "blocked")


class PackageResult(_Result):
    kind: Literal["packages"] = "packages"
    changes: dict[str, Change] = {}
    holds: dict[str, bool] = {}
    """This state held (true) or released (false) these packages."""
    downgraded: list[str] = []
    """These packages of `changes` and `dependencies` went to an older version."""
    reconfigured: list[str] = []
    """These packages were configured again, for a changed debconf answer."""
    modules: dict[str, Change] = {}
    """These rpm modules changed. Each side is a stream, `disabled`, or `""` for neither."""


class StepResult(_Result):
    kind: Literal["step"] = "step"
    changes: dict[str, Any] = {}
    """This is what a custom step returned, or what became of each file of a repository."""
    output: str = ""
    """This is the end of what a command printed."""


StateResult = Union[PackageResult, StepResult]


class Transaction(_ReportModel):
    number: int
    states: list[str]
    seconds: float
    download_bytes: Optional[int] = None
    disk_bytes: Optional[int] = None
    """Only a dry run has the two sizes. This one is negative if space would be freed."""


class Report(_ReportModel):
    format: Literal[1] = 1
    ok: bool
    provider: str
    dry_run: bool
    states: list[Annotated[StateResult, Field(discriminator="kind")]]
    transactions: list[Transaction]
    errors: list[str] = []
    """These went wrong with the whole run, as an interruption does. Any makes `ok` false."""
    warnings: list[str] = []
    # The oldest reports lack the following fields, which are then None.
    changed: Optional[bool] = None
    reboot_required: Optional[bool] = None
    host: Optional[str] = None
    started: Optional[str] = None
    """The time is in UTC, and reads like 2026-01-31T08:00:00Z."""
    run: Optional[int] = None
    """This is the run's number in the history, if it is recorded there."""
    undoable: Optional[bool] = None
    """This says whether `undo` can bring back all that has gone. It is None if nothing has."""
    not_undoable: dict[str, Loss] = {}
    """Maps each package that it cannot bring back to the cause."""
    undo_downloads: bool = False
    """If this is true, `undo` needs a repository that can be reached and still has a version."""
    restart: Optional[list[str]] = None
    """These services and programs still run replaced code. It is None until the run has ended."""
    extras: Optional[dict[str, list[Extra]]] = None
    """Maps a package to what the host has of it beyond the plan. It is None unless asked for."""

    def state(self, state_id: str) -> StateResult:
        """Returns the state's result, or its last one if a session tried it more than once."""
        for result in reversed(self.states):
            if result.id == state_id:
                return result
        raise KeyError(state_id)
