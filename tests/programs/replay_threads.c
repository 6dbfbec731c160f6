// Threads race for a counter and print in whatever order they run. One dies holding a robust mutex, and
// the main thread leaves before the last.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

static long counter;
static pthread_mutex_t robust;
static pthread_t first;

static void *race(void *name) {
    double sum = 0;
    for (int round = 0; round < 20; round++) {
        unsigned char pause = 0;
        long seen = counter;
        if (getrandom(&pause, 1, 0) == 1) usleep(pause);
        counter = seen + 1;
        printf("%s %ld %f\n", (char *)name, counter, sum += pause / 7.0);
    }
    return NULL;
}

static void *abandon(void *unused) {
    pthread_mutex_lock(&robust);
    return NULL;
}

static void *outlive(void *unused) {
    pthread_join(first, NULL);
    puts("outlived");
    return NULL;
}

int main(void) {
    pthread_t threads[3];
    char *names[] = {"a", "b", "c"};
    for (int at = 0; at < 3; at++) pthread_create(&threads[at], NULL, race, names[at]);
    for (int at = 0; at < 3; at++) pthread_join(threads[at], NULL);

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_create(threads, NULL, abandon, NULL);
    pthread_join(threads[0], NULL);
    if (pthread_mutex_lock(&robust) == EOWNERDEAD) puts("owner died");

    first = pthread_self();
    pthread_create(threads, NULL, outlive, NULL);
    pthread_exit(NULL);
}
