"""This module reads and sets which groups and environments dnf5 lists as installed."""

from typing import Any, List, Mapping

import libdnf5


def read(base: Any) -> List[str]:
    base.get_repo_sack().load_repos(libdnf5.repo.Repo.Type_SYSTEM)
    groups = [group.get_groupid() for group in libdnf5.comps.GroupQuery(base)]
    return groups + [f"^{e.get_environmentid()}" for e in libdnf5.comps.EnvironmentQuery(base)]


def ask(goal: Any, verb: str, name: str, settings: Any) -> None:
    """Adds the installation or the removal of a group, or with `^` of an environment."""
    settings.set_group_search_environments(name.startswith("^"))
    settings.set_group_search_groups(not name.startswith("^"))
    reason = libdnf5.transaction.TransactionItemReason_USER
    getattr(goal, f"add_group_{verb}")(name.lstrip("^"), reason, settings)


def goal_for(base: Any, recorded: Mapping[str, bool]) -> Any:
    """Returns a goal that changes only the records, as `dnf5 group --no-packages` does."""
    goal = libdnf5.base.Goal(base)
    returning = [
        name[1:] for name, is_recorded in recorded.items() if is_recorded and name[0] == "^"
    ]
    environments = libdnf5.comps.EnvironmentQuery(base)
    environments.filter_environmentid(returning)
    # An environment brings its own groups, and marks them so that they go with it again.
    brought = {name for environment in environments for name in environment.get_groups()}
    for name, is_recorded in recorded.items():
        settings = libdnf5.base.GoalJobSettings()
        settings.set_group_no_packages(True)
        settings.set_environment_no_groups(not is_recorded)
        if name not in brought:
            ask(goal, "install" if is_recorded else "remove", name, settings)
    return goal
