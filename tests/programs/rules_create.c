/* Making names: who may, and the owner, group and mode of what is made. */
#include "rules.h"
#include <linux/fs.h>
#include <sys/ioctl.h>

static void make_each_type(mode_t mode) {
    look_and_close(CALL(open, "new", O_CREAT | O_WRONLY, mode));
    CALL(unlink, "new");
    CALL(mkdir, "new", mode), look("new"), CALL(rmdir, "new");
    CALL(mknod, "new", S_IFIFO | mode, 0), look("new"), CALL(unlink, "new");
    CALL(symlink, "target", "new"), look("new"), CALL(unlink, "new");
    try_bind("new"), look("new"), CALL(unlink, "new");
}

static void modes_and_groups(void) {
    directory("plain", 0777);
    directory("shared", 02777);
    EACH(text, parent, "plain", "shared")
        EACH(identity, who, MEMBER, OTHER, OTHER_WITH(CAP(FSETID))) AS(*who) {
            MUST(chdir(*parent));
            EACH(mode_t, mask, 0, 0010, 07027) {
                CALL(umask, *mask);
                EACH(mode_t, mode, 0644, 07777, 02666, 02010) make_each_type(*mode);
            }
        }
    CALL(setfsgid, GUESTS);
    CALL(setfsuid, BOB);
    make_each_type(0666);
}

static void refusals(void) {
    file("source", 0666);
    file("taken", 0666);
    soft_link("dangling", "missing");
    directory("no_write", 0775);
    directory("no_search", 0776);
    file("no_write/taken", 0666);
    AS(OTHER) EACH(text, path, "new", "taken", "dangling", "no_write", "no_write/new", "no_search/new",
                   "no_write/taken", "missing/new") {
        try_creations(*path);
        try_bind(*path);
    }
}

static void node_types(void) {
    EACH(identity, who, OTHER, OTHER_WITH(CAP(MKNOD)), POWERLESS_ROOT) AS(*who)
        EACH(mode_t, type, 0, S_IFREG, S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK, S_IFDIR, S_IFLNK, S_IFMT)
            EACH(dev_t, device, 0, NULL_DEVICE)
                if (CALL(mknodat, AT_FDCWD, "new", *type | 0600, *device) == 0) look("new"), CALL(unlink, "new");
}

static void large_device_numbers(void) {
    EACH(dev_t, device, makedev(511, 0), makedev(512, 0), makedev(1, 1 << 18))
        if (CALL(mknod, "new", S_IFCHR, *device) == 0) CALL(unlink, "new");
}

/* Only xfs has the flag. */
static void forbidden_links(void) {
    ioctl(opened(".", O_RDONLY), FS_IOC_FSSETXATTR, &(struct fsxattr){FS_XFLAG_NOSYMLINKS});
    CALL(symlink, "target", "new");
}

static void sockets(void) {
    struct sockaddr_un first = {AF_UNIX, "first"}, second = {AF_UNIX, "second"};
    int fd = MUST(socket(AF_UNIX, SOCK_DGRAM, 0));
    CALL(bind, CLOSED, &first, sizeof first);
    CALL(bind, opened(".", O_RDONLY), &first, sizeof first);
    CALL(fchmod, fd, 0640);
    CALL(bind, fd, &first, sizeof first);
    CALL(bind, fd, &second, sizeof second);
    look("first");
    look("second");
    /* The length ends a name that has no NUL. */
    CALL(bind, MUST(socket(AF_UNIX, SOCK_DGRAM, 0)), &second, sizeof(sa_family_t) + 3);
    look("sec");
    try_bind("slash/");
}

static void topics(void) {
    TOPIC(modes_and_groups);
    TOPIC(refusals);
    TOPIC(node_types);
    TOPIC(large_device_numbers);
    TOPIC(forbidden_links);
    TOPIC(sockets);
}
