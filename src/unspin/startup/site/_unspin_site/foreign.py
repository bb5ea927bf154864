"""The C functions of this process. By ctypes's core alone, since ctypes is slow to import and brings other modules."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The core, and a class of function for each code of a result's type.
_core: Any = None
_prototypes: dict[str, Any] = {}
_functions: dict[str, Any] = {}


def _find(name: str, result_code: str) -> Any:
    global _core
    if name in _functions:
        return _functions[name]
    try:
        _core = _core or __import__("_ctypes")
        if result_code not in _prototypes:
            result = type(_core._SimpleCData)("Result", (_core._SimpleCData,), {"_type_": result_code})
            # The GIL stays held.
            members = {"_flags_": _core.FUNCFLAG_CDECL | _core.FUNCFLAG_PYTHONAPI, "_restype_": result}
            _prototypes[result_code] = type(_core.CFuncPtr)("Function", (_core.CFuncPtr,), members)
        function = _prototypes[result_code](_core.dlsym(_core.dlopen(None, os.RTLD_NOW), name))
        return _functions.setdefault(name, function)
    except (ImportError, OSError, TypeError, AttributeError):
        return None


def c_function(name: str) -> Any:
    """A function of the C library or of ours that returns an int, or None where it or ctypes is missing."""
    return _find(name, "i")


def c_text_function(name: str) -> Any:
    """The same for one that returns bytes or None."""
    return _find(name, "z")
