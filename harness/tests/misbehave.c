/* A worker that does what a runner must survive.
 *
 * usage: misbehave MODE FIFO
 * Each process that would outlive its cell holds FIFO open for writing, and says "ready" on it once. So a
 * reader knows when all is in place, and sees the end of the file only when every one of them is dead.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whatever goes wrong in a test, nothing stays behind for good. */
static void linger(void) {
    alarm(300);
    for (;;) pause();
}

/* Leaves a grandchild in a session of its own that ignores signals and holds the output pipes. */
static void escape(int fifo) {
    int escaped[2];
    char byte;
    if (pipe(escaped)) exit(3);
    if (fork() == 0) {
        setsid();
        if (fork() != 0) _exit(0);
        signal(SIGTERM, SIG_IGN);
        signal(SIGINT, SIG_IGN);
        signal(SIGHUP, SIG_IGN);
        if (write(fifo, "ready\n", 6) < 0 || write(escaped[1], "!", 1) < 0) _exit(3);
        linger();
    }
    if (read(escaped[0], &byte, 1) != 1) exit(3);
}

static void hold(size_t mebibytes) {
    volatile char *memory = malloc(mebibytes << 20);
    for (size_t at = 0; at < mebibytes << 20; at += 4096) memory[at] = 1;
    linger();
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    if (argc > 2) escape(open(argv[2], O_WRONLY));
    if (!strcmp(mode, "exit")) return 0;
    if (!strcmp(mode, "kill-supervisor")) kill(getppid(), SIGKILL);
    if (!strcmp(mode, "share-memory")) {
        /* Four processes of 64 MiB: only their sum is large. */
        if (fork() < 0 || fork() < 0) return 3;
        hold(64);
    }
    if (!strcmp(mode, "flood")) {
        fputs("the first line\n", stderr);
        for (int half = 0; half < 2; half++) {
            for (int line = 0; line < 100000; line++) fprintf(stderr, "warning: line %d of many, with nothing to say\n", line);
            if (!half) fputs("Bad thing!\n  %a = add i32 %b, 1\nLLVM ERROR: Broken module found, compilation aborted!\n", stderr);
        }
        fputs("the last line\n", stderr);
        return 1;
    }
    signal(SIGTERM, SIG_IGN);
    linger();
}
