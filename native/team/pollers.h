// Recognises, by their names, regions whose members wait for each other without calling the runtime, and never give
// way: the LU and QR of MKL's LAPACK. A stripped or replaced file identifies nothing, and a mistake costs only time.
#pragma once

#include "loader/loader.h"

// Reads the symbol table of the client's file, the first time that it is asked about a region.
bool is_named_as_poller(const struct client *client, const void *code);
