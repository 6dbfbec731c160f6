/* Threads that preempt each other on one processor, each with a long path of its own letter. */
#include "monitor.h"

static void *look(void *letter) {
    char path[3001] = {0};
    memset(path, (long)letter, sizeof path - 1);
    for (int round = 0; round < 300; round++) access(path, F_OK);
    return NULL;
}

int main(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    MUST(sched_setaffinity(0, sizeof one, &one));
    pthread_t threads[8];
    for (long i = 0; i < 8; i++) threads[i] = start_thread(look, (void *)('a' + i));
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    return 0;
}
