"""Which tests `make test` leaves to `make test-all`, besides those that are marked `heavy` where they are defined.

Each entry is a pattern for the start of a test's id, after `tests/`.
"""

from fnmatch import fnmatchcase

SLOW = (
    # Each test imports PyTorch or scikit-learn.
    "api/test_enable.py",
    "api/test_package.py::test_limits_nest",
    "catalog/test_real_libraries.py",
    "launch/test_sizing.py::test_*_still_limits_its_workers",
    "libraries/",
    "launch/test_scarce_threads.py::test_[acdw]",
    "workers/test_counts.py",
    "workers/test_process_pools.py",
    "workers/test_ranks.py::test_*torchrun",
    "workers/test_servers.py",
    # They watch live programs for seconds, or run them many times.
    "api/test_package.py::test_doctor_verify_and_tune",
    "api/test_watch.py::test_a_pool_that_is_far_too_large",
    "api/test_watch.py::test_a_block_and_its_workers",
    "catalog/test_startup.py::test_other_interpreters",
    "compatibility/*experiment_keys",
    "diagnosis/test_diff.py::test_compares_what_two_commands",
    "experiments/test_compare.py",
    "experiments/test_session.py",
    "experiments/test_trial.py",
    "experiments/test_tune.py",
    "experiments/test_verify.py",
    "launch/test_hand_over.py::test_a_python_",
    "observe/test_attach.py",
    "observe/test_command.py",
    "openblas/test_doctor.py",
    "rules/test_live_faults.py",
    # They try many cases of one thing.
    "experiments/test_checked_files.py::test_npy_drift",
    "experiments/test_logs.py::test_a_change_far_into_a_long_log",
    "experiments/test_search.py::test_where_nothing_matters",
    "experiments/test_stopping.py::test_false_claims",
    "diagnosis/test_doctor_command.py::test_a_mistake_is_refused",
    "experiments/test_logs.py::test_a_log_is_never_far",
    "kmp/test_folding.py",
    "model/",
    "openblas/test_builds.py::test_concurrent_callers",
    "openblas/test_builds.py::test_a_count_that_changes",
    "openblas/test_enable.py",
    "openblas/test_guards.py::test_*_beside_",
    "openblas/test_guards.py::test_a_fork_[hw]",
    "openblas/test_proof.py::test_every_pause",
    "openblas/test_proof.py::test_a_damaged_file",
    "plan/test_config_file.py::test_what_is_written_reads_back",
    "runtime/test_constructs.py::test_program_runs_",
    "runtime/test_constructs.py::test_every_region_that_passes",
    "runtime/test_environment.py::test_members_are_placed",
    "runtime/test_environment.py::test_team_sizes",
    "runtime/test_environment.py::test_workers_get_the_stack",
    "runtime/test_folding",
    "runtime/test_loading.py::test_each_library_follows",
    "runtime/test_random_programs.py",
    "runtime/test_variable_parsing.py",
    "system/test_native_budget.py",
    # They build, scan, or start a browser or valgrind.
    "experiments/test_reports.py::test_a_browser",
    "install/test_commands.py",
    "packaging/",
    "report/test_browser.py",
    "runtime/test_loading.py::test_locks_cost",
    "runtime/test_symbols.py::test_every_symbol_that_the_wheels_import",
    "scan/test_duplicate_rules.py",
    "test_suite.py::test_the_tiers",
    # Intel's runtime comes with the large libraries.
    "launch/test_saved_settings.py::test_a_config_chooses_the_runtime_by_name*intel",
)
# These stay, so that the quick tier touches every area. It tests packaging by running on the installed wheel.
SAMPLES = (
    "api/test_enable.py::test_a_bad_count",
    "api/test_enable.py::test_it_refuses",
    "catalog/test_real_libraries.py::*[[]gnu-openmp",
    "catalog/test_real_libraries.py::*[[]openblas",
    "experiments/test_compare.py::test_a_large_gain",
    "experiments/test_trial.py::test_the_run_ends_with_unspin",
    "experiments/test_tune.py::test_a_gain_is_confirmed",
    "experiments/test_tune.py::test_a_faster_wrong_candidate",
    "experiments/test_verify.py::test_a_sound_program",
    "experiments/test_verify.py::test_with_dynamic_teams",
    "install/test_commands.py::test_it_names_its_files*[[]venv",
    "libraries/test_same_results.py::test_numpy",
    "libraries/test_same_results.py::test_regions_with_the_gil",
    "model/test_protocols.py::test_no_wake_up_is_lost*bell",
    "observe/test_attach.py::test_threads_are_booked",
    "observe/test_command.py::test_streams",
    "observe/test_command.py::test_python_lines",
    "openblas/test_enable.py::test_both_copies_are_cured*after",
    "rules/test_live_faults.py::test_a_count_set_after",
    "rules/test_live_faults.py::test_alternating_team_sizes",
    "rules/test_live_faults.py::test_a_team_smaller",
    "runtime/test_constructs.py::test_program_runs_on_our_pool_as_on_stock*served/[bl]*three threads",
    "runtime/test_folding.py::test_a_member_keeps_its_state*thread_locals",
    "runtime/test_folding.py::test_a_wait*spin_barrier-",
    "runtime/test_folding_routes.py::test_the_variable",
    "runtime/test_loading.py::test_each_library_follows*global local lazy",
    "runtime/test_random_programs.py::*[[][01]]",
    "scan/test_duplicate_rules.py::test_hiding_a_real_clash",
    "workers/test_counts.py::test_sections_that_wait*default",
    "workers/test_process_pools.py::test_a_replacement",
    "workers/test_process_pools.py::test_a_workers_own_children",
)


def matches(test_id, pattern):
    return fnmatchcase(test_id, f"tests/{pattern}*")


def is_slow(test_id):
    return any(matches(test_id, each) for each in SLOW) and not any(matches(test_id, each) for each in SAMPLES)
