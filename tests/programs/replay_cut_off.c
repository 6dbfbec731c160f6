// Ends while other threads are printing: by exit, by a fault or by an exec, as its argument says.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int lines;

static void *print(void *name) {
    while (dprintf(1, "%s %d\n", (char *)name, lines++) > 0) continue;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, NULL, print, "a");
    pthread_create(&thread, NULL, print, "b");
    while (lines < 20) getppid();
    if (argv[1][0] == 'f') __builtin_trap();
    if (argv[1][0] == 'e') execlp("true", "true", NULL);
    exit(0);
}
