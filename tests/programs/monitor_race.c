/* Threads race to make and remove one directory, each under a spelling of its own. */
#include "monitor.h"

static void *race(void *path) {
    for (int round = 0; round < 3000; round++) mkdir(path, 0700), rmdir(path);
    return NULL;
}

int main(void) {
    pthread_t threads[] = {start_thread(race, "d"), start_thread(race, "./d"), start_thread(race, "././d")};
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    return 0;
}
