// How the functions of gcc/entries find their team, or else LLVM's or Intel's runtime. See gcc/entries/serve.h.
#pragma once

#include "kmp/runtime.h"

typedef int truth;

#define SERVE(name, version, ...) IN_TEAM(name, __VA_ARGS__)

#define SERVE_ANYWHERE(name, version, parameters, arguments, attempt)                                                  \
    KMP_ENTRY(name, void, SPREAD parameters) {                                                                         \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        if (!(attempt)) KMP_THEIRS(name) arguments;                                                                    \
    }
