"""What an environment's Python runs as it starts, after `unspin install`, from the environment's copy of the package.

Every start pays for this file and its imports. So it only loads the library, which sizes pools and reaches children.
The rest is in `on_first_import`, and waits for an import that could bring a pool. With a config the library waits too.
"""

import _imp
import _thread
import os
import sys

from unspin import native, startup
from unspin.plan.config_search import nearest_config
from unspin.startup import handover

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

# With these a program can load a library or start a process, unseen by the import system.
_GATEWAYS = ("ctypes", "subprocess")
_LOG = "UNSPIN_LOG"


def start(hooked: "Collection[str]") -> None:
    """`hooked` names the modules that the start-up package waits for."""
    sys.meta_path.append(_StandIn())
    if _is_unspin_itself() or (handover.PLANNED in os.environ and handover.STARTUP not in os.environ):
        return
    if not handover.is_disabled(os.environ):
        _turn_on(hooked)
    # The library writes its own line as it loads.
    if handover.is_switched_on(_LOG, os.environ) and not native.is_runtime_loaded():
        _log_absence()


def _turn_on(hooked: "Collection[str]") -> None:
    library = native.library_path()
    if handover.PLANNED in os.environ:
        # The launcher's library is lost on the way through a static program, and its hooks under -I.
        if library and handover.asks_for_runtime(os.environ):
            _load(library)
    elif (config := nearest_config()) or not library or not handover.UNUSABLE_IN_PRELOAD.isdisjoint(library):
        is_due_now = handover.is_switched_on(_LOG, os.environ)  # the line tells what the plan is
        _WhenNeeded((*hooked, "subprocess"), lambda rest: rest.plan_and_enter(config)).watch(is_due_now)
        return
    else:
        os.environ.update({handover.PRELOAD: library, handover.STARTUP: startup.FOLDER})
        _load(library)
    _WhenNeeded(hooked, lambda rest: rest.start_hooks()).watch()


def _log_absence() -> None:
    """In the form of native/process/announcement.c."""
    state, why = "on", "the runtime is not loaded; `unspin status` says why"
    if handover.is_disabled(os.environ):
        state, why = "off", f"{handover.DISABLE} is set"
    line = os.fsencode(f"unspin: {state} in {os.path.basename(sys.executable)}, pid {os.getpid()}: {why}\n")
    if (path := os.environ[_LOG]).startswith("/"):
        try:
            with open(path, "ab", 0, opener=lambda _, flags: os.open(path, flags | os.O_NONBLOCK, 0o666)) as log:
                log.write(line)
            return
        except OSError:
            pass
    os.write(2, line)


def _load(library: str) -> None:
    """Into the global scope, where libraries that load later find it first, as they would a preload.

    As an extension module, which it then turns out not to be: ctypes would take several times as long.
    """
    if native.is_runtime_loaded():
        return
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    try:
        _imp.create_dynamic(type(sys.__spec__)("libunspin", None, origin=library))
    except ImportError:
        pass
    finally:
        sys.setdlopenflags(flags)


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
    """A finder that takes one step, given the module `on_first_import`, at the last moment that is early enough.

    A thread that comes here holds the locks of the modules that it is importing, which the step may need in another.
    So none waits: until the step has been taken once, each takes it.
    """

    def __init__(self, hooked: "Collection[str]", step: "Callable[[Any], None]") -> None:
        self._names = {*hooked, "ctypes"}
        self._step = step
        self._is_due = True
        self._takers: set[int] = set()

    def watch(self, is_due_now: bool = False) -> None:
        # torchrun's count is replaced as the library loads, and must not by then be one that the program has set.
        if is_due_now or "TORCHELASTIC_RUN_ID" in os.environ or not self._names.isdisjoint(sys.modules):
            self.take_step()
        else:
            sys.meta_path.insert(0, self)

    def take_step(self) -> None:
        thread = _thread.get_ident()
        if not self._is_due or thread in self._takers:
            return
        self._takers.add(thread)
        try:
            from unspin.launch import on_first_import

            self._step(on_first_import)
        except Exception:
            pass  # the environment must go on working; `unspin status` shows that unspin does not
        finally:
            self._is_due = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec = _ask_later_finders(self, name, path, target) if self._is_due else None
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
