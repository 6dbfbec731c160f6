/* Immutable and append-only files and directories. */
#include "rules.h"
#include <linux/fs.h>
#include <sys/ioctl.h>

static void set_flag(text path, int flag) {
    int flags, fd = opened(path, O_RDONLY);
    MUST(ioctl(fd, FS_IOC_GETFLAGS, &flags));
    flags = (flags & ~(FS_IMMUTABLE_FL | FS_APPEND_FL)) | flag;
    MUST(ioctl(fd, FS_IOC_SETFLAGS, &flags));
    close(fd);
}

static void change_attributes(text path) {
    uint32_t acl[] = {2, 0x70001, -1, 0x70004, -1, 0x70020, -1};
    CALL(chmod, path, 0777);
    CALL(chown, path, ALICE, -1);
    CALL(chown, path, -1, -1);
    CALL(utimensat, AT_FDCWD, path, NULL, 0);
    CALL(utimensat, AT_FDCWD, path, (struct timespec[]){{1, 0}, {2, 0}}, 0);
    CALL(setxattr, path, "trusted.a", "v", 1L, 0);
    CALL(getxattr, path, "trusted.a", NULL, 0L);
    CALL(removexattr, path, "trusted.a");
    CALL(setxattr, path, "system.posix_acl_access", acl, sizeof acl, 0);
    CALL(access, path, W_OK);
}

static void with_flag(int flag) {
    EACH(text, path, "dir", "dir/sub", "empty", "spare") directory(*path, 0777);
    EACH(text, path, "file", "source", "dir/file") file(*path, 0777);
    EACH(text, path, "file", "dir") MUST(CALL(setxattr, *path, "trusted.a", "v", 1L, 0));
    int writer = opened("file", O_WRONLY);
    EACH(text, path, "file", "dir", "empty") set_flag(*path, flag);

    EACH(int, flags, O_RDONLY, O_WRONLY, O_WRONLY | O_APPEND, O_RDWR | O_APPEND | O_TRUNC, O_RDONLY | O_TRUNC)
        try_open("file", *flags);
    CALL(truncate, "file", 0L);
    CALL(ftruncate, writer, 0L);
    CALL(fcntl, writer, F_SETFL, O_APPEND);
    change_attributes("file");
    change_attributes("dir");
    CALL(link, "file", "new");
    CALL(unlink, "file");
    CALL(rmdir, "empty");
    CALL(rename, "file", "new");
    CALL(rename, "source", "file");
    CALL(rename, "empty", "new");
    CALL(rename, "spare", "empty");
    CALL(renameat2, AT_FDCWD, "source", AT_FDCWD, "file", RENAME_EXCHANGE);

    CALL(unlink, "dir/file");
    CALL(rmdir, "dir/sub");
    CALL(rename, "dir/file", "new");
    CALL(rename, "source", "dir/file");
    CALL(mkdir, "dir/a", 0777);
    CALL(mknod, "dir/b", S_IFIFO, 0);
    CALL(symlink, "target", "dir/c");
    CALL(link, "source", "dir/d");
    CALL(rename, "spare", "dir/e");
    try_open("dir/f", O_CREAT | O_WRONLY);
    try_open("dir", O_TMPFILE | O_WRONLY);
    try_bind("dir/g");

    EACH(text, path, "file", "dir", "empty") set_flag(*path, 0);
    CALL(unlink, "file");
    CALL(unlink, "dir/file");
}

static void immutable(void) { with_flag(FS_IMMUTABLE_FL); }
static void append_only(void) { with_flag(FS_APPEND_FL); }

static void topics(void) {
    TOPIC(immutable);
    TOPIC(append_only);
}
