"""unspin's side inside the program's interpreter: library defaults, and each worker's share.

That interpreter may be any Python from 3.8 on, with nothing of unspin's installed, so this package uses the standard
library alone. Only this file and the catalog's entries load at start-up; the rest waits for a module in HOOKS.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from unspin.catalog.entries import OPENMP_COUNTS as OPENMP_COUNTS
    from unspin.catalog.entries import POOLS as POOLS
    from unspin.startup import handover as handover
    from unspin.startup import imports as imports


def _import(name: str, names: "Any" = None, local_names: "Any" = None, members: "Any" = (), level: int = 0) -> "Any":
    """The `import` of this package's modules, which never takes a file of the program's for the standard library's."""
    top = name.partition(".")[0]
    if not level and top not in ("os", "sys", "_thread"):
        from . import imports

        if imports.is_standard_name(top) and (name not in sys.modules or imports.is_programs(top)):
            with imports.StandardImports():
                return __import__(name, names, local_names, members)
    return __import__(name, names, local_names, members, level)


if not TYPE_CHECKING:
    _machinery = sys.modules["_frozen_importlib_external"]

    class _OwnLoader(_machinery.SourceFileLoader):
        def exec_module(self, module):
            module.__builtins__ = {**vars(sys.modules["builtins"]), "__import__": _import}
            super().exec_module(module)

    sys.path_importer_cache[__path__[0]] = _machinery.FileFinder(__path__[0], (_OwnLoader, [".py"]))
    # That interpreter cannot import unspin, so the files of the catalog and of startup/ load as part of this package.
    _startup = os.path.realpath(os.path.join(__path__[0], os.pardir, os.pardir))
    __path__ += [os.path.join(os.path.dirname(_startup), "catalog"), _startup]
    from .entries import OPENMP_COUNTS as OPENMP_COUNTS
    from .entries import POOLS

# module: (our module, its function). The function takes the module, once that has run.
HOOKS = {
    **{pool.hook[0]: ("libraries", pool.hook[1]) for pool in POOLS.values() if pool.hook},
    "lightgbm.sklearn": ("libraries", "size_lightgbm_estimators"),  # it has no pool, but overrides OpenMP's count
    "sklearn.utils._openmp_helpers": ("caps", "lift_scikit_learn"),
    "numexpr.utils": ("libraries", "fit_numexpr"),
    "cv2": ("forks", "watch_opencv"),
    "numba.np.ufunc.workqueue": ("numba_layers", "take_turns"),
    "numba.np.ufunc.omppool": ("numba_layers", "prepare_openmp_layer"),
    "multiprocessing.process": ("launchers", "number_processes"),
    "multiprocessing.spawn": ("launchers", "carry_tickets"),
    "multiprocessing.pool": ("jobs", "count_pools_jobs"),
    "concurrent.futures.process": ("jobs", "count_executors_jobs"),
    "loky.process_executor": ("jobs", "count_executors_jobs"),
    "joblib.externals.loky.process_executor": ("jobs", "count_executors_jobs"),
    "loky.backend.spawn": ("launchers", "carry_tickets"),
    "joblib.externals.loky.backend.spawn": ("launchers", "carry_tickets"),
    "joblib._parallel_backends": ("launchers", "correct_joblib_limits"),
    "billiard.process": ("launchers", "number_processes"),
    "billiard.spawn": ("launchers", "carry_tickets"),
    "_pytest.config": ("launchers", "number_xdist_workers"),
    "gunicorn.arbiter": ("launchers", "number_gunicorn_workers"),
    "gunicorn.dirty.arbiter": ("launchers", "number_dirty_workers"),
}
# module: the pool whose variables are set before the module runs.
SIZED_BY_VARIABLE = {pool.module: pool.name for pool in POOLS.values() if pool.module and pool.sized_by}


# What our code raises when it meets a library that has changed under us.
_MISMATCHES = (AttributeError, ImportError, LookupError, TypeError, ValueError)
_warned: "set[str]" = set()


def _warn(what: str, error: Exception) -> None:
    if sys.stderr and what not in _warned:
        _warned.add(what)
        print(f"unspin: warning: {what} failed, so a pool may keep its own size: {error!r}", file=sys.stderr)


def guarded(function: "Callable[..., Any]", *arguments: object, what: str = "") -> "Any":
    """The function's result, or None after a warning. A library that has changed must not stop the program."""
    try:
        return function(*arguments)
    except Exception as error:
        _warn(what or function.__name__, error)
        return None


def call(part: str, function: str, *arguments: object) -> None:
    """Calls into one of our modules, guarded."""
    guarded(lambda: getattr(__import__(f"{__name__}.{part}", fromlist=[function]), function)(*arguments), what=function)


def around(owner: "Any", name: str) -> "Callable[[Callable[..., Any]], None]":
    """Replaces `owner.name` with the decorated function, which gets the original as its first argument.

    The name, signature and pickling stay the original's. Where the decorated function does not fit the library, in its
    parameters or in what it reads, the caller gets what the original gives, and the original runs once.
    """
    functools = _import("functools")

    def replace(wrapper: "Callable[..., Any]") -> None:
        original = getattr(owner, name)
        if getattr(original, "_unspin_wraps", False):
            return
        stored = next((vars(each)[name] for each in getattr(owner, "__mro__", ()) if name in vars(each)), original)
        if not callable(original) or isinstance(stored, (staticmethod, classmethod, type)):
            raise TypeError(f"{name} is not a plain function")

        def wrapped(*arguments: "Any", **options: "Any") -> "Any":
            calls: list[list[Any]] = []  # for each call of the original, its result once it has returned

            def tracked(*arguments: "Any", **options: "Any") -> "Any":
                calls.append(result := [])
                result.append(original(*arguments, **options))
                return result[0]

            try:
                return wrapper(tracked, *arguments, **options)
            except _MISMATCHES as error:
                if calls and not calls[-1]:
                    raise  # the library's own
                mismatch = error.with_traceback(None)
            # Only then the warning: if this raises too, the mistake was the caller's.
            result = calls[-1][0] if calls else original(*arguments, **options)
            _warn(wrapper.__name__, mismatch)
            return result

        functools.update_wrapper(wrapped, original)
        wrapped._unspin_wraps = True  # type: ignore[attr-defined]
        setattr(owner, name, wrapped)

    return replace


class HookingLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "Any") -> None:
        name = module.__name__
        module.__loader__ = module.__spec__.loader = self._loader
        if name in SIZED_BY_VARIABLE:
            call("libraries", "set_variables", SIZED_BY_VARIABLE[name])
        self._loader.exec_module(module)
        if name in HOOKS:
            call(*HOOKS[name], sys.modules.get(name, module))


class _Finder:
    def __init__(self) -> None:
        self._searching: set[str] = set()  # other finders that delegate, as this one does, come back to it

    def find_spec(self, name: str, path: "Any" = None, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        if (name not in HOOKS and name not in SIZED_BY_VARIABLE) or name in self._searching:
            return None
        self._searching.add(name)
        try:
            for finder in sys.meta_path:
                spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    if hasattr(spec.loader, "exec_module") and spec.has_location:
                        spec.loader = HookingLoader(spec.loader)
                    return spec  # type: ignore[no-any-return]
            return None
        finally:
            self._searching.discard(name)


_finder = _Finder()


def install() -> None:
    """Hooks the modules that are imported already, and those that will be."""
    if _finder in sys.meta_path:
        return
    sys.meta_path.insert(0, _finder)
    for name, hook in HOOKS.items():
        if name in sys.modules:
            call(*hook, sys.modules[name])


def start() -> None:
    divided = "UNSPIN_SHARE" in os.environ or "UNSPIN_WORKERS" in os.environ
    if "UNSPIN_PRELOAD" not in os.environ and "UNSPIN_STARTUP" in os.environ:
        call("children", "hand_on_folder")
    if "UNSPIN_LIMITS" in os.environ:
        call("libraries", "replace_launchers_limits")
    if divided or "TORCHELASTIC_RUN_ID" in os.environ or "OMPI_COMM_WORLD_LOCAL_SIZE" in os.environ:
        call("workers", "start_without_library")
    # rayon hides inside any Rust extension. It already follows the mask and the quota, but not these.
    if divided or os.environ.get("UNSPIN_THREADS", "keep") != "keep":
        call("libraries", "set_variables", "rayon")
    install()
