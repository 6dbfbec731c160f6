/* Takes the steps that its arguments name, in their order, as root.
 *
 * A step of work is one call in the directory "scope", whose result kverdict judges. A step of noise, NAME:NUMBER, changes
 * nothing in there. Its number picks a variant, and it makes sure that it really happened. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(step) must(step, #step)
#define HOLDS(condition) must((condition) ? 0 : -1, #condition)
#define COUNT(array) (sizeof(array) / sizeof *(array))
/* Runs the next statement in a child process, and waits for it to succeed. */
#define IN_CHILD for (int is_child = forked(); is_child; _exit(0))

/* A new directory for each step of noise, relative to the working directory. */
static char own[32];

static long must(long result, const char *step) {
    if (result < 0) {
        fprintf(stderr, "%s: %s: %s\n", own, step, strerror(errno));
        _exit(1);
    }
    return result;
}

static int forked(void) {
    int status;
    pid_t child = MUST(fork());
    if (child == 0) return 1;
    MUST(waitpid(child, &status, 0));
    HOLDS(status == 0);
    return 0;
}

/* The text is never freed: the program is short-lived. */
#define TEXT(...) ({ char *text; MUST(asprintf(&text, __VA_ARGS__)); text; })

/* Makes each kind of change in a directory, under the names that the work uses in the scope. */
static void change_files_in(const char *directory) {
    char *inner = TEXT("%s/dir", directory), *file = TEXT("%s/dir/file", directory);
    char *old = TEXT("%s/old", directory), *new = TEXT("%s/new", directory);
    struct stat status;
    MUST(mkdir(inner, 0755));
    MUST(close(MUST(open(file, O_CREAT | O_WRONLY | O_TRUNC, 0644))));
    MUST(chmod(file, 0640));
    MUST(chown(file, 7, 7));
    MUST(link(file, old));
    MUST(rename(old, new));
    MUST(stat(new, &status));
    MUST(unlink(new));
}

static int new_ring(struct io_uring_params *parameters) { return MUST(syscall(SYS_io_uring_setup, 1, parameters)); }

static void idle_ring(unsigned variant) {
    int ring = new_ring(&(struct io_uring_params){0});
    if (variant & 1) MUST(syscall(SYS_io_uring_enter, ring, 0, 0, 0, 0, 0));
    if (variant & 2) MUST(close(ring));
}

static void busy_ring(unsigned variant) {
    struct io_uring_params parameters = {0};
    int ring = new_ring(&parameters), access_mode = PROT_READ | PROT_WRITE;
    char *queue = mmap(0, parameters.sq_off.array + sizeof(unsigned), access_mode, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(0, sizeof *request, access_mode, MAP_SHARED, ring, IORING_OFF_SQES);
    HOLDS(queue != MAP_FAILED && request != MAP_FAILED);
    char *made = TEXT("%s/made", own);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_MKDIRAT, .fd = AT_FDCWD, .addr = (long)made, .len = 0755};
    *(unsigned *)(queue + parameters.sq_off.tail) = 1;
    HOLDS(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) == 1);
    HOLDS(((struct io_uring_cqe *)(queue + parameters.cq_off.cqes))->res == 0);
    if (variant & 1) MUST(close(ring));
}

/* In a directory of its own, or right beside the scope. */
static void core_dump(unsigned variant) {
    int status;
    pid_t child = MUST(fork());
    if (child == 0) {
        if (variant & 1) MUST(chdir(own));
        MUST(setrlimit(RLIMIT_CORE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}));
        abort();
    }
    MUST(waitpid(child, &status, 0));
    HOLDS(WCOREDUMP(status));
    access(variant & 1 ? TEXT("%s/core", own) : "core", F_OK);
}

static char *own_proc_directory(unsigned variant) {
    return (char *[]){"/proc/self", "/proc/thread-self", TEXT("/proc/%d", getpid())}[variant % 3];
}

static void proc_cwd(unsigned variant) { change_files_in(TEXT("%s/cwd/%s", own_proc_directory(variant), own)); }

static void proc_root(unsigned variant) {
    change_files_in(TEXT("%s/root%s/%s", own_proc_directory(variant), get_current_dir_name(), own));
}

static void proc_fd(unsigned variant) {
    int directory = MUST(open(own, O_PATH)), file = MUST(open(own, O_TMPFILE | O_WRONLY, 0644));
    char *descriptors = TEXT("%s/fd", own_proc_directory(variant));
    change_files_in(TEXT("%s/%d", descriptors, directory));
    MUST(chmod(TEXT("%s/%d", descriptors, file), 0600));
    MUST(linkat(AT_FDCWD, TEXT("%s/%d", descriptors, file), directory, "named", AT_SYMLINK_FOLLOW));
    MUST(close(directory));
    MUST(close(file));
}

static void proc_of_traced_parent(unsigned variant) {
    IN_CHILD {
        if (variant & 1) MUST(chdir("/"));
        change_files_in(TEXT("/proc/%d/cwd/%s", getppid(), own));
    }
}

/* The parent is kverdict, which has the same working directory. The trace does not show that. */
static void proc_of_untraced_parent(unsigned variant) { change_files_in(TEXT("/proc/%d/cwd/%s", getppid(), own)); }

static void other_mount(unsigned variant) {
    MUST(mount("noise", own, variant & 1 ? "tmpfs" : "ramfs", 0, NULL));
    change_files_in(own);
    if (variant & 2) MUST(mount(NULL, own, NULL, MS_REMOUNT | MS_RDONLY, NULL));
    if (variant % 3) MUST(umount2(own, variant & 4 ? MNT_DETACH : 0));
}

static void bind_mount(unsigned variant) {
    char *source = TEXT("%s/source", own), *first = TEXT("%s/first", own), *second = TEXT("%s/second", own);
    MUST(mkdir(source, 0755) | mkdir(first, 0755) | mkdir(second, 0755));
    MUST(mount(source, first, NULL, MS_BIND | (variant & 1 ? MS_REC : 0), NULL));
    MUST(mount(first, second, NULL, MS_MOVE, NULL));
    change_files_in(second);
    if (variant & 2) MUST(umount(second));
}

static void mount_namespace(unsigned variant) {
    IN_CHILD {
        MUST(unshare(CLONE_NEWNS));
        if (variant & 1) MUST(mount("noise", own, "tmpfs", 0, NULL));
        change_files_in(own);
    }
}

static void other_root(unsigned variant) {
    IN_CHILD {
        MUST(chroot(own));
        change_files_in(variant & 1 ? "/.." : "");
    }
}

static void symbolic_link(unsigned variant) {
    char *link = TEXT("%s/link", own);
    MUST(symlink(variant & 1 ? TEXT("../../%s", own) : TEXT("%s/%s", get_current_dir_name(), own), link));
    change_files_in(link);
}

/* Changes a file through a descriptor that came out of a socket. */
static void passed_descriptor(unsigned variant) {
    int pair[2], fd = MUST(open(TEXT("%s/file", own), O_CREAT | O_WRONLY, 0644));
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof fd)]; } control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec data = {&variant, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    MUST(sendmsg(pair[0], &message, 0));
    MUST(recvmsg(pair[1], &message, 0));
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    MUST(variant & 1 ? fchmod(fd, 0600) : fchown(fd, 7, 7));
}

static void foreign_filesystem(unsigned variant) {
    char *directory = TEXT("foreign/%s", strchr(own, '/') + 1);
    MUST(mkdir(directory, 0755));
    change_files_in(directory);
}

/* Threads that race on a few names, while the later steps are taken. */
struct racer {
    pthread_t thread;
    char *prefix;
    unsigned seed;
    atomic_int calls;
};
static struct racer racers[256];
static unsigned racer_count;

static void *race_on_names(void *argument) {
    struct racer *racer = argument;
    char one[64], other[64];
    struct stat status;
    for (; racer->calls < 150; racer->calls++) {
        sprintf(one, "%s%d", racer->prefix, rand_r(&racer->seed) % 3);
        sprintf(other, "%s%d", racer->prefix, rand_r(&racer->seed) % 3);
        switch (rand_r(&racer->seed) % 9) {
        case 0: mkdir(one, 0755); break;
        case 1: rmdir(one); break;
        case 2: mknod(one, 0644, 0); break;
        case 3: unlink(one); break;
        case 4: rename(one, other); break;
        case 5: link(one, other); break;
        case 6: chmod(one, 0700 | rand_r(&racer->seed) % 0100); break;
        case 7: stat(one, &status); break;
        default: {
            int fd = open(strcat(one, "/file"), O_CREAT | O_WRONLY, 0644);
            if (fd >= 0) close(fd), unlink(one);
        }
        }
    }
    return NULL;
}

/* In a directory of its own, or on names right beside the scope. */
static void race(unsigned variant) {
    HOLDS(racer_count + 3 <= COUNT(racers));
    for (unsigned at = 0; at < 3; at++) {
        struct racer *racer = &racers[racer_count++];
        racer->prefix = variant & 1 ? TEXT("%s/name", own) : "name";
        racer->seed = 3 * variant + at;
        HOLDS(pthread_create(&racer->thread, NULL, race_on_names, racer) == 0);
    }
    while (racers[racer_count - 1].calls == 0) sched_yield();
}

#define NOISE(function) {#function, function}
static const struct {
    const char *name;
    void (*make)(unsigned variant);
} noises[] = {
    NOISE(idle_ring), NOISE(busy_ring), NOISE(core_dump), NOISE(proc_cwd), NOISE(proc_root), NOISE(proc_fd),
    NOISE(proc_of_traced_parent), NOISE(proc_of_untraced_parent), NOISE(other_mount), NOISE(bind_mount),
    NOISE(mount_namespace), NOISE(other_root), NOISE(symbolic_link), NOISE(passed_descriptor),
    NOISE(foreign_filesystem), NOISE(race),
};

static void make_noise(const char *name, unsigned variant, int step) {
    sprintf(own, "elsewhere/%d", step);
    MUST(mkdir(own, 0755));
    for (unsigned at = 0; at < COUNT(noises); at++)
        if (strcmp(name, noises[at].name) == 0) return noises[at].make(variant);
    HOLDS(!"a known noise");
}

/* The scope starts with the files "old" and "doomed". */
static void work(const char *name) {
    struct stat status;
    if (strcmp(name, "mkdir") == 0) mkdir("scope/dir", 0755);
    else if (strcmp(name, "create") == 0) close(open("scope/dir/file", O_CREAT | O_EXCL | O_WRONLY, 0644));
    else if (strcmp(name, "chmod") == 0) chmod("scope/dir/file", 0600);
    else if (strcmp(name, "chown") == 0) chown("scope/dir/file", 1000, -1);
    else if (strcmp(name, "stat") == 0) stat("scope/dir/file", &status);
    else if (strcmp(name, "mkdir_again") == 0) mkdir("scope/dir/file", 0755);
    else if (strcmp(name, "rename") == 0) rename("scope/old", "scope/new");
    else if (strcmp(name, "access") == 0) access("scope/old", F_OK);
    else if (strcmp(name, "unlink") == 0) unlink("scope/doomed");
    else HOLDS(!"a known piece of work");
}

int main(int count, char **words) {
    for (int step = 1; step < count; step++) {
        char *variant = strchr(words[step], ':');
        if (variant) make_noise(strndup(words[step], variant - words[step]), atoi(variant + 1), step);
        else work(words[step]);
    }
    for (unsigned at = 0; at < racer_count; at++) pthread_join(racers[at].thread, NULL);
    return 0;
}
