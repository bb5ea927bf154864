// Loops and sections as libgomp schedules them: what the entry points' arguments mean, and where chunks are cut.
#pragma once

#include "gomp/host.h"
#include "team/work.h"

// The member's next chunk of its current loop. False when it has no more.
bool next_chunk(struct member *member, uint64_t *start, uint64_t *end);

enum loop_form { PLAIN_LOOP, ORDERED_LOOP, COMBINED_LOOP };

static inline struct loop scheduled(struct loop loop, const struct host *host, enum schedule schedule, uint64_t chunk,
                                    enum loop_form form) {
    if (schedule == SCHEDULE_RUNTIME) {
        int kind, size;
        host->get_schedule(&kind, &size);
        kind &= SCHEDULE_KIND_BITS;
        // In libgomp `auto` is static, and keeps the setting's chunk size only in a combined construct.
        bool is_auto = kind > SCHEDULE_GUIDED;
        schedule = is_auto ? SCHEDULE_STATIC : (enum schedule)kind;
        chunk = (is_auto && form != COMBINED_LOOP) || size < 0 ? 0 : size;
    }
    loop.schedule = schedule;
    loop.chunk = chunk;
    loop.ordered = form == ORDERED_LOOP;
    return loop;
}

// Sections are numbered from 1.
static inline struct loop sections_loop(unsigned count) {
    return scheduled(signed_loop(1, (long)count + 1, 1), NULL, SCHEDULE_DYNAMIC, 1, PLAIN_LOOP);
}
