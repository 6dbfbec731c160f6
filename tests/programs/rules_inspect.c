/* The calls that only read: stat, readlink and getdents. */
#include "rules.h"

static char buffer[1 << 15];

static void status(void) {
    file("file", 0);
    int fd = opened("file", O_RDONLY);
    CALL(fstat, CLOSED, buffer);
    CALL(fstat, fd, UNMAPPED);
    CALL(stat, "file", UNMAPPED);
    CALL(stat, "file", NULL);
    CALL(newfstatat, AT_FDCWD, "file", buffer, AT_REMOVEDIR);
    CALL(newfstatat, AT_FDCWD, "file", buffer, AT_NO_AUTOMOUNT);
    CALL(newfstatat, fd, NULL, buffer, AT_EMPTY_PATH);
    CALL(statx, fd, NULL, AT_EMPTY_PATH, STATX_BASIC_STATS, buffer);
    CALL(statx, AT_FDCWD, NULL, AT_EMPTY_PATH, STATX_BASIC_STATS, buffer);
    CALL(statx, AT_FDCWD, "file", 0, 0, buffer);
    CALL(statx, AT_FDCWD, "file", 0, STATX__RESERVED, buffer);
    CALL(statx, AT_FDCWD, "file", AT_STATX_SYNC_TYPE, STATX_MODE, buffer);
    CALL(statx, AT_FDCWD, "file", AT_REMOVEDIR, STATX_MODE, buffer);
    CALL(statx, AT_FDCWD, "file", 0, STATX_MODE, UNMAPPED);
}

static void link_targets(void) {
    file("file", 0666);
    soft_link("link", "some//target\xff/");
    EACH(int, size, 100, 14, 4, 0, -1) CALL(readlink, "link", buffer, *size);
    CALL(readlink, "link", UNMAPPED, 100);
    CALL(readlink, "link", NULL, 100);
    CALL(readlink, "file", buffer, 100);
    CALL(readlinkat, opened("file", O_PATH), "", buffer, 100);
}

static void list(int fd, long call, size_t size) {
    MUST(lseek(fd, 0, SEEK_SET));
    while (syscall(call, fd, buffer, size) > 0) continue;
}

static void listings(void) {
    char name[32];
    int fd = opened(".", O_RDONLY);
    list(fd, SYS_getdents64, sizeof buffer);
    directory("dir", 0777);
    soft_link("link", "dir");
    node("fifo", S_IFIFO, 0666);
    for (int i = 0; i < 200; i++) sprintf(name, "entry\xff%d", i), MUST(mknod(name, S_IFREG, 0));
    EACH(size_t, size, sizeof buffer, 512) {
        list(opened(".", O_RDONLY), SYS_getdents64, *size);
        list(opened(".", O_RDONLY), SYS_getdents, *size);
    }
    list(fd, SYS_getdents64, 1024);

    /* A pass that is restarted, or whose directory changes, may show an entry twice or not at all. */
    fd = opened(".", O_RDONLY);
    CALL(getdents64, fd, buffer, 512L);
    list(fd, SYS_getdents64, 4096);
    fd = opened(".", O_RDONLY);
    CALL(getdents64, fd, buffer, 512L);
    MUST(rename("fifo", "renamed"));
    IN_CHILD CALL(getdents64, fd, buffer, 512L);
    while (CALL(getdents64, fd, buffer, 4096L) > 0) continue;

    CALL(getdents64, opened(".", O_RDONLY), buffer, 8L);
    CALL(getdents64, opened(".", O_RDONLY), UNMAPPED, 512L);
    CALL(getdents64, opened("entry\xff" "0", O_RDONLY), buffer, 512L);
    CALL(getdents64, opened(".", O_RDONLY), buffer, 1L << 31);
    CALL(getdents64, CLOSED, buffer, 512L);
}

static void topics(void) {
    TOPIC(status);
    TOPIC(link_targets);
    TOPIC(listings);
}
