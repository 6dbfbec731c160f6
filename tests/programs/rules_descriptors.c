/* The descriptor table: numbers, limits, sharing, and the links in /proc/self/fd. */
#include "rules.h"
#include <linux/close_range.h>
#include <sys/resource.h>

static void look_at_table(void) {
    struct stat status;
    for (int fd = 3; fd < 12; fd++) CALL(fstat, fd, &status);
}

static void duplicates(void) {
    file("file", 0666);
    EACH(int, fd, opened("file", O_RDONLY), CLOSED, -1) {
        CALL(dup, *fd);
        CALL(dup2, *fd, 7);
        CALL(dup2, *fd, *fd);
        CALL(dup2, *fd, -1);
        CALL(dup3, *fd, 8, O_CLOEXEC);
        CALL(dup3, *fd, *fd, 0);
        CALL(dup3, *fd, 9, O_APPEND);
        CALL(fcntl, *fd, F_DUPFD, 7);
        CALL(fcntl, *fd, F_DUPFD_CLOEXEC, 0);
        CALL(fcntl, *fd, F_DUPFD, -1);
        EACH(int, flag, FD_CLOEXEC, 0) CALL(fcntl, *fd, F_SETFD, *flag), CALL(fcntl, *fd, F_GETFD);
        CALL(close, *fd);
    }
    CALL(dup2, opened(".", O_RDONLY), 7);
    look_at_table();
    CALL(close, 0);
    try_open("file", O_RDONLY);
}

static void ranges(void) {
    for (int i = 0; i < 8; i++) opened(".", O_RDONLY);
    CALL(close_range, 5, 4, 0);
    CALL(close_range, 4, 5, 1 << 10);
    CALL(close_range, 4, 5, 0);
    CALL(close_range, 7, 8, CLOSE_RANGE_CLOEXEC), CALL(fcntl, 7, F_GETFD);
    CALL(close_range, 10, ~0U, CLOSE_RANGE_UNSHARE);
    look_at_table();
    /* The copy opens a file, and gets the lowest number that exec freed. */
    opened(".", O_RDONLY), opened(".", O_RDONLY);
    try_exec(self);
}

static void limit(void) {
    int ends[2];
    file("file", 0666);
    int fd = opened("file", O_RDONLY);
    MUST(dup2(fd, 20));
    MUST(CALL(setrlimit, RLIMIT_NOFILE, &(struct rlimit){8, 64}));
    CALL(dup2, fd, 8);
    CALL(dup2, 20, 20);
    CALL(fcntl, fd, F_DUPFD, 8);
    CALL(fcntl, 20, F_DUPFD, 7);
    CALL(fcntl, fd, F_DUPFD, 7);
    while (CALL(dup, fd) >= 0) continue;
    try_open("file", O_RDONLY);
    try_open("file", O_PATH);
    try_open("new", O_CREAT), look("new");
    try_open(".", O_TMPFILE | O_WRONLY);
    CALL(pipe, ends);
    MUST(prlimit(0, RLIMIT_NOFILE, &(struct rlimit){9, 64}, NULL));
    try_open("file", O_RDONLY);
}

static void sharing(void) {
    directory("dir", 0777);
    EACH(long, shared, 0, CLONE_FILES, CLONE_FS) EACH(int, parted, 0, 1) IN_CHILD {
        int fd = opened(".", O_RDONLY);
        pid_t child = MUST(CALL(clone, *shared | SIGCHLD, NULL, NULL, NULL, 0L));
        if (child == 0) {
            if (*parted) MUST(unshare(*shared));
            opened("dir", O_RDONLY), close(fd), umask(0027), MUST(chdir("dir"));
            _exit(0);
        }
        MUST(waitpid(child, NULL, 0));
        look_at_table();
        try_open("new", O_CREAT | O_EXCL), CALL(unlink, "new");
    }
}

static void magic_links(void) {
    file("file", 0644);
    directory("shut", 0700);
    directory("shut/dir", 0777);
    MUST(dup2(opened("file", O_PATH), 20));
    MUST(dup2(opened("shut/dir", O_PATH), 21));
    /* overlayfs on Linux 6.1 has no O_TMPFILE. */
    int nameless = CALL(open, ".", O_TMPFILE | O_WRONLY, 0666);
    CALL(dup2, nameless, 22);
    CALL(linkat, AT_FDCWD, "/proc/self/fd/22", AT_FDCWD, "named", AT_SYMLINK_FOLLOW), look("named");
    CALL(chmod, "/proc/self/fd/20", 0604), look("file");
    try_open("/proc/thread-self/fd/20", O_RDWR);
    try_open("/proc/self/cwd/file", O_RDONLY);
    try_open("/proc/self/fd/20", O_NOFOLLOW);
    EACH(text, path, "/proc/self/fd/20", "/proc/self/fd/99", "/proc/self/cwd", "/proc/self/fd/21/")
        CALL(readlink, *path, (char[100]){0}, 100);
    try_open("/proc/self/fd/99", O_RDONLY);
    try_openat2(AT_FDCWD, "/proc/self/fd/20", O_RDONLY, 0, RESOLVE_NO_MAGICLINKS);
    try_openat2(opened("/", O_PATH), "proc/self/fd/20", O_RDONLY, 0, RESOLVE_BENEATH);
    MUST(unlink("file"));
    AS(OTHER) {
        try_open("/proc/self/fd/20", O_RDONLY);
        try_open("/proc/self/fd/20", O_WRONLY);
        CALL(mkdir, "/proc/self/fd/21/new", 0777);
    }
    look("shut/dir/new");
}

static void topics(void) {
    TOPIC(duplicates);
    TOPIC(ranges);
    TOPIC(limit);
    TOPIC(sharing);
    TOPIC(magic_links);
}
