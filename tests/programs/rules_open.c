/* open: its flags on each type of file, O_PATH, O_TMPFILE and openat2. */
#include "rules.h"

#define UNKNOWN_FLAG (1 << 30)

static void stage(void) {
    file("file", 0666);
    directory("dir", 0777);
    soft_link("link", "file");
    soft_link("to_dir", "dir");
}

static void flags_and_types(void) {
    stage();
    node("socket", S_IFSOCK, 0666);
    node("device", S_IFCHR, 0666);
    node("fifo", S_IFIFO, 0666);
    /* A writer finds a reader here, and none at "lonely". */
    opened("fifo", O_RDWR);
    node("lonely", S_IFIFO, 0666);
    soft_link("dangling", "missing");
    EACH(text, path, "file", "dir", "link", "to_dir", "socket", "device", "fifo", "lonely", "dangling", "missing")
        EACH(int, flags, O_RDONLY, O_WRONLY, O_RDWR, O_ACCMODE, O_TRUNC, O_WRONLY | O_APPEND, O_DIRECTORY,
             O_NOFOLLOW, O_DIRECTORY | O_NOFOLLOW, O_EXCL, O_CLOEXEC, UNKNOWN_FLAG, O_CREAT, O_CREAT | O_EXCL,
             O_CREAT | O_NOFOLLOW, O_CREAT | O_DIRECTORY, O_PATH | O_CREAT | O_EXCL | O_RDWR | O_TRUNC,
             O_PATH | O_DIRECTORY, O_PATH | O_NOFOLLOW, O_DIRECT) {
            try_open(*path, *flags);
            if (*flags & O_CREAT) CALL(unlink, "missing");
        }
    look_and_close(CALL(creat, "file", 0600));
    look_and_close(CALL(creat, "new", 0600));
    look_and_close(CALL(creat, "dir", 0600));
    look_and_close(CALL(open, "direct", O_CREAT | O_WRONLY | O_DIRECT, 0600));
    look("direct");
}

static void no_access_time(void) {
    stage();
    EACH(identity, who, OWNER, OTHER, OTHER_WITH(CAP(FOWNER)), OTHER_WITH(CAP(DAC_OVERRIDE))) AS(*who) {
        try_open("file", O_NOATIME);
        try_open("dir", O_NOATIME);
    }
    AS(OTHER) try_open("new", O_CREAT | O_NOATIME);
    EACH(identity, who, OWNER, OTHER) AS(*who)
        EACH(int, fd, opened("file", O_RDONLY), opened("file", O_PATH), CLOSED)
            CALL(fcntl, *fd, F_SETFL, O_NOATIME), CALL(fcntl, *fd, F_GETFL);
}

static void creating_what_exists(void) {
    directory("fixed", 0555);
    file("fixed/file", 0666);
    directory("sticky", 01777);
    node("sticky/device", S_IFCHR, 0666);
    file("sticky/file", 0666);
    node("sticky/fifo", S_IFIFO, 0666);
    EACH(uid_t, owner, ALICE, BOB, CAROL) {
        EACH(text, path, "sticky/device", "sticky/file", "sticky/fifo") {
            MUST(chown(*path, *owner, -1));
            AS(OTHER) try_open(*path, O_CREAT | O_RDWR);
            try_open(*path, O_CREAT | O_RDWR);
        }
    }
    AS(OTHER) {
        try_open("fixed/file", O_CREAT | O_WRONLY);
        try_open("fixed/new", O_CREAT | O_WRONLY);
        look_and_close(CALL(open, "no_bits", O_CREAT | O_RDWR | O_TRUNC, 0));
        look_and_close(CALL(open, "no_bits", O_CREAT | O_RDWR, 0));
    }
}

static void path_descriptors(void) {
    char buffer[512];
    stage();
    EACH(text, path, "file", "dir", "link") {
        int fd = opened(*path, O_PATH | O_NOFOLLOW);
        CALL(fchmod, fd, 0777);
        CALL(fchown, fd, -1, -1);
        CALL(ftruncate, fd, 0L);
        CALL(utimensat, fd, NULL, NULL, 0);
        CALL(getdents64, fd, buffer, sizeof buffer);
        CALL(fsetxattr, fd, "trusted.a", "v", 1L, 0);
        CALL(fgetxattr, fd, "trusted.a", buffer, sizeof buffer);
        CALL(flistxattr, fd, buffer, sizeof buffer);
        CALL(fremovexattr, fd, "trusted.a");
        CALL(fchownat, fd, "", BOB, -1, AT_EMPTY_PATH);
        CALL(fchmodat2, fd, "", 0770, AT_EMPTY_PATH);
        CALL(readlinkat, fd, "", buffer, sizeof buffer);
        IN_CHILD CALL(fchdir, fd);
        look_and_close(CALL(dup, fd));
        look_and_close(fd);
    }
}

static void temporary_files(void) {
    stage();
    directory("no_write", 0555);
    directory("no_search", 0666);
    directory("shared", 02777);
    AS(OTHER) {
        EACH(text, path, "dir", "to_dir", "shared", "no_write", "no_search", "file", "missing")
            look_and_close(CALL(open, *path, O_TMPFILE | O_RDWR, 02777));
        try_open("dir", O_TMPFILE | O_RDONLY);
        try_open("dir", O_TMPFILE | O_RDWR | O_CREAT);
        try_open("dir", (O_TMPFILE & ~O_DIRECTORY) | O_RDWR);
        try_open("to_dir", O_TMPFILE | O_RDWR | O_NOFOLLOW);
    }
    EACH(int, exclusive, 0, O_EXCL) {
        int fd = CALL(open, "dir", O_TMPFILE | O_WRONLY | *exclusive, 0666);
        if (fd < 0 && errno == EOPNOTSUPP) continue; /* overlayfs on Linux 6.1 */
        MUST(fd);
        for (int round = 0; round < 2; round++) {
            CALL(linkat, fd, "", AT_FDCWD, "named", AT_EMPTY_PATH);
            look("named");
            CALL(unlink, "named");
        }
        look_and_close(fd);
    }
}

/* OPENAT2_REGULAR, which only openat2 has room for. */
#define ONLY_REGULAR (1ULL << 32)

static void openat2_arguments(void) {
    stage();
    try_openat2(AT_FDCWD, "new", O_CREAT | O_WRONLY, 0640, 0);
    try_openat2(AT_FDCWD, "dir", O_TMPFILE | O_WRONLY, 0640, 0);
    try_openat2(AT_FDCWD, "file", UNKNOWN_FLAG, 0, 0);
    try_openat2(AT_FDCWD, "file", 1ULL << 50, 0, 0);
    try_openat2(AT_FDCWD, "file", ONLY_REGULAR, 0, 0);
    try_openat2(AT_FDCWD, "dir", ONLY_REGULAR, 0, 0);
    try_openat2(AT_FDCWD, "dir", ONLY_REGULAR | O_DIRECTORY, 0, 0);
    try_openat2(AT_FDCWD, "regular", ONLY_REGULAR | O_CREAT, 0600, 0);
    look_and_close(CALL(openat, AT_FDCWD, "dir", ONLY_REGULAR, 0));
    try_openat2(AT_FDCWD, "file", O_RDONLY, 0600, 0);
    try_openat2(AT_FDCWD, "other", O_CREAT, 010000, 0);
    try_openat2(AT_FDCWD, "file", O_PATH | O_RDWR, 0, 0);
    try_openat2(AT_FDCWD, "file", O_RDONLY, 0, 1 << 20);
    try_openat2(AT_FDCWD, "file", O_RDONLY, 0, RESOLVE_BENEATH | RESOLVE_IN_ROOT);
    try_openat2(AT_FDCWD, "file", O_RDONLY, 0, RESOLVE_CACHED);
    try_openat2(AT_FDCWD, "other", O_CREAT, 0600, RESOLVE_CACHED);
    try_openat2(AT_FDCWD, "file", O_TRUNC, 0, RESOLVE_CACHED);
    try_openat2(AT_FDCWD, "dir", O_TMPFILE | O_WRONLY, 0600, RESOLVE_CACHED);
    try_openat2(AT_FDCWD, "dir", O_TMPFILE | O_WRONLY, 010000, 0);
    uint64_t longer[4] = {0};
    EACH(size_t, size, 8, sizeof longer) look_and_close(CALL(openat2, AT_FDCWD, "file", longer, *size));
    longer[3] = 1;
    CALL(openat2, AT_FDCWD, "file", longer, sizeof longer);
    CALL(openat2, AT_FDCWD, "file", longer, 8192L);
    CALL(openat2, AT_FDCWD, "file", UNMAPPED, sizeof(struct open_how));
}

static void openat2_resolution(void) {
    stage();
    file("dir/file", 0666);
    directory("dir/sub", 0777);
    directory("dir/mounted", 0777);
    soft_link("dir/near", "sub/../file");
    soft_link("dir/up", "../file");
    soft_link("dir/absolute", "/file");
    private_mounts();
    MUST(mount("none", "dir/mounted", "tmpfs", 0, NULL));
    int dir = opened("dir", O_PATH), mounted = opened("dir/mounted", O_PATH);
    EACH(uint64_t, resolve, 0, RESOLVE_BENEATH, RESOLVE_IN_ROOT, RESOLVE_NO_SYMLINKS, RESOLVE_NO_MAGICLINKS,
         RESOLVE_NO_XDEV) {
        EACH(text, path, "file", "sub/../file", "../file", "..", "/file", "/", "near", "up", "absolute", "mounted",
             "mounted/../file")
            try_openat2(dir, *path, O_RDONLY, 0, *resolve);
        try_openat2(dir, "near", O_PATH | O_NOFOLLOW, 0, *resolve);
        try_openat2(mounted, "..", O_RDONLY, 0, *resolve);
    }
    try_openat2(dir, "/../made", O_CREAT, 0600, RESOLVE_IN_ROOT);
    look("dir/made");
}

static void topics(void) {
    TOPIC(flags_and_types);
    TOPIC(no_access_time);
    TOPIC(creating_what_exists);
    TOPIC(path_descriptors);
    TOPIC(temporary_files);
    TOPIC(openat2_arguments);
    TOPIC(openat2_resolution);
}
