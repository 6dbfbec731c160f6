/* Threads take turns, each making one numbered call on the next processor. Nothing that is recorded says whose turn it is. */
#include <semaphore.h>

#include "monitor.h"

enum { THREADS = 3, CALLS = 3000 };

static sem_t turns[THREADS];
static cpu_set_t allowed;

static void *relay(void *first) {
    for (long number = (long)first, processor = -1; number < CALLS; number += THREADS) {
        cpu_set_t one;
        char name[24];
        /* The threads move at different paces, so that each meets every processor, and after every other. */
        for (long steps = (long)first + 1; steps > 0; steps -= CPU_ISSET(processor, &allowed) != 0)
            processor = (processor + 1) % CPU_SETSIZE;
        CPU_ZERO(&one);
        CPU_SET(processor, &one);
        MUST(sched_setaffinity(0, sizeof one, &one));
        snprintf(name, sizeof name, "%ld", number);
        MUST(sem_wait(&turns[number % THREADS]));
        CALL(access, name, F_OK);
        MUST(sem_post(&turns[(number + 1) % THREADS]));
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    MUST(sched_getaffinity(0, sizeof allowed, &allowed));
    for (long index = 0; index < THREADS; index++) MUST(sem_init(&turns[index], 0, index == 0));
    for (long index = 0; index < THREADS; index++) threads[index] = start_thread(relay, (void *)index);
    for (long index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    return 0;
}
