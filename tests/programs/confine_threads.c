/* usage: confine_threads landlock|seccomp all|one
 *
 * Starts a thread and a process, and then confines all of its threads, or only the first. Landlock forbids new
 * directories, and the seccomp filter allows everything. Afterwards the thread calls mkdir and setfsuid, and the
 * process mkdirat and setfsgid. The second call of each shows the caller's credentials. */
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* LANDLOCK_RESTRICT_SELF_TSYNC, which is newer than Debian 12's headers. */
enum { LANDLOCK_ALL_THREADS = 8 };

static sem_t *turns;

static void *sibling(void *nothing) {
    sem_wait(&turns[0]);
    syscall(SYS_mkdir, "by-thread", 0755);
    syscall(SYS_setfsuid, 0);
    return nothing;
}

static long enter_domain(int all) {
    struct landlock_ruleset_attr rights = {.handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_DIR};
    int ruleset = syscall(SYS_landlock_create_ruleset, &rights, sizeof rights, 0);
    return syscall(SYS_landlock_restrict_self, ruleset, all ? LANDLOCK_ALL_THREADS : 0);
}

static long install_filter(int all) {
    struct sock_fprog filter = {1, &(struct sock_filter){.code = BPF_RET | BPF_K, .k = SECCOMP_RET_ALLOW}};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, all ? SECCOMP_FILTER_FLAG_TSYNC : 0, &filter);
}

int main(int argc, char **argv) {
    pthread_t thread;
    turns = mmap(NULL, 2 * sizeof *turns, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc != 3 || turns == MAP_FAILED || sem_init(&turns[0], 1, 0) || sem_init(&turns[1], 1, 0))
        errx(1, "cannot start");
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sem_wait(&turns[1]);
        syscall(SYS_mkdirat, AT_FDCWD, "by-process", 0755);
        syscall(SYS_setfsgid, 0);
        return 0;
    }
    pthread_create(&thread, NULL, sibling, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if ((strcmp(argv[1], "landlock") == 0 ? enter_domain : install_filter)(strcmp(argv[2], "all") == 0))
        err(1, "%s", argv[1]);
    sem_post(&turns[0]);
    pthread_join(thread, NULL);
    sem_post(&turns[1]);
    wait(NULL);
}
