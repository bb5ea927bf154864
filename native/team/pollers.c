#include "team/pollers.h"
#include "base/tables.h"
#include "loader/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct finding {
    uint64_t client_serial;
    const void *code;
    bool polls;
    struct finding *next;
};

static struct finding *_Atomic findings;

// Outlined functions are local. The file is not mapped, which would take hundreds of megabytes of address space.
static bool is_named_in_file(int descriptor, const struct client *client, const void *code) {
    struct elf_file file;
    // The header holds the section table's offset, which tells this build from any other.
    if (elf_from_descriptor(&file, descriptor) != NATIVE_ELF ||
        memcmp(&file.header, (void *)client->start, sizeof file.header))
        return false;
    uint64_t address = (uintptr_t)code - (file.header.e_type == ET_DYN ? client->start : 0);
    return elf_local_name_begins(&file, address, POLLING_PREFIX);
}

bool is_named_as_poller(const struct client *client, const void *code) {
    for (struct finding *finding = findings; finding; finding = finding->next)
        if (finding->client_serial == client->serial && finding->code == code) return finding->polls;

    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); // the caller is inside a region
    struct finding *finding = allocate(sizeof *finding);
    *finding = (struct finding){client->serial, code, false, findings};
    int file = open(client->path[0] ? client->path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        finding->polls = is_named_in_file(file, client, code);
        close(file);
    }
    while (!atomic_compare_exchange_weak(&findings, &finding->next, finding)) continue;
    pthread_setcancelstate(cancel_state, &cancel_state);
    errno = saved_errno;
    return finding->polls;
}
