"""What an environment's Python runs as it starts, after `unspin install`, from the environment's copy of the package.

Every start pays for this file and its imports. So the plan without a config was worked out at install, and all else
waits, in `in_place`, for the first import that could bring a pool or start a process.
"""

import _thread
import os
import sys

from unspin import native, startup
from unspin.plan import environment
from unspin.plan.config_search import nearest_config

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping
    from typing import Any

# With these a program can load a library or start a process, unseen by the import system.
_GATEWAYS = ("ctypes", "subprocess")


def start(defaults: "Mapping[str, tuple[str, tuple[str, ...]]]", hooked: "Collection[str]") -> None:
    """`defaults` has a value for each variable, and the user's that it yields to. `hooked` names modules."""
    sys.meta_path.append(_StandIn())
    if environment.is_disabled(os.environ) or _is_unspin_itself():
        return
    if environment.PLANNED in os.environ:
        # Python may have been told to ignore PYTHONPATH, or its parent may have replaced that.
        if environment.STARTUP in os.environ:
            _WhenNeeded(hooked, lambda in_place: in_place.start_hooks()).watch()
        return
    config, library = nearest_config(), native.library_path()
    if config or not library or not environment.UNUSABLE_IN_PRELOAD.isdisjoint(library):
        _WhenNeeded((*hooked, "subprocess"), lambda in_place: in_place.plan_and_enter(config)).watch()
        return
    present = dict(os.environ)
    own = environment.without_plan(present)
    chosen = {name: value for name, (value, rivals) in defaults.items() if own.keys().isdisjoint(rivals)}
    follow(present, environment.with_plan(own, chosen, library, startup.FOLDER))
    _WhenNeeded(hooked, lambda in_place: in_place.enter(library)).watch()


def follow(before: "Mapping[str, str]", after: "Mapping[str, str]") -> None:
    """Makes the same change to this process's variables."""
    for name in before.keys() - after.keys():
        os.environ.pop(name, None)
    os.environ.update(after.items() - before.items())


def _is_unspin_itself() -> bool:
    """Its commands plan for other programs, and so must see the process as the user started it."""
    is_module = sys.argv[0] == "-m" and sys.orig_argv[-len(sys.argv)] in ("unspin", "-munspin")
    return is_module or os.path.basename(sys.argv[0]) == "unspin"


def _ask_later_finders(finder: object, name: str, *where: object) -> "Any":
    finders: list[Any] = sys.meta_path
    for later in finders[finders.index(finder) + 1 :] if finder in finders else ():
        if hasattr(later, "find_spec") and (spec := later.find_spec(name, *where)) is not None:
            return spec
    return None


class _WhenNeeded:
    """A finder that takes one step, given the module `in_place`, at the last moment that is early enough."""

    def __init__(self, hooked: "Collection[str]", step: "Callable[[Any], None]") -> None:
        self._names = {*hooked, "ctypes"}
        self._steps = [step]
        self._lock = _thread.RLock()

    def watch(self) -> None:
        # torchrun's count is dropped as the library loads, and must not by then be one that the program has set.
        if "TORCHELASTIC_RUN_ID" in os.environ or not self._names.isdisjoint(sys.modules):
            self.take_step()
        else:
            sys.meta_path.insert(0, self)

    def take_step(self) -> None:
        with self._lock:
            if self._steps:
                step = self._steps.pop()
                try:
                    from unspin.launch import in_place

                    step(in_place)
                except Exception:
                    pass  # the environment must go on working; `unspin status` shows that unspin does not

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec = _ask_later_finders(self, name, path, target) if self._steps else None
        if spec is not None and hasattr(spec.loader, "exec_module"):
            is_extension = (spec.origin or "").endswith((".so", ".pyd")) and name not in sys.stdlib_module_names
            if is_extension or name in self._names:
                # Not here, since a finder runs under the lock of the whole import system.
                spec.loader = _StepLoader(spec.loader, self.take_step)
        return spec


class _StepLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: "Any", take_step: "Callable[[], None]") -> None:
        self._loader, self._take_step = loader, take_step
        # Where our sitecustomize has run, as in a child, the start-up package has seen this module being found.
        self._is_hooked = getattr(sys.modules.get("_unspin_site"), "_finder", None) in sys.meta_path

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def create_module(self, spec: "Any") -> "Any":
        if spec.name not in _GATEWAYS:
            self._take_step()
        return self._loader.create_module(spec)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        hooks = None if self._is_hooked else sys.modules.get("_unspin_site")
        (hooks.HookingLoader(self._loader) if hooks else self._loader).exec_module(module)
        self._take_step()  # only now for a gateway, which the step may itself import


class _StandIn:
    """A finder that answers `import unspin`, and so `%load_ext unspin`, in an environment that lacks the package."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "unspin":
            return None
        from importlib.util import spec_from_file_location

        stand_in = os.path.join(native.package_folders()[0], "api", "stand_in.py")
        return _ask_later_finders(self, name, path, target) or spec_from_file_location(name, stand_in)
