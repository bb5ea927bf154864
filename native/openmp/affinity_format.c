#include "openmp/affinity_format.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_MEMORY "out of memory for an OpenMP affinity format"

// %[[0].][width]type, where the type is a letter or a {name}.
struct field {
    bool pads_with_zeros, pads_left;
    int width;
    char type; // 0 for a name that is not ours
    const char *end;
};

static struct field parse_field(const char *text, bool allows_idle_flags) {
    static const char *const names[] = {"t{team_num}",    "T{num_teams}",     "L{nesting_level}",  "n{thread_num}",
                                        "N{num_threads}", "a{ancestor_tnum}", "A{thread_affinity}"};
    struct field field = {.pads_with_zeros = *text == '0'};
    text += field.pads_with_zeros;
    text += field.pads_left = *text == '.';
    if (*text >= '1' && *text <= '9') field.width = (int)smaller(strtoul(text, (char **)&text, 10), INT32_MAX);
    field.end = text + (*text != '\0');
    bool has_idle_flag = (field.pads_with_zeros && !field.pads_left) || (field.pads_left && !field.width);
    if (has_idle_flag && !allows_idle_flags) return field;
    field.pads_with_zeros &= field.pads_left;
    field.type = *text;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strncmp(text, names[i] + 1, strlen(names[i] + 1))) continue;
        field.type = names[i][0];
        field.end = text + strlen(names[i] + 1);
    }
    return field;
}

static void write_number(FILE *out, const struct field *field, int number) {
    fprintf(out, field->pads_with_zeros ? "%0*d" : field->pads_left ? "%*d" : "%-*d", field->width, number);
}

// As in "0-3,8".
static void write_place(FILE *out, const struct field *field, const struct affinity_facts *facts) {
    cpu_mask cpus = cpus_of_place(facts->places, facts->member->placement.place);
    char *list = allocate_unaligned(mask_count(&cpus) * sizeof ",8191" + 1), *end = list;
    for (int first = 0; first < MAX_CPUS; first++) {
        int length = 0;
        while (first + length < MAX_CPUS && mask_has(&cpus, first + length)) length++;
        if (length) end += sprintf(end, "%s%d", end == list ? "" : ",", first);
        if (length >= facts->shortest_range) end += sprintf(end, "-%d", first += length - 1);
    }
    fprintf(out, field->pads_left ? "%*s" : "%-*s", field->width, list);
    free(list);
}

// False for a field that the runtime gets right by itself.
static bool write_field(FILE *out, const struct field *field, const struct affinity_facts *facts) {
    const struct member *member = facts->member;
    const struct plan *plan = &member->team->plan;
    if (field->type == 'A' && plan->binding)
        write_place(out, field, facts);
    else if (field->type == 't' && facts->team_count)
        write_number(out, field, facts->team_number);
    else if (field->type == 'T' && facts->team_count)
        write_number(out, field, facts->team_count);
    else if (field->type == 'L')
        write_number(out, field, plan->level);
    else if (field->type == 'n')
        write_number(out, field, member->id);
    else if (field->type == 'N')
        write_number(out, field, member->job.size);
    else if (field->type == 'a')
        write_number(out, field, plan->enclosing ? plan->enclosing->id : 0);
    else
        return false;
    return true;
}

static char *copy_format(const struct affinity_facts *facts, const char *format, size_t length) {
    size_t size = (length ? length : facts->get_format(NULL, 0)) + 1;
    char *copy = allocate_unaligned(size);
    if (length)
        memcpy(copy, format, length);
    else
        facts->get_format(copy, size);
    return copy;
}

char *fill_in_affinity(const struct affinity_facts *facts, const char *format, size_t length) {
    char *whole = copy_format(facts, format, length), *filled;
    FILE *out = open_memstream(&filled, &length);
    if (!out) fatal(NO_MEMORY);
    for (const char *text = whole; *text;) {
        struct field field =
            *text == '%' ? parse_field(text + 1, facts->allows_idle_flags) : (struct field){.end = text + 1};
        if (!write_field(out, &field, facts)) fwrite(text, 1, field.end - text, out);
        text = field.end;
    }
    if (fclose(out)) fatal(NO_MEMORY);
    free(whole);
    return filled;
}
