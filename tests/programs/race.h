/* Shared by the race*.c programs, whose threads make random calls on the same few names.
 * Usage: PROGRAM THREADS CALLS NAMES */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static long calls_each;
static unsigned names;
static pthread_barrier_t start;
static __thread unsigned seed;

/* Makes some calls, and returns how many. */
static int step(void);

static unsigned below(unsigned limit) {
    return (rand_r(&seed) >> 4) % limit;
}

/* Left to itself, the scheduler may keep all threads on one processor, where they rarely overlap. */
static void take_processor(unsigned number) {
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    number %= CPU_COUNT(&allowed);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && number-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *race(void *argument) {
    seed = (unsigned long)argument;
    take_processor(seed);
    pthread_barrier_wait(&start);
    for (long calls = 0; calls < calls_each;)
        calls += step();
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int count = atoi(argv[1]);
    pthread_t threads[count];
    calls_each = atol(argv[2]) / count;
    names = atoi(argv[3]);
    pthread_barrier_init(&start, NULL, count);
    for (long at = 0; at < count; at++)
        if (pthread_create(&threads[at], NULL, race, (void *)(at + 1)))
            return 1;
    for (int at = 0; at < count; at++)
        pthread_join(threads[at], NULL);
    return 0;
}
