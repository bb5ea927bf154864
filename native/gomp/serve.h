// How the functions of gcc/entries find their team, or else the program's libgomp. See gcc/entries/serve.h.
#pragma once

#include "gomp/dispatch.h"

typedef bool truth;

#define SERVE(name, version, result, parameters, arguments, action)                                                    \
    ENTRY(name, version, result, SPREAD parameters) {                                                                  \
        struct member *member = MEMBER(name);                                                                          \
        return likely(member) ? (result)(action) : THEIRS(name) arguments;                                             \
    }

#define SERVE_ANYWHERE(name, version, parameters, arguments, attempt)                                                  \
    ENTRY(name, version, void, SPREAD parameters) {                                                                    \
        if (!(attempt)) THEIRS(name) arguments;                                                                        \
    }
