"""The fewest batches by exhaustive search, and the scheduler's distance from it.

`python -m tests.support.optimum` prints the table in docs/batching.md.
"""

import random
import time
from statistics import mean

from pkgbatch import Batch, PackageState, Plan, RunStep, Scheduler


def random_plan(seed, size, option_sets, requisites=2):
    chance = random.Random(seed)
    states = []
    for number in range(size):
        earlier = chance.sample(range(number), min(number, chance.randint(0, 2 * requisites)))
        state = {"id": f"s{number}", "require": [f"s{n}" for n in earlier]}
        if chance.random() < 0.25:
            states.append({**state, "run": "true"})
        else:
            states.append(
                {
                    **state,
                    "packages": [f"p{number}"],
                    "from_repo": f"r{chance.randrange(option_sets)}",
                }
            )
    return Plan(states=states)


def batches_of(plan, satisfied=()):
    scheduler, batches = Scheduler(plan, likely_satisfied=satisfied), []
    for work in scheduler:
        states = [work.state] if isinstance(work, RunStep) else work.states
        if isinstance(work, Batch):
            batches.append([state.id for state in states])
        for state in states:
            if isinstance(work, (RunStep, Batch)) or state.id in satisfied:
                scheduler.finish(state.id, ok=True, changed=state.id not in satisfied)
    return batches


def fewest(plan, choices, satisfied=()):
    """Breadth first. `choices` gives the batches that may be made of the ready states."""
    costly = {s.id for s in plan.states if isinstance(s, PackageState) and s.id not in satisfied}

    def ready(done):
        return [s for s in plan.states if s.id not in done and done.issuperset(s.require)]

    def with_free_work(done):
        while free := {s.id for s in ready(done)} - costly:
            done |= free
        return done

    level, count = {with_free_work(frozenset())}, 0
    while all(len(done) < len(plan.states) for done in level):
        level = {
            with_free_work(done | {s.id for s in batch})
            for done in level
            for batch in choices(ready(done))
        }
        level = {done for done in level if not any(done < other for other in level)}
        count += 1
    return count


def by_options(ready):
    return [[s for s in ready if s.from_repo == repo] for repo in {s.from_repo for s in ready}]


def main():
    print(
        "| States | Option sets | Plans | Mean optimum | Mean excess | Worst excess | Mean time |"
    )
    for size, option_sets, plans in ((12, 3, 500), (50, 4, 200), (200, 2, 100), (200, 4, 50)):
        optima, excesses, times = [], [], []
        for seed in range(plans):
            plan = random_plan(seed, size, option_sets)
            started = time.process_time()
            count = len(batches_of(plan))
            times.append(time.process_time() - started)
            optima.append(fewest(plan, by_options))
            excesses.append(count - optima[-1])
        figures = f"{mean(optima):.1f} | {mean(excesses):.2f} | {max(excesses)}"
        figures += f" | {mean(times) * 1000:.0f} ms"
        print(f"| {size} | {option_sets} | {plans} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
