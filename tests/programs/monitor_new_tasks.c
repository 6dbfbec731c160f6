/* Makes a task in each way. Each child makes one call, named after the way. */
#include "monitor.h"
#include <linux/sched.h>

static void *in_thread(void *unused) {
    access("thread", F_OK);
    return NULL;
}

static void finish(long child, const char *way) {
    if (MUST(child) == 0) access(way, F_OK), _exit(0);
    reap(child);
}

int main(void) {
    finish(CALL(fork), "fork");
    pid_t child = vfork();
    if (child == 0) access("vfork", F_OK), _exit(0);
    reap(child);
    int pidfd;
    finish(CALL(clone, CLONE_FILES | CLONE_PIDFD | SIGCHLD, NULL, &pidfd, NULL, NULL), "clone");
    struct clone_args args = {CLONE_NEWPID | CLONE_PIDFD, (long)&pidfd, .exit_signal = SIGCHLD};
    finish(CALL(clone3, &args, sizeof args), "clone3");
    pthread_join(start_thread(in_thread, NULL), NULL);
    /* This one outlives the command. */
    pid_t parent = getpid();
    if (MUST(fork()) == 0) {
        while (getppid() == parent) usleep(1000);
        usleep(50000);
        access("orphan", F_OK);
    }
    return 0;
}
