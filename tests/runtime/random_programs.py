"""Writes random OpenMP programs whose output does not depend on timing.

Each statement adds what it observes to a checksum of its own, so a difference names the line at fault.
To see one: python -m tests.runtime.random_programs SEED
"""

import random
import sys

PRELUDE = """\
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

static unsigned long sums[100000];
#define NOTE(value) __atomic_fetch_add(&sums[__LINE__], mix(value), __ATOMIC_RELAXED)
volatile long zero;

static unsigned long mix(unsigned long value) {
    value = (value + 1) * 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

static long surroundings(void) {
    return omp_get_num_threads() + 10 * omp_get_level() + 100 * omp_get_active_level() +
           1000 * omp_get_max_threads() + 10000 * omp_in_final() + 100000 * omp_get_team_size(1);
}

int main(void) {
"""
ENDING = """
for (int line = 0; line < __LINE__; line++)
    if (sums[line]) printf("line %d: %lx\\n", line, sums[line]);
}
"""
SCHEDULES = ("static", "static, {}", "dynamic, {}", "monotonic: dynamic, {}", "guided, {}", "runtime", "auto")
DEPTH = 5


def program(seed, regions=8):
    writer = _Writer(random.Random(seed))
    statements = [f"{writer.setting(0)}\n{writer.region(DEPTH)}" for _ in range(regions)]
    return PRELUDE + "\n".join(statements) + ENDING


def _pragma(text, body=""):
    return f"#pragma omp {text}\n{body}"


def _block(*lines):
    return "\n".join(["{", *lines, "}"])


class _Writer:
    """`together` makes code that every member of a team runs; `alone` makes code that any one task may run."""

    def __init__(self, generator):
        self.pick, self.between = generator.choice, generator.randint

    def together(self, depth):
        kinds = (self.loop, self.ordered_loop, self.sections, self.single, self.copyprivate, self.barrier)
        kinds += (self.master, self.setting, self.alone, self.member_number)
        return self._some(kinds, depth)

    def alone(self, depth):
        kinds = (self.region, self.combined_loop, self.task, self.task_chain, self.taskgroup, self.taskloop)
        return self._some((*kinds, self.critical, self.delay), depth)

    def _some(self, kinds, depth):
        count = self.between(1, depth) if depth > 0 else 0
        return _block("NOTE(surroundings());", *(self.pick(kinds)(depth - 1) for _ in range(count)))

    def _clause(self, *choices):
        return self.pick(["", *choices]).format(self.between(1, 4))

    def _for(self, *body, most=6):
        count, step, kind = self.between(0, most), self.between(1, 3), self.pick(["long", "unsigned long long"])
        up = f"i = 5; i < zero + {5 + count * step}; i += {step}"
        down = f"i = zero + {5 + count * step}; i > 5; i -= {step}"
        return f"for ({kind} {self.pick([up, down])})\n{_block('NOTE(i);', *body)}"

    def _schedule(self):
        return f"schedule({self.pick(SCHEDULES).format(self.between(1, 5))})"

    def region(self, depth):
        clauses = self._clause("num_threads({})", "num_threads({})", "if (zero)")
        return _block("int arrived = 0;", _pragma(f"parallel {clauses}", self.together(depth)))

    def combined_loop(self, depth):
        return _pragma(f"parallel for {self._schedule()} {self._clause('num_threads({})')}", self._for(most=40))

    def loop(self, depth):
        schedule = self._schedule()
        owner = "NOTE(8 * i + omp_get_thread_num());" if "static" in schedule else ""
        return _pragma(f"for {schedule} {self._clause('nowait')}", self._for(owner, self.alone(depth - 1)))

    def ordered_loop(self, depth):
        # Ordered blocks of one team see a counter rise in step; the team shares it through copyprivate.
        share = _pragma("single copyprivate(turn)", "turn = &own;")
        loop = self._for("if (i % 3)", _block(_pragma("ordered", "NOTE(100 * i + ++*turn);")), most=20)
        return _block("int own = 0, *turn;", share, _pragma(f"for ordered {self._schedule()}", loop))

    def sections(self, depth):
        parts = (_pragma("section", self.alone(depth - 1)) for _ in range(self.between(1, 4)))
        return _pragma(f"sections {self._clause('nowait')}", _block(*parts))

    def single(self, depth):
        return _pragma(f"single {self._clause('nowait')}", self.alone(depth))

    def copyprivate(self, depth):
        chosen = _block(f"value = {self.between(1, 99)};", self.alone(depth))
        return _block("int value = 0;", _pragma("single copyprivate(value)", chosen), "NOTE(value);")

    def barrier(self, depth):
        arrive = _pragma("task shared(arrived)", "__atomic_fetch_add(&arrived, 1, __ATOMIC_RELAXED);")
        return _block(arrive, _pragma("barrier"), "NOTE(arrived);", _pragma("barrier"))

    def master(self, depth):
        return _pragma("master", self.alone(depth))

    def member_number(self, depth):
        return "NOTE(omp_get_thread_num());"

    def setting(self, depth):
        return self.pick(
            [
                f"omp_set_num_threads({self.between(1, 4)});",
                f"omp_set_max_active_levels({self.between(1, 2)});",
                f"omp_set_schedule({self.between(1, 4)}, {self.between(0, 3)});",
            ]
        )

    def task(self, depth):
        clauses = self._clause("if (zero)", "final(1)", "untied", "priority({})")
        body = _block(self.pick(["", self.setting(depth)]), self.alone(depth))
        return _block(_pragma(f"task {clauses}", body), self.pick(["", _pragma("taskwait"), _pragma("taskyield")]))

    def task_chain(self, depth):
        tasks = []
        for step in range(self.between(2, 10)):
            source, target = (f"cells[{self.between(0, 2)}]" for _ in range(2))
            clauses = f"shared(cells) depend(in: {source}) depend(inout: {target}) {self._clause('', 'if (zero)')}"
            tasks.append(_pragma(f"task {clauses}", f"NOTE({target} = 3 * {target} + {source} + {step});"))
        return _block("long cells[3] = {1, 2, 3};", *tasks, _pragma("taskwait"))

    def taskgroup(self, depth):
        grandchild = _pragma("task shared(done)", _block(self.alone(depth), "done = 1;"))
        return _block("int done = 0;", _pragma("taskgroup", _pragma("task shared(done)", grandchild)), "NOTE(done);")

    def taskloop(self, depth):
        clauses = self._clause("grainsize({})", "num_tasks({})", "nogroup")
        loop = self._for("NOTE(100 * i + seen++);", self.alone(depth - 1))
        return _block("int seen = 0;", _pragma(f"taskloop firstprivate(seen) {clauses}", loop))

    def critical(self, depth):
        return _block("static long entries;", _pragma(f"critical {self._clause('(name{})')}", "NOTE(entries++);"))

    def delay(self, depth):
        return f"if (omp_get_thread_num() == {self.between(0, 3)}) usleep({self.between(1, 200)});"


if __name__ == "__main__":
    print(program(int(sys.argv[1])))
