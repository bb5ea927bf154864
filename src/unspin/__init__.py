"""Make numerical programs use their CPUs well. Importing this package changes nothing."""

# `unspin run` starts through this file, so it imports nothing, not even typing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from unspin.api.enable import Enabled, enable
    from unspin.api.limit import limit
    from unspin.api.metrics import metrics
    from unspin.api.pools import LoadedPool, budget, pools
    from unspin.api.watch import Report, watch
    from unspin.diagnosis import Comparison, Diagnosis, diff, doctor
    from unspin.errors import UnspinError, UnspinWarning
    from unspin.experiments.compare import CompareReport, compare
    from unspin.experiments.tune import TuneReport, tune
    from unspin.experiments.verify import VerifyReport, verify
    from unspin.launch.readings import Metrics
    from unspin.system.budget import Budget
    from unspin.version import __version__ as __version__

__all__ = [
    "Budget",
    "CompareReport",
    "Comparison",
    "Diagnosis",
    "Enabled",
    "LoadedPool",
    "Metrics",
    "Report",
    "TuneReport",
    "UnspinError",
    "UnspinWarning",
    "VerifyReport",
    "budget",
    "compare",
    "diff",
    "doctor",
    "enable",
    "limit",
    "metrics",
    "pools",
    "tune",
    "verify",
    "watch",
]

_HOMES = {
    "api.enable": ("Enabled", "enable"),
    "api.pools": ("LoadedPool", "budget", "pools"),
    "api.ipython": ("load_ipython_extension",),
    "api.limit": ("limit",),
    "api.metrics": ("metrics",),
    "api.watch": ("Report", "watch"),
    "diagnosis": ("Comparison", "Diagnosis", "diff", "doctor"),
    "errors": ("UnspinError", "UnspinWarning"),
    "experiments.compare": ("CompareReport", "compare"),
    "experiments.tune": ("TuneReport", "tune"),
    "experiments.verify": ("VerifyReport", "verify"),
    "launch.readings": ("Metrics",),
    "system.budget": ("Budget",),
    "version": ("__version__",),
}

if not TYPE_CHECKING:  # so that a type checker still rejects unknown names

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                # Only now, since `from unspin import MODULE` asks here first.
                from unspin.startup.imports import StandardImports

                with StandardImports():
                    globals()[name] = getattr(__import__(f"unspin.{home}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module 'unspin' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
