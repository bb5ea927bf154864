#include "openblas/timeout.h"
#include "handover/variables.h"
#include "libraries/libraries.h"
#include "sizing/budget.h"

#include <string.h>

#define TIMEOUT "OPENBLAS_THREAD_TIMEOUT"
// 2^16 cycles, as in plan/planner.py.
#define SHORT "16"

void lend_timeout_to(const void *starting) {
    static bool is_lent;
    if (is_lent) withdraw_default(TIMEOUT);
    is_lent = is_in_openblas(starting) && !get_variable(TIMEOUT) && !get_variable("GOTO_THREAD_TIMEOUT");
    if (is_lent) add_default(TIMEOUT, SHORT);
}

bool user_chose_timeout(void) {
    if (!count_in(TIMEOUT) || get_default(TIMEOUT)) return count_in("GOTO_THREAD_TIMEOUT");
    return strcmp(get_variable(TIMEOUT), SHORT) || !is_exported(TIMEOUT);
}
