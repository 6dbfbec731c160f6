// Computes for as many seconds as its argument says, in 32 MiB, and reads a byte of the file `input` in
// each tenth of a second. Then it echoes a line of standard input, and uses its heap and a handler.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORDS (4 << 20)

static void greet(int signal) { puts("handled"); }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    unsigned long *words = calloc(WORDS, sizeof *words), state = getpid();
    int input = open("input", O_RDONLY);
    signal(SIGUSR1, greet);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int tenth = 0; tenth < 10 * atof(argv[1]); tenth++) {
        for (double end = now() + 0.1; now() < end;)
            for (int step = 0; step < 100000; step++) {
                state = state * 6364136223846793005 + 1442695040888963407;
                state ^= words[(state >> 33) % WORDS]++;
            }
        char byte = '?';
        if (read(input, &byte, 1) < 0) return 1;
        printf("%d %c %lx\n", tenth, byte, state);
    }
    char line[100] = "";
    if (!fgets(line, sizeof line, stdin)) return 2;
    printf("read %s", line);
    memset(sbrk(1 << 20), 1, 1 << 20);
    raise(SIGUSR1);
    return line[0];
}
