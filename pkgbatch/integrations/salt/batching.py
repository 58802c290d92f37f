"""Runs the called state with those that may join it, and keeps each result until Salt asks."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import salt.utils.pkg

from pkgbatch import Batch, Check, PackageResult, PackageState, Plan, Session
from pkgbatch.integrations.salt.gathering import Gathering, Results
from pkgbatch.integrations.salt.lowstate import Chunk, Low, Lowstate, tag_of
from pkgbatch.integrations.salt.settings import Settings
from pkgbatch.integrations.salt.translation import NotUnderstood, translate


class Call(NamedTuple):
    """What Salt gives a state function, by way of its globals."""

    low: Low
    lowstate: Sequence[Low]
    running: Results
    opts: Mapping[str, Any]
    context: MutableMapping[str, Any]
    instance_id: str
    cache_file: Callable[[str, str], str]


def run(call: Call, settings: Settings) -> dict[str, Any]:
    """Raises `NotUnderstood`, or one of pkgbatch's errors, if stock Salt must run the state."""
    # The context outlives the module reload that follows each package change.
    early: dict[str, Any] = call.context.setdefault(f"pkgbatch.{call.instance_id}", {})
    tag = tag_of(call.low)
    if not early.get(tag):
        lowstate = Lowstate([*call.lowstate, call.low])
        members = _members(call, settings, lowstate, early)
        early.update(_apply(call, settings, members))
    returned: dict[str, Any] = early.pop(tag)
    return returned


def _members(
    call: Call, settings: Settings, lowstate: Lowstate, early: Mapping[str, Any]
) -> dict[Chunk, PackageState]:
    leader = lowstate.chunks[tag_of(call.low)]
    state = _with_local_files(leader, translate(leader), call)
    if call.opts.get("failhard") or not _runs_whole_tree():
        return {leader: state}
    gathering = Gathering(
        lowstate, call.running, settings.order, [tag for tag in early if early[tag]]
    )
    gathering.gather(leader, state)
    disabled = call.opts.get("grains", {}).get("state_runs_disabled") or ()
    members = {leader: state}
    for chunk, later in list(gathering.members.items())[1:]:
        if chunk.tag in early or any(fnmatchcase(f"pkg.{chunk.low['fun']}", p) for p in disabled):
            continue
        try:
            members[chunk] = _with_local_files(chunk, later, call)
        except NotUnderstood:
            break
    return members


def _runs_whole_tree() -> bool:
    """`state.sls_id` shows us every state and runs only one. Only the stack tells it apart."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name not in ("call_chunks", "sls_id"):
        frame = frame.f_back
    return bool(frame and frame.f_code.co_name == "call_chunks")


def _with_local_files(chunk: Chunk, state: PackageState, call: Call) -> PackageState:
    if not any(item.file for item in state.packages):
        return state
    environment = str(chunk.low.get("saltenv") or chunk.low.get("__env__") or "base")
    items = []
    for item in state.packages:
        source = str(item.file)
        try:
            path = source if source.startswith("/") else call.cache_file(source, environment)
        except Exception as error:  # each of Salt's file clients has errors of its own
            raise NotUnderstood(f"a source cannot be fetched: {error}") from None
        if not path:
            raise NotUnderstood("a source cannot be fetched")
        items.append(item.model_copy(update={"file": path}))
    return state.model_copy(update={"packages": tuple(items)})


def _apply(call: Call, settings: Settings, members: dict[Chunk, PackageState]) -> dict[str, Any]:
    leader, test = next(iter(members)), bool(call.opts.get("test"))
    states = [
        state.model_copy(
            update={
                "refresh": salt.utils.pkg.check_refresh(call.opts, chunk.low.get("refresh"))
                and not state.removes
            }
        )
        for chunk, state in members.items()
    ]
    results: dict[str, PackageResult] = {}
    plan = Plan(states=tuple(states))
    refresh = any(chunk.low.get("refresh") is not False for chunk in members)
    with Session(
        settings.provider, test, "auto" if refresh else "never", settings.lock_timeout
    ) as session:
        scheduler = session.schedule(plan)
        # What is not finished with the leader waits for its turn, when more states may be ready.
        while leader.tag not in results:
            work = next(scheduler)
            assert isinstance(work, (Check, Batch)), "these states have no requisites"
            done = (session.check if isinstance(work, Check) else session.install)(work.states)
            for result in done.values():
                scheduler.finish(result.id, ok=result.ok, changed=result.status == "changed")
            results.update(done)
    report = session.report()
    if not test:
        _tell_stock_salt(call, [s for s in states if s.id in results], results)

    returns: dict[str, Any] = {}
    for chunk in (chunk for chunk in members if chunk.tag in results):
        result = results[chunk.tag]
        # A later state that was refused gets another try in its own place, where it may do better.
        postponed = chunk is not leader and not result.ok and result.transaction is None
        returns[chunk.tag] = None if postponed else _as_salt_return(chunk, result, call)
    if report.warnings:
        returns[leader.tag]["warnings"] = report.warnings
    return returns


def _tell_stock_salt(
    call: Call, states: Sequence[PackageState], results: Mapping[str, PackageResult]
) -> None:
    for cached in ("pkg.list_pkgs", "pkg._avail"):
        call.context.pop(cached, None)
    # The tag stands for the one refresh that Salt owes each run.
    if any(s.refresh and (results[s.id].transaction or s.ensure == "latest") for s in states):
        salt.utils.pkg.clear_rtag(call.opts)


def _as_salt_return(chunk: Chunk, result: PackageResult, call: Call) -> dict[str, Any]:
    changes = {
        key: change.model_dump()
        for key, change in {**result.changes, **result.dependencies}.items()
    }
    for key, held in result.holds.items():
        changes.setdefault(
            key, {"old": "install", "new": "hold"} if held else {"old": "hold", "new": "install"}
        )
    outcome: bool | None = result.ok
    comment = result.comment
    if call.opts.get("test") and result.status == "changed":
        outcome = None
    elif (
        call.opts.get("test")
        and result.reason == "not_found"
        and _something_was_not_done(call.running)
    ):
        outcome, comment = None, f"{comment} (uncertain: earlier states have not really run)"
    return {"name": chunk.low["name"], "result": outcome, "changes": changes, "comment": comment}


def _something_was_not_done(running: Results) -> bool:
    return any(
        r["result"] is None for tag, r in running.items() if not tag.startswith(("pkg_|-", "__"))
    )
