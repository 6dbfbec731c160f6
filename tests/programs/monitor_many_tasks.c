/* More threads, one after the other, than the 10,240 entries that tracers usually give a map. */
#include "monitor.h"

static void *look(void *unused) {
    access("name", F_OK);
    return NULL;
}

int main(void) {
    for (int i = 0; i < 11000; i++) pthread_join(start_thread(look, NULL), NULL);
    return 0;
}
