#include "sizing/gnu_parallel.h"
#include "handover/variables.h"
#include "sizing/budget.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
#define LETTERS_WITH_A_VALUE "BCDEHIJLNPSUWadjns"
// The word after any other long option may be its value, or may begin the command.
#define COMMON_SWITCHES                                                                                                \
    "bar eta group keep-order lb line-buffer link no-notice null plain plus progress quote resume resume-failed shuf " \
    "tag ungroup verbose will-cite xapply"

// Takes parallel's words one at a time.
struct reader {
    enum { OPTIONS, VALUE, POSSIBLE_VALUE, JOBS_VALUE, COMMAND } expects;
    char jobs[32]; // as given; empty if not
    bool may_be_in_command;
    bool has_other_default, is_plain;
    // Inputs on the command line bound the number of jobs: each group after ::: multiplies it.
    uint64_t combinations, group;
    bool in_group, has_other_inputs;
};

static bool is_one_of(const char *word, size_t length, const char *names) {
    for (size_t size; *names; names += size + (names[size] != '\0'))
        if ((size = strcspn(names, " ")) == length && strncmp(word, names, length) == 0) return true;
    return false;
}

// The last counts, unless it may be the command's own.
static void take_jobs(struct reader *reader, const char *value) {
    if (!*reader->jobs || !reader->may_be_in_command) snprintf(reader->jobs, sizeof reader->jobs, "%s", value);
}

static void take_long_option(struct reader *reader, const char *name) {
    size_t length = strcspn(name, "=");
    bool is_jobs = is_one_of(name, length, "jobs max-procs maxprocs");
    if (is_jobs && name[length]) take_jobs(reader, name + length + 1);
    reader->has_other_default |= is_one_of(name, length, "profile semaphore");
    reader->is_plain |= is_one_of(name, length, "plain");
    reader->has_other_inputs |= is_one_of(name, length, "arg-file argfile pipe pipepart pipe-part");
    bool is_complete = name[length] || is_one_of(name, length, COMMON_SWITCHES);
    reader->expects = !length ? COMMAND : is_complete ? OPTIONS : is_jobs ? JOBS_VALUE : POSSIBLE_VALUE;
}

static void take_letters(struct reader *reader, const char *letters) {
    const char *letter = strpbrk(letters, LETTERS_WITH_A_VALUE);
    reader->expects = OPTIONS;
    if (!letter) return;
    bool is_jobs = *letter == 'j' || *letter == 'P';
    if (is_jobs && letter[1]) take_jobs(reader, letter + 1);
    reader->has_other_default |= *letter == 'J';
    reader->has_other_inputs |= *letter == 'a';
    if (!letter[1]) reader->expects = is_jobs ? JOBS_VALUE : VALUE;
}

static void end_group(struct reader *reader) {
    if (reader->in_group) reader->combinations = smaller(reader->combinations * reader->group, MAX_CPUS);
    reader->in_group = false;
}

static void take_word(struct reader *reader, const char *word) {
    if (is_one_of(word, strlen(word), "::: :::+ :::: ::::+")) {
        end_group(reader);
        reader->expects = COMMAND;
        reader->group = 0;
        reader->in_group = strcmp(word, ":::") == 0;
        reader->has_other_inputs |= strcmp(word, "::::") == 0;
        if (!reader->combinations) reader->combinations = 1;
    } else if (reader->expects == COMMAND) {
        // An input with several lines is several inputs.
        for (const char *line = word; line; line = strchr(line + 1, '\n')) reader->group += *line || line == word;
    } else if (reader->expects == JOBS_VALUE || reader->expects == VALUE) {
        if (reader->expects == JOBS_VALUE) take_jobs(reader, word);
        reader->expects = OPTIONS;
    } else if (word[0] != '-') {
        reader->may_be_in_command = true;
        reader->expects = reader->expects == POSSIBLE_VALUE ? OPTIONS : COMMAND;
    } else if (word[1] == '-') {
        take_long_option(reader, word + 2);
    } else {
        take_letters(reader, word + 1);
    }
}

static bool read_command_line(struct reader *reader, pid_t parallel) {
    char path[64], *word = NULL;
    snprintf(path, sizeof path, "/proc/%d/cmdline", (int)parallel);
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool has_begun = false; // Perl and its options come first
    for (size_t size = 0; getdelim(&word, &size, '\0', file) > 0;) {
        if (has_begun) take_word(reader, word);
        const char *slash = strrchr(word, '/');
        has_begun |= strcmp(slash ? slash + 1 : word, "parallel") == 0;
    }
    end_group(reader);
    free(word);
    fclose(file);
    return has_begun;
}

// Options from a variable or a file.
static void read_defaults(struct reader *reader, char *text) {
    struct reader defaults = {0};
    char *lines, *words;
    for (char *line = strtok_r(text, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines))
        for (char *word = strtok_r(line, SPACES, &words); word && *word != '#'; word = strtok_r(NULL, SPACES, &words))
            take_word(&defaults, word);
    take_jobs(reader, defaults.jobs);
}

// The strongest source first, until one gives a number of jobs.
static void read_all_defaults(struct reader *reader) {
    static const struct {
        const char *folder_variable, *path;
    } configs[] = {{"HOME", "/.parallelrc"},
                   {"HOME", "/.parallel/config"},
                   {"XDG_CONFIG_HOME", "/parallel/config"},
                   {"PARALLEL_HOME", "/config"},
                   {NULL, "/etc/parallel/config"}};
    char text[4096], path[PATH_MAX];
    snprintf(text, sizeof text, "%s", is_set("PARALLEL") ? get_variable("PARALLEL") : "");
    read_defaults(reader, text);
    for (size_t i = 0; i < COUNT_OF(configs) && !*reader->jobs; i++) {
        const char *variable = configs[i].folder_variable;
        if (variable && !is_set(variable)) continue;
        snprintf(path, sizeof path, "%s%s", variable ? get_variable(variable) : "", configs[i].path);
        read_text_file(path, text, sizeof text);
        read_defaults(reader, text);
    }
}

// N, +N, -N or N%, with 0 for as many as possible. The name of a file gives 0.
static unsigned slots_for(const char *jobs, unsigned cpus) {
    if (!*jobs) return cpus;
    if (*jobs == '+') return cpus + parse_count(jobs + 1);
    if (*jobs == '-') return cpus - (unsigned)smaller(parse_count(jobs + 1), cpus);
    char *end;
    uint64_t number = smaller(strtoull(jobs, &end, 10), INT_MAX);
    if (strcmp(end, "%") == 0) return (unsigned)smaller((number * cpus + 99) / 100, MAX_CPUS);
    return *end ? 0 : number ? (unsigned)number : MAX_CPUS;
}

unsigned parallel_slots(pid_t parallel, unsigned cpus) {
    struct reader reader = {0};
    if (!read_command_line(&reader, parallel)) return 0;
    if (!*reader.jobs && reader.has_other_default) return 0;
    if (!*reader.jobs && !reader.is_plain) read_all_defaults(&reader);
    unsigned slots = slots_for(reader.jobs, cpus);
    return slots && !reader.has_other_inputs ? tighter(slots, (unsigned)reader.combinations) : slots;
}
