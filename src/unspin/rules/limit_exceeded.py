from collections.abc import Iterator
from typing import NamedTuple

from unspin.catalog import POOLS, pool_for_library
from unspin.record.model import UNSPIN, PoolUse, Process, Record, Site
from unspin.rules._shared import counts, cures, measures
from unspin.rules._shared.languages import language_of
from unspin.rules._shared.rule import Finding, Rule
from unspin.words import counted

# What people set to limit a whole program, whether or not each of its pools reads it.
_GENERAL = "OMP_NUM_THREADS"
_LEAST_REGION_SECONDS = 0.1
_LEAST_CPU_SECONDS = 0.2
# In threads that want a CPU, on average. Less is a helper thread's doing.
_LEAST_EXCESS = 0.6


class _Limit(NamedTuple):
    threads: int
    source: str
    is_read: bool = True  # by this pool


def check(record: Record) -> Iterator[Finding]:
    found = (_judge(record, process, use) for process in record.processes for use in process.pools)
    return measures.as_one(finding for finding in found if finding)


def _judge(record: Record, process: Process, use: PoolUse) -> Finding | None:
    if not (measures.is_pool(use) or measures.is_unknown_pool(use)):
        return None
    variables = _users_variables(record, process, use)
    limit = _limit_in_code(process, use) or _limit_in(variables, use, record.budget_of(process).threads)
    if limit is None:
        return None
    who, call = measures.process_name(process), counts.overriding_call(record, process, use, limit.threads)
    if measures.sites_of(process, use):
        sites = [site for site in measures.sites_of(process, use) if _exceeds(site, limit, variables)]
        if sum(site.seconds for site in sites) < _LEAST_REGION_SECONDS:
            return None
        threads = max(site.team_max for site in sites)
        seen = f"In {who}, a region ran on {sites[0].team_max} threads: {measures.site_name(sites[0])}."
    else:
        sites, mean = [], _threads_at_work(use, limit)
        if mean < limit.threads + _LEAST_EXCESS:
            return None
        threads = round(mean)
        seen = f"In {who}, {measures.pool_name(use)} kept {mean:.1f} threads at work for {use.active_seconds:.1f} s."
    if call:
        cause = counts.describe_call(call)
    elif limit.is_read:
        cause = "The code asks for that count itself, which overrides the variables."
    else:
        cause = f"{measures.owner_title(use)} does not go by {_GENERAL}."
    imposer = counts.imposer(call) if call else None
    # unspin keeps the others' count from it, and leaves it its own.
    is_cured = bool(imposer) and cures.hooks_python(record, process)
    is_cured = is_cured and not any(pool_for_library(site.library) is imposer for site in sites)
    title = "OpenMP" if use.pool == UNSPIN else measures.owner_title(use)
    by_hand = counts.lower(record, process, use, limit.threads)
    return Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"{title} runs {threads} threads, although {limit.source} allows "
        f"{counted(limit.threads, 'thread')}{f': {imposer.title} has reset its count' if imposer else ''}.",
        evidence=(seen, cause),
        fix=cures.steps(True, "give that library the limit too:", by_hand) if is_cured else by_hand,
        cured_by_run=is_cured,
        pids=(process.pid,),
    )


def _users_variables(record: Record, process: Process, use: PoolUse) -> dict[str, str]:
    """As the pool found them. What a Python launcher or unspin gives a process is only a default."""
    parents = [each for each in record.processes if each.pid == process.parent]
    is_launched = process.on_unspin or any(language_of(parent) == "python" for parent in parents)
    variables = {
        name: value
        for name, value in process.variables.items()
        if not is_launched or record.variables.get(name) == value
    }
    loaded = min((library.loaded for library in counts.libraries_of(process, use)), default=use.started or 0.0)
    for write in record.events_of(process, "variable"):
        if write.time <= loaded or (write.name != _GENERAL and write.time <= (use.started or 0.0)):
            variables.pop(write.name, None)
            if write.value and not write.package and write.time <= loaded:
                variables[write.name] = write.value
    return variables


def _limit_in_code(process: Process, use: PoolUse) -> _Limit | None:
    """The program's own last call, where a library's has undone it."""
    requests = counts.requests_for(process, use)
    own = [request for request in requests if request.is_spelled_out and not counts.imposer(request)]
    if not own or not own[-1].caller:
        return None  # through ctypes come the limits that are meant to end
    last = own[-1]
    is_undone = any(each.time > last.time and each.count > last.count and counts.imposer(each) for each in requests)
    source = f"the call at {measures.line_name(last.origin)}" if last.origin else "the program's own call"
    return _Limit(last.count, source) if is_undone else None


def _limit_in(variables: dict[str, str], use: PoolUse, budget: int) -> _Limit | None:
    entry = counts.entry_of(use)
    if chosen := entry and entry.count_from(variables):
        return _Limit(chosen[1], f"{chosen[0]}={variables[chosen[0]]}")
    general = POOLS["gnu-openmp"].count_from(variables)
    return _Limit(general[1], f"{_GENERAL}={variables[_GENERAL]}", False) if general and general[1] < budget else None


def _exceeds(site: Site, limit: _Limit, variables: dict[str, str]) -> bool:
    """A library's own variable, such as MKL_NUM_THREADS, is the limit for its regions."""
    owner = pool_for_library(site.library)
    own = owner.count_from(variables) if owner else None
    return site.team_max > max(limit.threads, own[1] if own and own[0] != _GENERAL else 0)


def _threads_at_work(use: PoolUse, limit: _Limit) -> float:
    if use.cpu_seconds < _LEAST_CPU_SECONDS or not use.active_seconds:
        return 0.0
    workers = min((use.cpu_seconds + use.wait_seconds) / use.active_seconds, use.busy_threads)
    # Each caller of OpenMP has a team of its own, and each of a library's two pools has the count.
    if limit.is_read and ((measures.is_openmp(use.pool) and limit.threads > 1) or measures.has_two_pools(use.pool)):
        return 0.0
    has_caller = not limit.is_read or measures.caller_joins_in(use.pool)
    return workers + has_caller * use.caller_seconds / use.active_seconds


RULE = Rule(
    name="limit-exceeded",
    title="A pool runs more threads than you allowed",
    what="A pool works on more threads than your variable, or your program's own call, allows.",
    why="Many libraries never read `OMP_NUM_THREADS`, and a call that sets a count overrides every variable. For "
    "example, numba's first parallel call resets the OpenMP count that PyTorch uses too.",
    fix="The finding names the call or the library. Change that call, or set that library's own variable too.",
    source="numba/np/ufunc/omppool.cpp in numba, and https://github.com/numba/numba/issues/9387",
    check=check,
    explains=("threads-exceed-cores", "threads-exceed-budget"),
)
