// This process's place in the shared memory.
#pragma once

#include "observer/layout.h"

// Maps the doctor's memory. Where there is none, the observer only forwards.
void attach_to_doctor(void);

// Null if nobody is watching.
struct shared_header *shared_header(void);

// Claims a slot on first use. Null if nobody is watching, or none is free.
struct shared_slot *claim_slot(void);

// Null until something has claimed one.
struct shared_slot *current_slot(void);

// Claims a slot at once for the command itself, and for a process whose previous image had one.
void claim_slot_if_expected(void);

bool is_library_of_interest(const char *path);
bool is_variable_of_interest(const char *name, size_t length);

// Copies at most `limit` bytes. Gives the empty text once the slot's room is used up.
text save_text(struct shared_slot *slot, const char *source, size_t limit);

// A blank event, or null past the limit for its kind. It shows once it is published.
struct shared_event *begin_event(struct shared_slot *slot, enum event_kind kind);
static inline void publish_event(struct shared_event *event, enum event_kind kind) { event->kind = kind; }
