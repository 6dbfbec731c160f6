/* usage: task_links LINK NAME
 *
 * Has a child make its own places of the directories cwd, root and fd (descriptor 7), while a second thread of that
 * child works in thread-cwd. Then makes LINK/new, where LINK is a format that takes the child's id and that
 * thread's, and calls access on NAME. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int ready[2];

static void *settle_thread(void *nothing) {
    pid_t own = gettid();
    if (unshare(CLONE_FS) || chdir("../thread-cwd") || write(ready[1], &own, sizeof own) < 0)
        err(1, "thread");
    pause();
    return nothing;
}

static void settle_child(void) {
    pthread_t thread;
    if (dup2(open("fd", O_RDONLY), 7) < 0 || chdir("cwd") || chroot("../root"))
        err(1, "child");
    pthread_create(&thread, NULL, settle_thread, NULL);
    pause();
}

int main(int argc, char **argv) {
    char path[256];
    pid_t child, thread;
    if (argc != 3 || pipe(ready))
        errx(1, "cannot start");
    if ((child = fork()) == 0)
        settle_child();
    close(ready[1]);
    if (read(ready[0], &thread, sizeof thread) != sizeof thread)
        return 1;
    snprintf(path, sizeof path - 4, argv[1], child, thread);
    syscall(SYS_mkdir, strcat(path, "/new"), 0755);
    syscall(SYS_access, argv[2], F_OK);
    kill(child, SIGKILL);
    wait(NULL);
}
