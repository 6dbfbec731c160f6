/* Mounts that are made, changed and moved while the program runs, and chroot. */
#include "rules.h"

static void fill(void) {
    file("source", 0666);
    file("file", 0666);
    directory("dir", 0777);
    node("fifo", S_IFIFO, 0666);
    node("device", S_IFCHR, 0666);
    soft_link("link", "dir");
    program("copy", 06755);
    MUST(CALL(setxattr, "file", "trusted.a", "v", 1L, 0));
    let_programs_settle();
}

static void use_everything(void) {
    uint32_t acl[] = {2, 0x60001, -1, 0x60004, -1, 0x60020, -1};
    EACH(text, path, "file", "fifo", "device", "link", "link/.") {
        EACH(int, flags, O_RDONLY, O_RDWR, O_RDONLY | O_TRUNC, O_RDONLY | O_CREAT) try_open(*path, *flags);
        CALL(access, *path, W_OK);
    }
    try_open("dir", O_TMPFILE | O_WRONLY);
    CALL(readlink, "link", (char[16]){0}, 16);
    CALL(access, "copy", X_OK);
    CALL(access, "dir", X_OK);
    AS(OTHER) try_exec("copy"), try_open("copy", O_WRONLY), CALL(access, "copy", W_OK);
    try_creations("new");
    try_creations("file");
    try_bind("socket"), CALL(unlink, "socket");
    int fd = opened("file", O_RDONLY);
    CALL(fchmod, fd, 0666);
    CALL(fchown, fd, BOB, -1);
    close(fd);
    CALL(chmod, "file", 0666);
    CALL(chown, "file", ALICE, -1);
    CALL(truncate, "file", 0L);
    CALL(utimensat, AT_FDCWD, "file", NULL, 0);
    CALL(removexattr, "file", "trusted.a");
    CALL(setxattr, "file", "trusted.a", "v", 1L, 0);
    CALL(setxattr, "file", "system.posix_acl_access", acl, sizeof acl, 0);
    if (CALL(rename, "file", "moved") == 0) MUST(rename("moved", "file"));
    if (CALL(unlink, "source") == 0) file("source", 0666);
    if (CALL(rmdir, "dir") == 0) directory("dir", 0777);
}

static void options_of_a_bind_mount(void) {
    private_mounts();
    directory("real", 0777);
    IN_CHILD MUST(chdir("real")), fill();
    bind_mount("real", "view", 0);
    EACH(unsigned long, flags, MS_RDONLY, MS_NOEXEC, MS_NOSUID, MS_NODEV, MS_NOSYMFOLLOW, 0) {
        MUST(mount(NULL, "view", NULL, MS_BIND | MS_REMOUNT | *flags, NULL));
        IN_CHILD MUST(chdir("view")), use_everything();
        try_open("real/file", O_WRONLY);
    }
}

static void read_only_filesystem(void) {
    private_mounts();
    directory("own", 0777);
    MUST(mount("none", "own", "tmpfs", 0, "mode=777"));
    IN_CHILD MUST(chdir("own")), fill();
    bind_mount("own", "view", 0);
    EACH(unsigned long, flags, MS_RDONLY, 0) {
        MUST(mount(NULL, "own", NULL, MS_REMOUNT | *flags, NULL));
        EACH(text, path, "own", "view") IN_CHILD MUST(chdir(*path)), use_everything();
    }
}

static void crossing(void) {
    private_mounts();
    EACH(text, path, "point", "elsewhere", "real", "spare") directory(*path, 0777);
    EACH(text, path, "file", "covered", "elsewhere/hidden") file(*path, 0666);
    int beneath = opened("point", O_PATH);
    MUST(mount("none", "point", "tmpfs", 0, "mode=1770,uid=1000,gid=2000"));
    MUST(mount("file", "covered", NULL, MS_BIND, NULL));
    bind_mount("real", "view", 0);
    file("point/inner", 0666);
    EACH(text, path, "point", "point/..", "point/../file", "covered", "view/..") look(*path);
    try_open_at(beneath, "inner", O_RDONLY);
    EACH(text, to, "point/new", "view/new") CALL(link, "file", *to), CALL(rename, "file", *to);
    CALL(rmdir, "point");
    CALL(unlink, "covered");
    CALL(rename, "point", "new");
    CALL(rename, "spare", "point");
    CALL(rename, "file", "covered");

    MUST(mount("point", "elsewhere", NULL, MS_MOVE, NULL));
    EACH(text, path, "point/inner", "elsewhere/inner", "elsewhere/hidden") look(*path);
    MUST(mount("none", "elsewhere", "tmpfs", 0, NULL));
    look("elsewhere/inner");
    MUST(umount("elsewhere"));
    int detached = opened("elsewhere", O_PATH);
    MUST(umount2("elsewhere", MNT_DETACH));
    look("elsewhere/hidden");
    try_open_at(detached, "inner", O_RDONLY);
    try_open_at(detached, "../inner", O_RDONLY);
    CALL(rmdir, "point");
}

static void leaving_a_bind_mount(void) {
    private_mounts();
    EACH(text, path, "shown", "shown/outer", "shown/outer/inner") directory(*path, 0777);
    bind_mount("shown", "view", 0);
    int inner = opened("view/outer/inner", O_PATH);
    try_open_at(inner, "..", O_RDONLY);
    MUST(rename("shown/outer", "escaped"));
    try_open_at(inner, "..", O_RDONLY);
}

static void try_clone(long flags) {
    long child = CALL(clone, flags | SIGCHLD, NULL, NULL, NULL, 0L);
    if (child == 0) _exit(0);
    if (child > 0) MUST(waitpid(child, NULL, __WALL));
}

static void namespaces(void) {
    EACH(long, flags, CLONE_NEWNS, CLONE_NEWNS | CLONE_FS, CLONE_SIGHAND, CLONE_THREAD) try_clone(*flags);
    AS(OTHER) try_clone(CLONE_NEWNS);
    try_clone(CSIGNAL);
    directory("point", 0777);
    file("point/outer", 0666);
    IN_CHILD {
        private_mounts();
        MUST(mount("none", "point", "tmpfs", 0, NULL));
        file("point/inner", 0666);
        IN_CHILD private_mounts(), look("point/inner"), MUST(umount("point")), look("point/outer");
        look("point/inner");
    }
    look("point/inner");
    look("point/outer");
}

static void changed_root(void) {
    EACH(text, path, "jail", "jail/dir") directory(*path, 0777);
    EACH(text, path, "outside", "jail/inside") file(*path, 0777);
    directory("shut", 0776);
    soft_link("jail/dir/absolute", "/inside");
    AS(OTHER) CALL(chroot, "jail");
    AS(OTHER_WITH(CAP(SYS_CHROOT))) {
        CALL(chroot, "outside");
        CALL(chroot, "shut");
        MUST(chroot("jail"));
        EACH(text, path, "/inside", "/../inside", "/outside", "outside", "jail/../outside", "jail/dir/absolute")
            look(*path);
        MUST(chdir("/dir"));
        look("../../inside");
        CALL(rmdir, "/");
        CALL(unlink, "/");
        CALL(mkdir, "/", 0777);
        CALL(rename, "/", "new");
    }
}

static void topics(void) {
    TOPIC(options_of_a_bind_mount);
    TOPIC(read_only_filesystem);
    TOPIC(crossing);
    TOPIC(leaving_a_bind_mount);
    TOPIC(namespaces);
    TOPIC(changed_root);
}
