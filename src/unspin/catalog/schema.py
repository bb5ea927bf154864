"""What an entry can say about a library.

The start-up package loads this file and entries.py into every Python under `unspin run`, from 3.8 on. So they import
nothing but each other, and their classes are plain ones.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Literal


class Values:
    """The form of value that a library accepts."""

    def __init__(self, description: str, accepts: "Callable[[str], bool]") -> None:
        self.description = description  # worded to follow "takes"
        self.accepts = accepts


class Variable:
    def __init__(
        self,
        name: str,
        role: 'Literal["count", "limit", "wait", "binding", "dynamic", "other"]',
        values: Values,
        # What a config may set it to: these words or numbers, or with `saved_as_count` a thread count. A config comes
        # with a checkout, so none may name a file, load code or let a team shrink unasked.
        saved_words: "tuple[str, ...]" = (),
        saved_numbers: range = range(0),
        saved_as_count: bool = False,
        least_default: int = 1,  # the smallest count that unspin gives it unasked
        stock_spin: "str | None" = None,  # the library's own value, where `unspin run` shortens the idle spin
        short_spin: "str | None" = None,  # what it shortens it to
        old_names: "tuple[str, ...]" = (),  # weaker spellings of such a variable
        is_maximum: bool = False,  # the program's own call for more threads than this fails
        stock_maximum: "int | None" = None,  # what that is where it is unset, if not the number of CPUs
        risk: str = "",  # what `unspin run` warns of where it is true, worded to follow the setting
        has_other_uses: bool = False,  # its name is a common one, so it counts only beside its library
    ) -> None:
        self.name, self.role, self.values = name, role, values
        self.saved_words, self.saved_numbers, self.saved_as_count = saved_words, saved_numbers, saved_as_count
        self.least_default, self.stock_spin = least_default, stock_spin
        self.short_spin, self.old_names = short_spin, old_names
        self.is_maximum, self.stock_maximum = is_maximum, stock_maximum
        self.risk, self.has_other_uses = risk, has_other_uses


class Accessors:
    """The Python functions that read and change the size of a running pool. Names may be dotted."""

    def __init__(
        self,
        get: str,
        put: str,
        module: "str | None" = None,  # where they are, if not in the pool's module
        maximum: "str | None" = None,  # the attribute there that holds the most that `put` takes
        come_late: bool = False,  # they exist only once the pool has started
        per_thread: bool = False,  # each thread has a count of its own
        replace_variables: bool = False,  # the versions that have them no longer read the pool's variables
        first_uses: "tuple[str, ...]" = (),  # where `put` starts threads, the functions that a default can wait for
    ) -> None:
        self.get, self.put, self.module, self.maximum, self.come_late = get, put, module, maximum, come_late
        self.per_thread, self.replace_variables, self.first_uses = per_thread, replace_variables, first_uses


class Safety:
    """What the library does, without unspin, in the two situations that break pools."""

    def __init__(
        self,
        # In a child that was forked while the pool was live, and then gives it work. One that "survives" has new
        # threads there, and one that is "serial" does the work, rightly, on the caller's thread alone.
        after_fork: 'Literal["survives", "serial", "hangs", "aborts", "unknown"]',
        two_callers: 'Literal["works", "aborts", "unknown"]' = "works",  # when two threads give it work at once
        run_cures_fork: bool = False,  # under `unspin run` it survives
        run_cures_callers: bool = False,  # under `unspin run` they take turns
        last_words: str = "",  # part of what it prints as it aborts
    ) -> None:
        self.after_fork, self.two_callers, self.last_words = after_fork, two_callers, last_words
        self.run_cures_fork, self.run_cures_callers = run_cures_fork, run_cures_callers


class Layer:
    """One of several pools that a library can run on. It loads only the file of the one that it uses."""

    def __init__(self, name: str, file: str, safety: Safety) -> None:
        self.name, self.safety = name, safety
        self.file = file  # how that file's name starts


class Cure:
    """`unspin run` makes the library's own waits give way. Its description in native/libraries says where they are."""

    def __init__(
        self,
        folders: "tuple[str, ...]" = (),  # globs for where wheels keep it, other than in a *.libs folder
        needs_hook: bool = False,  # its waits are only pauses, and its options in Python are part of the cure
        folds: bool = False,  # its teams are folded as well
    ) -> None:
        self.folders, self.needs_hook, self.folds = folders, needs_hook, folds


class Pool:
    """One library that keeps a thread pool."""

    def __init__(
        self,
        name: str,  # a stable identifier, such as "gnu-openmp", which records hold
        title: str,  # for people, such as "GNU OpenMP"
        kind: 'Literal["openmp", "blas", "framework", "library"]',
        *,
        # How it is recognised.
        linux: "tuple[str, ...]" = (),  # lower-case globs for the end of a library's path, with forward slashes
        macos: "tuple[str, ...]" = (),
        windows: "tuple[str, ...]" = (),
        thread_names: "tuple[str, ...]" = (),  # globs for the kernel's 15-character names; most pools give none
        marker: str = "",  # a text in any binary that has it linked in
        module: "str | None" = None,  # the Python module that brings it
        packages: "tuple[str, ...]" = (),  # that bring it, and have another name than `module`
        # With these, one that reads OMP_NUM_THREADS is sized as it loads, even where no OpenMP runtime does.
        name_part: str = "",  # of its files' names on Linux
        export: "str | None" = None,  # a function by which it is known under any other name
        family: 'Literal["gnu", "llvm", "intel", ""]' = "",  # of an OpenMP runtime, as records and configs call it
        preloads: "tuple[str, ...]" = (),  # the files to look for when a config asks for that runtime
        # How it is sized. One that reads OMP_NUM_THREADS starts at the budget with `variables` alone.
        variables: "tuple[Variable, ...]" = (),  # among those whose role is "count", the first that is set wins
        # Which of the counts of native/sizing/counts.h it gets: that depends on what its extra threads cost.
        count_kind: 'Literal["openmp", "openblas", "other"]' = "other",
        count_options: "tuple[str, ...]" = (),  # where no variable sizes it, how a user gives it the count {}
        sized_by: "tuple[str, ...]" = (),  # the variables to set just before `module` is imported
        hook: "tuple[str, str] | None" = None,  # a module, and the function of _unspin_site.libraries to run on it
        sized_natively: bool = False,  # by a file of native/pools, in programs of any language
        accessors: "Accessors | None" = None,
        path_parts: "tuple[str, ...]" = (),  # by which _unspin_site.controllers finds a loaded C library to resize
        chosen_count: "str | None" = None,  # without accessors, the function that gives a count the program has set
        ceiling: "int | None" = None,  # the most that it takes by default
        wheels_maximum: "int | None" = None,  # the most that its wheels can take, for warnings before any is loaded
        shares_openmp_pool: bool = False,
        reads_at_load: bool = False,  # its variables; the others wait for their first use
        cheap_threads_per_cpu: "int | None" = None,  # up to this many cost so little that it keeps its own count
        buffers: "Mapping[str, int] | None" = None,  # the MiB that it maps for each thread, by a part of its name
        programs: "Mapping[str, str] | None" = None,  # that keep their own count, and its option; * ends a prefix
        # How its threads work.
        caller_joins_in: bool = False,  # the caller takes a share of the work, as with every OpenMP runtime and BLAS
        has_two_pools: bool = False,  # it queues its work, and each pool is of its count
        has_brief_threads: bool = False,  # they may last for one job, so samples seldom see them
        sizes_its_teams: bool = False,  # on OpenMP, it asks for a count of its own
        sets: "tuple[str, ...]" = (),  # the variables that it sets for itself
        polling_prefix: str = "",  # of the functions whose regions' members poll for each other
        cure: "Cure | None" = None,
        stop_spinning: str = "",  # how a user does that, where no variable does
        # How it breaks.
        safety: "Safety | None" = None,  # unknown where it is not given, as for a library that no test can load
        layers: "tuple[Layer, ...]" = (),  # in place of `safety`
        # What `verify` and `tune` try, beside counts.
        waits: "tuple[Mapping[str, str], ...]" = (),  # for an OpenMP runtime, other ways to wait; the calmest first
        fixed_teams: "Mapping[str, str] | None" = None,  # what keeps it from holding its teams to the cores
    ) -> None:
        self.name, self.title, self.kind = name, title, kind
        self.linux, self.macos, self.windows, self.thread_names = linux, macos, windows, thread_names
        self.marker, self.module, self.family, self.preloads = marker, module, family, preloads
        self.variables, self.sized_by, self.hook, self.accessors = variables, sized_by, hook, accessors
        self.path_parts, self.chosen_count, self.ceiling = path_parts, chosen_count, ceiling
        self.count_kind, self.count_options, self.sized_natively = count_kind, count_options, sized_natively
        self.shares_openmp_pool, self.waits, self.fixed_teams = shares_openmp_pool, waits, fixed_teams or {}
        self.safety, self.layers, self.wheels_maximum = safety or Safety("unknown", "unknown"), layers, wheels_maximum
        self.packages, self.name_part, self.export, self.reads_at_load = packages, name_part, export, reads_at_load
        self.cheap_threads_per_cpu, self.buffers, self.programs = cheap_threads_per_cpu, buffers or {}, programs or {}
        self.caller_joins_in, self.has_two_pools = caller_joins_in or kind in ("openmp", "blas"), has_two_pools
        self.has_brief_threads, self.sizes_its_teams, self.sets = has_brief_threads, sizes_its_teams, sets
        self.polling_prefix, self.cure, self.stop_spinning = polling_prefix, cure, stop_spinning

    def __repr__(self) -> str:
        return f"<Pool {self.name}>"

    @property
    def count_variables(self) -> "tuple[Variable, ...]":
        """The variables that size this pool, strongest first."""
        return tuple(variable for variable in self.variables if variable.role == "count")

    @property
    def count_names(self) -> "tuple[str, ...]":
        return tuple(variable.name for variable in self.count_variables)

    def layer_of(self, path: str) -> "Layer | None":
        """The layer that one of this pool's files brings."""
        name = path.replace("\\", "/").rpartition("/")[2]
        return next((layer for layer in self.layers if name.startswith(layer.file)), None)

    def safety_of(self, path: str) -> Safety:
        """That of the pool which one of these files brings, whether or not there are layers."""
        return (self.layer_of(path) or self).safety

    def count_from(self, environ: "Mapping[str, str]") -> "tuple[str, int] | None":
        """The variable that sizes this pool in `environ` and its count, or None where the default applies."""
        for variable in self.count_variables:
            text = environ.get(variable.name, "")
            if variable.values.accepts(text) and _is_number(first := text.partition(",")[0], 1):
                return variable.name, int(first)
        return None


def _is_number(text: str, least: int = 0) -> bool:
    digits = text.strip().removeprefix("+")
    return digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) >= least


def _is_amount(text: str, units: "tuple[str, ...]") -> bool:
    text = text.strip().lower()
    return any(_is_number(text.removesuffix(unit)) for unit in ("", *units))


def one_of(*words: str) -> Values:
    """Any of these words, in either case."""
    lowered = [word.lower() for word in words]
    return Values(f"{', '.join(words[:-1])} or {words[-1]}", lambda text: text.strip().lower() in lowered)


def amount(description: str, units: "tuple[str, ...]", words: "tuple[str, ...]" = ()) -> Values:
    """A whole number with an optional unit, or one of `words`."""
    return Values(description, lambda text: text.strip().lower() in words or _is_amount(text, units))


def list_of(item: Values) -> Values:
    return Values(
        f"{item.description}, or a list of those with commas", lambda text: all(map(item.accepts, text.split(",")))
    )


def free_text(description: str) -> Values:
    """A syntax that only the library itself can judge."""
    return Values(description, lambda text: bool(text.strip()))


COUNT = Values("a whole number of 1 or more", lambda text: _is_number(text, 1))
NUMBER = Values("a whole number", _is_number)
SIGNED_NUMBER = Values("a whole number", lambda text: _is_number(text.strip().removeprefix("-")))
TRUE_OR_FALSE = one_of("true", "false")
SWITCH = Values(
    "true or false (also 1, 0, yes, no, on, off)",
    one_of("true", "false", "1", "0", "yes", "no", "on", "off", "t", "f", "y", "n", ".true.", ".false.").accepts,
)
SIZE = amount("a size such as 512K or 16M", ("b", "k", "m", "g", "kb", "mb", "gb"))
