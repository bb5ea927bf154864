#include "loader/clients.h"

#include <stdlib.h>
#include <string.h>

#define GRANULE ((uintptr_t)1 << 20)
#define BUCKETS 1024

// A record has one for each granule that it touches. Chains only grow, at the head.
struct link {
    struct client *record;
    struct link *next;
};

static struct link *_Atomic buckets[BUCKETS];

static struct link *_Atomic *bucket_of(uintptr_t address) { return &buckets[address / GRANULE % BUCKETS]; }

static struct link *chain_at(uintptr_t address) {
    return atomic_load_explicit(bucket_of(address), memory_order_acquire);
}

struct client *record_at(const void *address) {
    for (const struct link *link = chain_at((uintptr_t)address); link; link = link->next)
        if (client_holds(link->record, address)) return link->record;
    return NULL;
}

static uintptr_t end_of_granules(uintptr_t start, uintptr_t end) {
    return smaller(end, (start & -GRANULE) + BUCKETS * GRANULE);
}

// Marks those that the image has replaced, and returns the one that began where it does.
static struct client *evict(const struct image *image) {
    struct client *same_start = NULL;
    for (uintptr_t at = image->start & -GRANULE; at < end_of_granules(image->start, image->end); at += GRANULE) {
        for (const struct link *link = chain_at(at); link; link = link->next) {
            struct client *record = link->record;
            if (record->start < image->end && image->start < record->end) record->loaded = false;
            if (record->start == image->start) same_start = record;
        }
    }
    return same_start;
}

void record_object(const struct image *image, const struct client *facts) {
    static uint64_t serial;
    struct client *record = evict(image);
    if (!record) {
        record = allocate_unaligned(sizeof *record);
        record->start = image->start;
        record->linked_end = image->start & -GRANULE;
    }
    char *earlier_path = record->path;
    record->path = strcpy(allocate_unaligned(strlen(image->path) + 1), image->path);
    free(earlier_path);
    record->end = image->end;
    record->uses_openmp = facts->uses_openmp;
    record->provider = facts->provider;
    record->llvm_provider = facts->llvm_provider;
    record->notes = facts->notes;
    free(record->strays);
    record->strays = facts->strays;
    record->serial = ++serial;
    record->object = facts->object;
    record->has_started = false;
    for (; record->linked_end < end_of_granules(image->start, image->end); record->linked_end += GRANULE) {
        struct link *link = allocate_unaligned(sizeof *link);
        *link = (struct link){record, chain_at(record->linked_end)};
        atomic_store_explicit(bucket_of(record->linked_end), link, memory_order_release);
    }
    record->loaded = true;
}
