from collections.abc import Iterator

from unspin.catalog import POOLS, VARIABLES
from unspin.record.model import MAIN, Event, Library, Process, Record
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.openmp_copies import installed_openmp
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted

_NO_BINDING = ("", "false", "none", "disabled")


def check(record: Record) -> Iterator[Finding]:
    yield from measures.as_one(_narrowed_after_sizing(record))
    yield from measures.as_one(finding for process in record.processes for finding in _bound_by_openmp(record, process))
    yield from _would_bind(record)


def _narrowings(record: Record, process: Process) -> list[Event]:
    masks = record.events_of(process, "mask")
    return [event for event in masks if event.value == "self" and event.number < (process.start_cpus or 0)]


def _narrowed_after_sizing(record: Record) -> Iterator[Finding]:
    for process, use in measures.pools_in_use(record):
        team = measures.team_size(process, use)
        runtimes = {library.name for library in process.libraries if library.openmp}
        loaded = next((library.loaded for library in process.libraries if library.name == use.library), 0.0)
        late = [event for event in _narrowings(record, process) if event.time > loaded and event.name not in runtimes]
        cpus = use.cpus or (late[-1].number if late else team)
        # Without an event, a parent or a tool narrowed it: that shows as a team which fitted the mask it began with.
        was_narrowed = bool(late) or (
            team <= (process.start_cpus or 0) and use.active_seconds >= measures.BRIEF_SECONDS
        )
        if not was_narrowed or team <= cpus or _binding(measures.final_variables(record, process)):
            continue
        if cures.is_folded(record, process, use.pool):
            continue
        folds = cures.folds(record, process, use.pool)
        by_hand = f"{counts.lower(record, process, use, cpus)}\n# or narrow the mask at the start, as taskset does"
        yield Finding(
            rule=RULE.name,
            severity="warning",
            summary=f"The CPU mask narrowed after {measures.title(use.pool)} sized its pool, so {team} threads share "
            f"{counted(cpus, 'CPU')}.",
            evidence=(
                f"{measures.process_name(process, 'Process')} started with {counted(process.start_cpus or 0, 'CPU')}.",
                *(f"Its mask was set to {counted(e.number, 'CPU')} {measures.moment(e)}." for e in late[-1:]),
                f"The threads of {measures.pool_name(use)} {measures.waiting(use)}.",
            ),
            fix=cures.BY_FOLDING if folds else by_hand,
            cost_seconds=use.wait_seconds + measures.spin_seconds(process, use),
            cured_by_run=folds,
            pids=(process.pid,),
        )


def _binding(variables: dict[str, str]) -> dict[str, str]:
    if variables.get("OMP_PROC_BIND", "").strip().lower() == "false":
        return {}
    return {
        name: value
        for name, value in variables.items()
        if name.startswith(("OMP_", "GOMP_", "KMP_"))
        and name in VARIABLES
        and VARIABLES[name].role == "binding"
        and value.strip().lower() not in _NO_BINDING
    }


def _bound_by_openmp(record: Record, process: Process) -> Iterator[Finding]:
    """Binding is a fair choice for OpenMP's own threads. The fault is what else inherits the first one's place."""
    binding, before = _binding(measures.final_variables(record, process)), process.start_cpus or 0
    runtimes = [library.name for library in process.libraries if library.openmp]
    if not binding or not runtimes:
        return
    children = [c for c in record.processes if c.parent == process.pid and 0 < (c.start_cpus or 0) < before]
    pools = [
        use
        for use in process.pools
        if use.library and not measures.is_openmp(use.pool) and use.cpus and use.cpus < min(use.busy_threads, before)
    ]
    late = _sized_to_the_place(record, process)
    if not children and not pools and not late:
        return
    pins = [event for event in _narrowings(record, process) if event.name in runtimes]
    evidence = [
        f"{', '.join(f'{name}={value}' for name, value in binding.items())} turns OpenMP's binding on.",
        *(f"{pin.name} pinned the thread to {counted(pin.number, 'CPU')} {measures.moment(pin)}." for pin in pins[:1]),
        *(line for _, line in late[:4]),
        *(
            f"Its child, {measures.process_name(c)}, started with {c.start_cpus} of {before} CPUs."
            for c in children[:3]
        ),
        *(
            f"{use.busy_threads} threads of {measures.pool_name(use)} share {use.cpus} of {before} CPUs."
            for use in pools
        ),
    ]
    worked = [library for library, _ in late if _has_work(process, library)]
    if late and (worked or not (children or pools)):
        library = (worked or [late[0][0]])[0]
        cpus = library.loaded_cpus or 0
        has_workers = any(use.library == library.name for use in process.pools)
        summary = (
            f"{' and '.join(binding)} narrowed the CPU mask to {cpus} of {before} CPUs before "
            f"{_user_of(process, library)} sized its pool, so that "
            f"{'shares ' + counted(cpus, 'CPU') if has_workers else 'runs on 1 thread'}."
        )
    else:
        heirs = "children" if children else "threads"
        summary = (
            f"OpenMP's binding pinned {measures.process_name(process)}, and its later {heirs} inherit the narrow mask."
        )
    # unspin binds a thread only while it is in a region. LLVM's runtime pins it for good.
    is_cured = all(
        library.openmp == "gnu" and cures.serves(record, process, library.pool)
        for library in process.libraries
        if library.openmp
    )
    yield Finding(
        rule=RULE.name,
        severity="warning" if children or pools or worked else "info",
        summary=summary,
        evidence=tuple(evidence),
        fix=cures.steps(is_cured, "turn the binding off:", f"unset {' '.join(binding)}"),
        cured_by_run=is_cured,
        cost_seconds=sum(each.wait_seconds for each in children) + sum(use.wait_seconds for use in pools) or None,
        pids=(process.pid, *(child.pid for child in children)),
    )


def _sized_to_the_place(record: Record, process: Process) -> list[tuple[Library, str]]:
    """The pools that loaded in a thread which was pinned already, and stayed within its place; each with the proof."""
    masks, found = _narrowings(record, process), []
    runtimes = {library.name for library in process.libraries if library.openmp}
    for library in process.libraries:
        cpus, pool = library.loaded_cpus or 0, POOLS.get(library.pool)
        if pool is None or pool.shares_openmp_pool or not 0 < cpus < (process.start_cpus or 0):
            continue
        if any(event.name not in runtimes and event.time <= library.loaded for event in masks):
            continue  # the program chose that mask itself
        use = next((use for use in process.pools if use.library == library.name), None)
        chosen = pool.count_from(measures.final_variables(record, process))
        if (use and (use.cpus or 0) > cpus) or (chosen and chosen[1] <= cpus):
            continue
        sites = [site for site in process.sites if site.runtime == library.name]
        ran = f", and ran {counted(sum(site.calls for site in sites), 'region')} on " if sites else ""
        ran += counted(max(site.team_max for site in sites), "thread") if sites else ""
        name = f"{_user_of(process, library)} ({library.name})"
        found.append((library, f"{name} loaded afterwards, saw a mask of {counted(cpus, 'CPU')}{ran}."))
    return sorted(found, key=lambda pair: not pair[0].openmp)


def _user_of(process: Process, library: Library) -> str:
    """The framework that runs on an OpenMP runtime is better known than the runtime."""
    folder = library.path.rpartition("/")[0]
    beside = (each.pool for each in process.libraries if folder and each.path.startswith(f"{folder}/"))
    users = [pool for pool in beside if library.openmp and pool in POOLS and POOLS[pool].shares_openmp_pool]
    return f"{measures.title(users[0])}'s {measures.title(library.pool)}" if users else measures.title(library.pool)


def _has_work(process: Process, library: Library) -> bool:
    """A pool of one leaves little trace, so where no other pool worked, a busy main thread stands for it."""
    if library.buffers > 1 or any(site.runtime == library.name for site in process.sites):
        return True
    main = sum(use.cpu_seconds for use in process.pools if use.pool == MAIN)
    return main >= measures.BRIEF_SECONDS and not any(site.parallel_calls for site in process.sites)


def _would_bind(record: Record) -> Iterator[Finding]:
    """Without a run there are only the variables, and the runtimes that a program could load."""
    runtimes = installed_openmp(record.environment) if record.environment and record.run is None else ()
    binding = _binding(record.variables)
    if binding and len(runtimes) > 1 and all(runtime.system == "linux" for runtime in runtimes):
        yield Finding(
            rule=RULE.name,
            severity="warning",
            summary=f"With {' and '.join(binding)} set, the first of {len(runtimes)} OpenMP runtimes to start pins the "
            "program's thread, and each later one sizes its pool to that one place.",
            evidence=tuple(f"{name}={value} turns OpenMP's binding on." for name, value in binding.items()),
            fix=f"unset {' '.join(binding)}",
        )


RULE = Rule(
    name="narrowed-affinity",
    title="Threads are confined to too few CPUs",
    what="A process was restricted to fewer CPUs after a pool had chosen its size. Or OpenMP pinned a thread, and "
    "later threads, libraries or child processes inherited that restriction.",
    why="GNU OpenMP counts the CPUs once, as it loads. With `OMP_PROC_BIND`, `OMP_PLACES` or `GOMP_CPU_AFFINITY`, it "
    "also pins the importing thread, so a library that is imported later may see only one CPU.",
    fix="Choose the CPUs before the program starts, with `taskset`, and leave those variables unset. The finding says "
    "whether `unspin run` cures your case.",
    source="config/linux/proc.c, config/linux/affinity.c and env.c in libgomp",
    check=check,
    explains=(
        "duplicate-openmp",
        "spin-waste",
        "crowded-openmp",
        "tiny-regions",
        "pools-fight",
        "crowded-openblas",
        "threads-exceed-cores",
        "threads-exceed-budget",
    ),
)
