"""Where a pool's count comes from, and so what changes it. A call in the code overrides every variable."""

from collections.abc import Mapping

from unspin.catalog import POOLS, Pool, pool_for_library
from unspin.record.model import UNSPIN, CountRequest, Library, PoolUse, Process, Record
from unspin.rules._shared import measures
from unspin.rules._shared.languages import advice
from unspin.words import counted


def entry_of(use: PoolUse) -> Pool | None:
    return POOLS.get("gnu-openmp" if use.pool == UNSPIN else use.pool)


def libraries_of(process: Process, use: PoolUse) -> list[Library]:
    """unspin's runtime leaves the counts with the runtimes whose regions it runs."""
    return [each for each in process.libraries if (each.openmp if use.pool == UNSPIN else each.name == use.library)]


def requests_for(process: Process, use: PoolUse) -> list[CountRequest]:
    return sorted((each for library in libraries_of(process, use) for each in library.requests), key=lambda it: it.time)


def imposer(request: CountRequest) -> Pool | None:
    """The library that made this call to give a shared runtime a count of its own, as numba does."""
    pool = pool_for_library(request.caller) if request.caller else None
    return pool if pool and pool.count_names and "OMP_NUM_THREADS" not in pool.count_names else None


def overriding_call(record: Record, process: Process, use: PoolUse, above: int) -> CountRequest | None:
    """The call that asks for more threads than that, and would do so whatever the pool's variables said."""
    unforced = _unforced_count(record, process, use)
    calls = [
        request
        for request in requests_for(process, use)
        if request.count > above and (request.is_spelled_out or imposer(request) or request.count > unforced)
    ]
    return max(reversed(calls), key=lambda request: request.count, default=None)


def is_set_in_code(record: Record, process: Process, use: PoolUse, above: int) -> bool:
    # Other pools' defaults may follow the host's CPUs.
    is_predictable = measures.is_openmp(use.pool) or use.pool == "openblas"
    is_beyond = is_predictable and measures.team_size(process, use) > _unforced_count(record, process, use)
    return is_beyond or overriding_call(record, process, use, above) is not None


def _unforced_count(record: Record, process: Process, use: PoolUse) -> int:
    """The most that the variables or the default can have given it."""
    default = max(record.budget_of(process).logical_cpus or 0, process.start_cpus or 0) or 2**31
    settings = (process.variables, measures.final_variables(record, process))
    chosen = [pool.count_from(variables) for pool in _readers(process, use) for variables in settings]
    return max((each[1] if each else default for each in chosen), default=default)


def _readers(process: Process, use: PoolUse) -> list[Pool]:
    """The pool, and the libraries that size it from variables of their own."""
    loaded = {POOLS[library.pool] for library in process.libraries if library.pool in POOLS}
    sharers = [pool for pool in loaded if pool.count_kind == "openmp" and pool.kind != "openmp"]
    return [entry, *(sharers if entry.kind == "openmp" else ())] if (entry := entry_of(use)) else []


def describe_call(request: CountRequest) -> str:
    pool = pool_for_library(request.caller) if request.caller else None
    by = f"A call in {pool.title if pool else request.package or request.caller or 'the program'}"
    return f"{by} set the count to {request.count} {measures.moment(request)}."


def lower(record: Record, process: Process, use: PoolUse, threads: int) -> str:
    """The fix that brings this pool of this process down to so many threads."""
    if measures.sizes_its_teams(sizing := measures.sizing_pool(process, use)):
        return measures.limit_pool(sizing, threads)
    call = overriding_call(record, process, use, threads)
    if call and (pool := imposer(call)):
        variables = measures.final_variables(record, process)
        others = (name for name in _variables_in_force(process, use, variables) if variables.get(name) != str(threads))
        names = [pool.count_names[0], *others]
    elif call and call.origin:
        where = measures.line_name(call.origin)
        return f"# No variable overrides the call that {where} makes. Have it ask for {counted(threads, 'thread')}."
    elif is_set_in_code(record, process, use, threads):
        example = advice("count-in-code", process)
        return f"# No variable overrides the count in the code, such as {example}. Lower that to {threads}."
    else:
        names = _variables_in_force(process, use, measures.final_variables(record, process))
    if not names and entry_of(use):
        return measures.limit_pool(use.pool, threads)
    if not names:
        return f"# Limit {measures.owner_title(use)} to {counted(threads, 'thread')} through its own interface."
    return "\n".join(_set(record, process, name, threads) for name in names)


def _variables_in_force(process: Process, use: PoolUse, variables: Mapping[str, str]) -> list[str]:
    first = [name] if entry_of(use) and (name := measures.count_variable(use.pool)) else []
    others = (chosen[0] for pool in _readers(process, use)[1:] if (chosen := pool.count_from(variables)))
    return list(dict.fromkeys([*first, *sorted(others)]))


def _set(record: Record, process: Process, name: str, threads: int) -> str:
    loaded = min((library.loaded for library in process.libraries if name in _names_read_by(library)), default=0.0)
    for write in record.events_of(process, "variable"):
        is_in_time = write.name == name and write.time <= loaded and write.value not in (None, str(threads))
        if is_in_time and write.origin and not write.package and "setdefault" not in write.origin.text:
            return f"# The program sets {name} itself. Make it {threads} at {measures.line_name(write.origin)}."
    return f"export {name}={threads}"


def _names_read_by(library: Library) -> tuple[str, ...]:
    return POOLS[library.pool].count_names if library.pool in POOLS else ()
