#include "team/pollers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define POLLING_PREFIX "mkl_lapack_"
#define SYMBOLS_PER_READ 2048

struct finding {
    uint64_t client_serial;
    const void *code;
    bool polls;
    struct finding *next;
};

static struct finding *_Atomic findings;

static bool read_at(int file, void *into, size_t size, uint64_t offset) {
    return pread(file, into, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int file, const Elf64_Ehdr *header, unsigned index, Elf64_Shdr *section) {
    return index < header->e_shnum &&
           read_at(file, section, sizeof *section, header->e_shoff + index * sizeof *section);
}

// The table runs to megabytes, so it is streamed rather than mapped. Outlined functions are among its local symbols.
static bool find_function(int file, const Elf64_Shdr *table, uint64_t address, Elf64_Sym *found) {
    Elf64_Sym *symbols = allocate(SYMBOLS_PER_READ * sizeof *symbols);
    bool matched = false;
    for (size_t first = 0; first < table->sh_info && !matched; first += SYMBOLS_PER_READ) {
        size_t length = smaller(table->sh_info - first, SYMBOLS_PER_READ);
        if (!read_at(file, symbols, length * sizeof *symbols, table->sh_offset + first * sizeof *symbols)) break;
        for (size_t i = 0; i < length && !matched; i++) {
            matched = symbols[i].st_value == address && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC;
            if (matched) *found = symbols[i];
        }
    }
    free(symbols);
    return matched;
}

static bool is_named_in_file(int file, const struct client *client, const void *code) {
    Elf64_Ehdr header;
    // The header holds the section table's offset, which tells this build from any other.
    if (!read_at(file, &header, sizeof header, 0) || memcmp(&header, (void *)client->start, sizeof header))
        return false;
    Elf64_Shdr table, names;
    unsigned index = 0;
    do
        if (!read_section(file, &header, index++, &table)) return false;
    while (table.sh_type != SHT_SYMTAB);

    Elf64_Sym symbol = {0};
    char name[sizeof POLLING_PREFIX - 1];
    uint64_t address = (uintptr_t)code - (header.e_type == ET_DYN ? client->start : 0);
    return find_function(file, &table, address, &symbol) && read_section(file, &header, table.sh_link, &names) &&
           read_at(file, name, sizeof name, names.sh_offset + symbol.st_name) &&
           memcmp(name, POLLING_PREFIX, sizeof name) == 0;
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
