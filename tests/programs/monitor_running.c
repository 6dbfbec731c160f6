/* Has two threads asleep until the FIFO `go` is opened. Then each makes a call, and so does a child. */
#include "monitor.h"

static pthread_barrier_t barrier;

static void *in_thread(void *unused) {
    await_call(getpid(), SYS_open);
    puts("ready"), fflush(stdout);
    pthread_barrier_wait(&barrier);
    access("thread", F_OK);
    return NULL;
}

int main(void) {
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start_thread(in_thread, NULL);
    MUST(CALL(open, "go", O_RDONLY, 0));
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    if (MUST(fork()) == 0) usleep(50000), access("child", F_OK);
    else access("main", F_OK);
    return 0;
}
