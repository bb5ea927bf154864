"""Defaults for the pools that OMP_NUM_THREADS does not reach."""

from __future__ import annotations

import os
import sys

from . import POOLS, around, budget, caps, controllers, forks, numba_layers, variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .budget import Counts

ONNX_SPIN_KEYS = ("force_spinning_stop", "intra_op.allow_spinning", "intra_op.spin_duration_us")
# The names of the variables that joblib chose for this worker, joined by plus signs.
LIMITS = "UNSPIN_LIMITS"
_MAXIMUM = "NUMBA_NUM_THREADS"
_OPENBLAS_NAMES = POOLS["openblas"].count_names
_OPENBLAS = _OPENBLAS_NAMES[0]
_replaced_limits: list[str] = []


def set_variables(pool_name: str, counts: Counts | None = None) -> None:
    pool, counts = POOLS[pool_name], counts or budget.counts()
    if counts is None:
        return
    can_be_resized = pool.accessors or pool.path_parts
    count = (not can_be_resized and budget.lasting_count) or counts.of(pool_name)
    for variable in pool.variables:
        if (name := variable.name) in pool.sized_by:
            differs = count != budget.logical_cpus() or name in os.environ or variables.default(name)
            if differs and not budget.is_chosen(*(pool.count_names if variable.role == "count" else [name])):
                variables.put_default(name, max(count, variable.least_default))


def replace_launchers_limits() -> None:
    """They stay in os.environ, and for children, as the launcher set them. This process's libraries get the share."""
    count = budget.count()
    for name in os.environ.pop(LIMITS, "").split("+"):
        if count and name in os.environ:
            # Lowering numba's would make a set_num_threads raise that works without unspin.
            variables.put_default(name, os.environ[name] if name == _MAXIMUM else count)
            _replaced_limits.extend({name} - {_MAXIMUM})


def set_all_variables(counts: Counts | None = None) -> None:
    """After this process's counts have changed. Giving them saves reading the machine again."""
    if not (counts := counts or budget.counts()):
        return
    for name in _replaced_limits:
        if not variables.is_set_by_user(name):
            variables.put_default(name, counts.other)
    if take_counts := budget.c_function("unspin_take_counts"):
        take_counts(*(budget.own_counts or budget.Counts.exactly(0))[2:])
        budget.c_function("unspin_size_tbb")(counts.tbb)
    elif (counts.openblas != counts.openmp or variables.default(_OPENBLAS)) and not budget.is_chosen(*_OPENBLAS_NAMES):
        variables.put_default(_OPENBLAS, counts.openblas)  # or it would take OpenMP's
    for pool in POOLS.values():
        if pool.sized_by and (pool.module is None or pool.module in sys.modules):
            set_variables(pool.name, counts)


def _size(module_name: str, may_raise: bool = True) -> None:
    counts = budget.counts()
    for controller in controllers.module_controllers(module_name):
        if counts and not controller.is_chosen():
            size, wanted = controller.get(), controller.default_for(counts)
            if size > wanted or (size < wanted and may_raise):
                controllers.set_default(controller, wanted)


def _is_starting(module: Any) -> bool:
    """False when enable() hooks a module that the program has already been able to configure."""
    return bool(getattr(module.__spec__, "_initializing", False))


def size_on_import(module: Any) -> None:
    if _is_starting(module):
        _size(module.__name__)


def fit_numexpr(utils: Any) -> None:
    """It starts a thread for each CPU as it is imported, and ends the process if one is refused."""

    @around(utils, "_init_num_threads")
    def start_what_fits(start: Any) -> Any:
        most, pool = budget.startable_threads(), POOLS["numexpr"]
        if not most or most >= min(os.cpu_count() or 1, pool.ceiling or 0) or budget.is_chosen(*pool.count_names):
            return start()
        utils.set_num_threads(most)
        return most


def size_torch(torch: Any) -> None:
    # Without MKL it counts the machine's cores, whatever the mask; with MKL it takes no more than there are.
    if _is_starting(torch):
        _size("torch", may_raise=budget.overrides_variables or bool(budget.exact_count()))

    @around(torch, "set_num_threads")
    def note_choice(set_num_threads: Any, count: int) -> None:
        set_num_threads(count)
        controllers.note_torch_choice(count)


def size_numba(parallel: Any) -> None:
    caps.lift_numba(parallel)

    # NUMBA_NUM_THREADS is a maximum: lowering it would make the program's own set_num_threads raise.
    @around(parallel, "_load_threading_functions")
    def mask_threads(load: Any, *arguments: Any, **options: Any) -> Any:
        result = load(*arguments, **options)
        is_joblibs = budget.recorded_share() and _MAXIMUM in os.environ and not variables.is_set_by_user(_MAXIMUM)
        if is_joblibs or parallel.NUM_THREADS == parallel.config.NUMBA_DEFAULT_NUM_THREADS:
            _size("numba")
        numba_layers.restore_openmp_count()
        return result


def _has_entry(options: Any, key: str) -> bool:
    try:
        options.get_session_config_entry(key)
    except RuntimeError:
        return False
    return True


def size_onnx_sessions(module: Any) -> None:
    # Every way of building a session comes through here: the constructor, its fallback, and set_providers.
    @around(module.InferenceSession, "_create_inference_session")
    def create(create_session: Any, session: Any, *arguments: Any, **more: Any) -> Any:
        options = session._sess_options = session._sess_options or module.C.get_default_session_options()
        forks.watch_onnx_session(session)
        own_pool = isinstance(options, module.C.SessionOptions) and getattr(options, "use_per_session_threads", True)
        gives_way = (ask := budget.c_function("unspin_onnx_runtime_gives_way")) and ask()
        # Uncured threads then spin within a run, where that pays, and leave the CPUs to other pools between runs.
        if own_pool and not gives_way and not any(_has_entry(options, f"session.{key}") for key in ONNX_SPIN_KEYS):
            options.add_session_config_entry("session.force_spinning_stop", "1")
        is_chosen = not own_pool or options.intra_op_num_threads or budget.is_chosen(*POOLS["onnxruntime"].count_names)
        count = None if is_chosen else budget.lasting_count or budget.count()
        if count:
            options.intra_op_num_threads = count
        try:
            return create_session(session, *arguments, **more)
        finally:
            if count:
                options.intra_op_num_threads = 0  # the program may use its options again, in a worker


def size_llama_models(module: Any) -> None:
    @around(module.Llama, "__init__")
    def create(initialise: Any, model: Any, *arguments: Any, **options: Any) -> Any:
        if count := budget.count("ggml"):
            hosts = os.cpu_count() or 1
            for name, default in ("n_threads", max(hosts // 2, 1)), ("n_threads_batch", hosts):
                options[name] = options.get(name) or budget.exact_count() or min(default, count)
        return initialise(model, *arguments, **options)


def cap_ctranslate2(extension: Any) -> None:
    """It takes OMP_NUM_THREADS for a request, so our default would raise it above its own."""
    ceiling = POOLS["ctranslate2"].ceiling or 1

    def load_model(load: Any, *arguments: Any, **options: Any) -> Any:
        given = budget.number(variables.default("OMP_NUM_THREADS") or variables.exported().get("OMP_NUM_THREADS"))
        is_asked = options.get("intra_threads") or budget.exact_count() or budget.overrides_variables
        if given and given > ceiling and not is_asked:
            options["intra_threads"] = ceiling
        return load(*arguments, **options)

    for model in vars(extension).values():
        # Its signature is the first line, and has the keywords after a star.
        signature = (model.__init__.__doc__ or "").partition("\n")[0] if isinstance(model, type) else ""  # type: ignore[misc]
        if "intra_threads" in signature.partition("*")[2]:
            around(model, "__init__")(load_model)


def size_lightgbm_estimators(module: Any) -> None:
    if not hasattr(module.LGBMModel, "_process_n_jobs"):
        return  # before version 4, which began to count the machine's cores and ignore OpenMP's default

    @around(module.LGBMModel, "_process_n_jobs")
    def count_jobs(process: Any, model: Any, n_jobs: int | None) -> Any:
        if n_jobs is not None and n_jobs < 0 and (exact := budget.exact_count()):
            return max(1, exact + 1 + n_jobs)  # -1 is all CPUs, -2 all but one
        count = n_jobs is None and not budget.is_chosen(*POOLS["gnu-openmp"].count_names) and budget.count("gnu-openmp")
        if count and (budget.overrides_variables or budget.exact_count()):
            return count
        own = process(model, n_jobs)
        return min(own, count) if count else own
