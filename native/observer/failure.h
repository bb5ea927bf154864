// Saves the limits as they stand when a thread or a mapping is refused, since the process often dies of it at once.
#pragma once

#include "observer/layout.h"

#include <pthread.h>

void note_failure(struct shared_slot *slot, uint64_t library, int error, const pthread_attr_t *attributes);

// Where the address space has a limit, notes that and the most that was in use.
void note_address_space(struct shared_slot *slot);
