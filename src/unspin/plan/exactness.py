"""Says where `--threads N` cannot give a pool exactly N threads."""

from collections.abc import Iterator, Mapping

from unspin.system.budget import Budget
from unspin.system.files import parse_number


def shortfalls(threads: int, environ: Mapping[str, str], budget: Budget, has_library: bool) -> Iterator[str]:
    from unspin.catalog import POOLS

    flag = f"--threads {threads}"
    variables = {variable.name: variable for pool in POOLS.values() for variable in pool.variables}
    for name, variable in variables.items():
        if variable.role == "limit" and 0 < (parse_number(environ.get(name, "")) or 0) < threads:
            yield f"{name}={environ[name]} is your setting and keeps teams below {flag}"
    if threads > budget.threads and not has_library:
        yield f"without unspin's library, OpenBLAS and XGBoost stop at the CPUs that they find, short of {flag}"
    elif threads > (most := POOLS["openblas"].wheels_maximum or threads):
        yield f"OpenBLAS stops at its build's maximum, which is {most} in NumPy's and SciPy's wheels, short of {flag}"


def mkl_cap(threads: int | None, environ: Mapping[str, str], budget: Budget) -> str | None:
    """No warning, since most programs have no MKL and the launcher cannot tell."""
    is_dynamic = environ.get("MKL_DYNAMIC", "").strip().upper() not in ("FALSE", "0")
    if threads and is_dynamic and threads > (cores := budget.physical_cores or threads):
        return f"MKL (as in PyTorch) takes at most {cores}"
    return None
