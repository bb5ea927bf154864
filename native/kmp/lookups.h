// Makes dlsym give out our functions for a runtime's own.
//
// LLVM's symbol table is changed, which serves RTLD_DEEPBIND too. Intel's runtime may not be written to, so there the
// callers of dlsym are answered instead.
#pragma once

#include "kmp/runtime.h"

// For a runtime that has just been taken on. False if it cannot be done.
bool kmp_redirect_lookups(const struct kmp_runtime *kmp);

// Call for each object before its constructors run.
void kmp_answer_lookups_of(const struct image *image);
