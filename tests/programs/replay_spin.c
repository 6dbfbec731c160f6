// Waits for another thread without a system call. With an argument it counts as it waits.
#include <pthread.h>
#include <unistd.h>

static volatile int ready;

static void *signal_readiness(void *unused) {
    usleep(1000);
    ready = 1;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    unsigned long rounds = 0;
    pthread_create(&thread, NULL, signal_readiness, NULL);
    while (!ready) rounds += argc - 1;
    return rounds == 1;
}
