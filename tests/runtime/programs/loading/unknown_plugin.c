/* Imports a function that LLVM's and Intel's runtimes have, and that unspin lacks. */
#include "plugin.c"

void __kmpc_barrier_master_nowait(void);

void never_called(void) { __kmpc_barrier_master_nowait(); }
