// Prints what `system` and `popen` do with signals, statuses and odd commands.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t interruptions;

static void count(int number) { interruptions += number == SIGINT; }

static void *run(void *command) { return (void *)(long)system(command); }

int main(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    signal(SIGINT, count);
    printf("%d %d %d\n", system(NULL) != 0, system("exit 3"), system("kill -INT $$"));
    printf("%d\n", system("kill -INT $PPID; echo $0 $#; grep -E '^Sig(Ign|Blk)' /proc/self/status"));

    int started[2];
    char command[64];
    if (pipe(started)) return 1;
    sprintf(command, "echo >&%d; exec sleep 60", started[1]);
    pthread_t waiter;
    pthread_create(&waiter, NULL, run, command);
    if (read(started[0], &(char){0}, 1) != 1) return 1;
    printf("%d\n", system("true"));
    raise(SIGINT); // still ignored, for the other thread's command
    pthread_cancel(waiter);
    pthread_join(waiter, NULL);
    raise(SIGINT);
    printf("%d interruptions, child %d\n", interruptions, wait(NULL));

    const char *odd[] = {"", "echo \"it's\" '$0' $0 $# \\\\; exit 4", "echo one\necho two # '", "kill $$",
                         "no-such-one"};
    for (size_t i = 0; i < sizeof odd / sizeof *odd; i++) {
        FILE *stream = popen(odd[i], "re");
        for (int letter; (letter = fgetc(stream)) != EOF;) putchar(letter);
        printf("%d\n", pclose(stream));
    }
}
