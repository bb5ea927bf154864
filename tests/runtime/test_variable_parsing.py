"""The variables that we parse ourselves are accepted and rejected exactly as libgomp does."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.runtime.harness import CPUS, on_stock, served, served_like_stock

# Each example starts two programs.
few_examples = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def one_of(usual, odd):
    return st.sampled_from(4 * usual + odd)


def joined(*parts):
    return st.tuples(*parts).map("".join)


def comma_lists(items):
    spaced_items = st.lists(joined(SPACE, items, SPACE), min_size=1, max_size=4)
    return st.builds(str.join, one_of([","], [",,", " ", ";"]), spaced_items)


SPACE = one_of([""], [" ", "\t "])
COUNTS = one_of(["1", "2", "3", "4"], ["", "0", "+2", "-2", "03", "2.5", "0x2", "two", "9" * 20])
POLICIES = one_of(["close", "spread", "MASTER", "primary"], ["", "true", "false", "closer", "1"])
SIZES = one_of(["300", "2048"], ["", "0", "+900", "1.5", "big", "9" * 20])
UNITS = one_of(["", "k", "M"], ["b", "B", "K", "kb", "t", "k k"])


@few_examples
@given(comma_lists(COUNTS))
def test_thread_counts(programs, value):
    served_like_stock(programs["configured/team_sizes.c"], env={"OMP_NUM_THREADS": value})


@few_examples
@given(comma_lists(POLICIES))
def test_binding_policies(programs, value):
    places = ",".join([f"{{{CPUS[0]}}}"] * 4)
    served_like_stock(programs["configured/placement.c"], env={"OMP_PROC_BIND": value, "OMP_PLACES": places})


@few_examples
@given(st.sampled_from(["OMP_STACKSIZE", "GOMP_STACKSIZE"]), joined(SPACE, SIZES, SPACE, UNITS, SPACE))
def test_stack_sizes(programs, name, value):
    command = (programs["configured/stack_size.c"], 0)
    assume(on_stock(*command, env={name: value}, check=False).returncode == 0)
    served_like_stock(*command, env={name: value})


@few_examples
@given(joined(SPACE, SIZES | st.just("infinite"), UNITS), st.text(st.characters(codec="ascii", min_codepoint=1)))
def test_no_wait_setting_stops_a_program(programs, count, policy):
    environment = {"GOMP_SPINCOUNT": count, "OMP_WAIT_POLICY": policy}
    assert served(programs["surviving/one_team.c"], env=environment) == "team of 3\n"
