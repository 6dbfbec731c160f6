/* Another thread rewrites a path while the call that names it sleeps. */
#include "monitor.h"

static char path[] = "fifo";

static void *rewrite(void *unused) {
    await_call(getpid(), SYS_open);
    strcpy(path, "fake");
    MUST(openat(AT_FDCWD, "fifo", O_WRONLY));
    return NULL;
}

int main(void) {
    MUST(mkfifo(path, 0600));
    pthread_t thread = start_thread(rewrite, NULL);
    MUST(CALL(open, path, O_RDONLY, 0));
    return pthread_join(thread, NULL);
}
