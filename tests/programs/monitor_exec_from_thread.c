/* A thread execs while the main thread sleeps in an open. */
#include "monitor.h"

static void *replace(void *self) {
    await_call(getpid(), SYS_open);
    execl(self, "again", "word", NULL);
    _exit(1);
}

int main(int argc, char **argv) {
    if (argc > 1) return access("/", F_OK);
    MUST(mkfifo("fifo", 0600));
    start_thread(replace, argv[0]);
    CALL(open, "fifo", O_RDONLY, 0);
    return 1;
}
