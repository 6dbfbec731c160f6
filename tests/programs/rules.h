/* Shared by the rules_*.c programs, which start as root in an empty directory.
 *
 * A case is a raw system call whose result nobody reads: kverdict is the judge. Only a step that sets
 * the stage is checked, by MUST, so that no case quietly tests something else. Where it can, a case has
 * exactly one thing wrong with it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* Newer than Debian 12's headers. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#ifndef SYS_setxattrat
#define SYS_setxattrat 463
#define SYS_getxattrat 464
#define SYS_listxattrat 465
#define SYS_removexattrat 466
#endif

#define CALL(name, ...) syscall(SYS_##name, ##__VA_ARGS__)
#define MUST(step) must(step, #step, __FILE__, __LINE__)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EACH(type, item, ...) \
    for (type item##s[] = {__VA_ARGS__}, *item = item##s; item < item##s + COUNT(item##s); item++)
/* Runs the next statement in a child process, and waits for it. */
#define IN_CHILD for (int child = forked(); child; _exit(0))
#define AS(identity) for (int child = forked() && become(identity); child; _exit(0))

#define CLOSED 99          /* No descriptor has this number. */
#define UNMAPPED ((void *)8) /* No page has this address. */
#define CAP(name) (1ULL << CAP_##name)
#define NULL_DEVICE makedev(1, 3)

typedef const char *text;

/* The owner of most files and their group, a second user and group, and those of nobody in particular. */
enum { ALICE = 1000, BOB = 1001, CAROL = 1002, STAFF = 2000, GUESTS = 2001 };

typedef struct {
    uid_t uid;
    gid_t gid;
    gid_t extra_group; /* None if 0. */
    uint64_t capabilities;
} identity;

#define OWNER ((identity){ALICE, STAFF})
#define MEMBER ((identity){BOB, BOB, STAFF})
#define OTHER ((identity){CAROL, CAROL})
#define OTHER_WITH(caps) ((identity){CAROL, CAROL, 0, caps})
/* Owns the files, but is outside their group. */
#define OUTSIDE_OWNER ((identity){ALICE, ALICE})
#define OUTSIDE_OWNER_WITH(caps) ((identity){ALICE, ALICE, 0, caps})
#define POWERLESS_ROOT ((identity){0, 0})
#define ROOT ((identity){0, 0, 0, ~0ULL})

static inline long must(long result, text step, text file, int line) {
    if (result < 0) {
        fprintf(stderr, "%s:%d: %s: %s\n", file, line, step, strerror(errno));
        _exit(1);
    }
    return result;
}

/* True in a new child; false in the parent, once that child has succeeded. */
static inline int forked(void) {
    int status;
    pid_t child = MUST(fork());
    if (child == 0) return 1;
    MUST(waitpid(child, &status, 0));
    if (status != 0) _exit(1);
    return 0;
}

static inline long set_capabilities(uint64_t effective, uint64_t permitted, uint64_t inheritable) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {{effective, permitted, inheritable},
                                             {effective >> 32, permitted >> 32, inheritable >> 32}};
    return CALL(capset, &header, data);
}

static inline uint64_t permitted_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2];
    MUST(CALL(capget, &header, data));
    return (uint64_t)data[1].permitted << 32 | data[0].permitted;
}

static inline int become(identity who) {
    uint64_t capabilities = who.capabilities & permitted_capabilities();
    MUST(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0));
    MUST(CALL(setgroups, who.extra_group != 0, &who.extra_group));
    MUST(CALL(setresgid, who.gid, who.gid, who.gid));
    MUST(CALL(setresuid, who.uid, who.uid, who.uid));
    MUST(set_capabilities(capabilities, capabilities, 0));
    MUST(prctl(PR_SET_KEEPCAPS, 0, 0, 0, 0));
    return 1;
}

/* Has the kernel report a file, so that what the model predicted of it is compared at once. */
static inline void look(text path) {
    struct stat status;
    CALL(lstat, path, &status);
}

static inline void look_and_close(long fd) {
    struct stat status;
    if (fd < 0) return;
    CALL(fstat, fd, &status);
    CALL(close, fd);
}

static inline void try_open_at(int directory, text path, int flags) {
    look_and_close(CALL(openat, directory, path, flags | O_NONBLOCK, 0666));
}

static inline void try_open(text path, int flags) { try_open_at(AT_FDCWD, path, flags); }

static inline void try_openat2(int directory, text path, uint64_t flags, uint64_t mode, uint64_t resolve) {
    struct open_how how = {flags, mode, resolve};
    look_and_close(CALL(openat2, directory, path, &how, sizeof how));
}

static inline void try_bind(text path) {
    struct sockaddr_un address = {AF_UNIX};
    int fd = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
    strcpy(address.sun_path, path);
    CALL(bind, fd, &address, sizeof address);
    close(fd);
}

static inline void try_exec(text path) {
    IN_CHILD CALL(execve, path, (text[]){path, "--exit", NULL}, NULL);
}

static inline int opened(text path, int flags) { return MUST(open(path, flags, 0666)); }

static inline void own(text path, uid_t uid, gid_t gid, mode_t mode) {
    MUST(chown(path, uid, gid));
    MUST(chmod(path, mode));
}

/* These make things of ALICE and STAFF. */
static inline void node(text path, mode_t type, mode_t mode) {
    MUST(mknod(path, type, type == S_IFCHR ? NULL_DEVICE : 0));
    own(path, ALICE, STAFF, mode);
}

static inline void file(text path, mode_t mode) { node(path, S_IFREG, mode); }

static inline void directory(text path, mode_t mode) {
    MUST(mkdir(path, 0));
    own(path, ALICE, STAFF, mode);
}

static inline void soft_link(text path, text target) {
    MUST(symlink(target, path));
    MUST(lchown(path, ALICE, STAFF));
}

static inline void file_holding(text path, mode_t mode, text content) {
    int fd = opened(path, O_WRONLY | O_CREAT | O_EXCL);
    MUST(write(fd, content, strlen(content)));
    close(fd);
    own(path, ALICE, STAFF, mode);
}

/* This program's own path. */
static text self;

/* A copy of this program. */
static inline void program(text path, mode_t mode) {
    static char buffer[1 << 16];
    int from = opened(self, O_RDONLY), to = opened(path, O_WRONLY | O_CREAT | O_EXCL);
    for (long size; (size = MUST(read(from, buffer, sizeof buffer))) > 0;) MUST(write(to, buffer, size));
    close(from);
    close(to);
    own(path, ALICE, STAFF, mode);
}

/* kverdict trusts a look at a program's format only if the file was last changed well before the call. */
static inline void let_programs_settle(void) { usleep(50000); }

static inline void private_mounts(void) {
    MUST(unshare(CLONE_NEWNS));
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

/* Shows `source` at the new directory `target`, with these MS_ flags. */
static inline void bind_mount(text source, text target, unsigned long flags) {
    directory(target, 0777);
    MUST(mount(source, target, NULL, MS_BIND, NULL));
    MUST(mount(NULL, target, NULL, MS_BIND | MS_REMOUNT | flags, NULL));
}

/* Tries each way to make the name `path`, and removes what it made. "source" must be a file. */
static inline void try_creations(text path) {
    if (CALL(mkdir, path, 0777) == 0) look(path), CALL(rmdir, path);
    if (CALL(mknod, path, S_IFIFO | 0666, 0) == 0) look(path), CALL(unlink, path);
    if (CALL(symlink, "target", path) == 0) look(path), CALL(unlink, path);
    if (CALL(link, "source", path) == 0) look(path), CALL(unlink, path);
    long fd = CALL(open, path, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd >= 0) look_and_close(fd), CALL(unlink, path);
}

/* A new directory that everyone may write, as the working directory of a child that runs `cases`. */
#define TOPIC(cases) topic(#cases, cases)
static inline void topic(text name, void cases(void)) {
    IN_CHILD {
        MUST(mkdir(name, 0777));
        MUST(chdir(name));
        cases();
    }
}

static void topics(void);

/* A copy that a case executes makes one call whose result shows its effective ids. */
int main(int argc, char **argv) {
    if (argc > 1) {
        look_and_close(CALL(open, ".", O_TMPFILE | O_WRONLY, 0600));
        if (strcmp(argv[1], "--wait") == 0) pause();
        return 0;
    }
    self = argv[0];
    umask(0);
    topics();
    return 0;
}
