// Saves the limits as they stand when a thread cannot be created, since the process often dies of it at once.
#pragma once

#include "observer/layout.h"

#include <pthread.h>

void note_failure(struct shared_slot *slot, uint64_t library, int error, const pthread_attr_t *attributes);
