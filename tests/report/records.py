"""A record of a run, with chosen text in every field that a watched program controls."""

from unspin.record.model import (
    CpuBudget,
    Event,
    Library,
    Machine,
    PoolUse,
    Process,
    Record,
    Run,
    Sample,
    Site,
    SourceLine,
    Thread,
)


def run_record(text="job", host="node7", seconds=2.0, openmp="gnu", threads=4, **variables):
    runtime = Library(name="libgomp.so.1", path="/usr/lib/libgomp.so.1", pool="gnu-openmp", openmp="gnu")
    if openmp == "llvm":
        runtime = Library(name="libomp.so", path=f"/home/{text}/lib/libomp.so", pool="llvm-openmp", openmp="llvm")
    own = Library(name=f"lib{text}.so", path=f"/home/{text}/lib{text}.so")
    command = [f"/home/{text}/{text}", f"--key={text}"]
    process = Process(
        pid=10,
        name=text,
        command=command,
        ended=seconds,
        observed=True,
        variables=variables,
        cpu_seconds=seconds * 2,
        blocked_in=own.name,
        libraries=[runtime, own],
        pools=[PoolUse(pool=runtime.pool, library=runtime.name), PoolUse(pool="other", library=own.name)],
        threads=[Thread(tid=10, name=text)],
        sites=[Site(library=own.name, symbol=f"{text}_kernel", runtime=runtime.name, calls=9, seconds=1, team_max=2)],
    )
    origin = SourceLine(file=f"/home/{text}/{text}.py", line=3, text=f"load({text})")
    return Record(
        kind="command",
        machine=Machine(system="Linux", hostname=host),
        budget=CpuBudget(threads=threads, logical_cpus=4, physical_cores=4, reason="4 physical cores"),
        variables=variables,
        run=Run(command=command, pid=10, seconds=seconds, exit_code=0, cpu_seconds=seconds * 2, processes=1),
        processes=[process],
        events=[
            Event(time=0.1, pid=10, kind="load", name=own.name, origin=origin),
            Event(time=0.2, pid=10, kind="mask", name=own.name, value="self", number=4),
        ],
        samples=[Sample(time=seconds * step / 4, cpus={"main": 1, runtime.pool: step / 4}) for step in range(1, 5)],
        notes=[f"{text} on {host} could not read /home/{text}/notes"],
    )
