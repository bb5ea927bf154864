// The OpenMP variables that libgomp reads but has no function to report.
#pragma once

#include "gomp/host.h"

// Ignores what libgomp would reject. False if the variables ask for something that only libgomp can do.
bool read_variables(struct host *host);
