/* POSIX access control lists. */
#include "rules.h"
#include <linux/posix_acl.h>

#define ACCESS "system.posix_acl_access"
#define DEFAULT "system.posix_acl_default"

/* The layout of <linux/posix_acl_xattr.h>. The first entry with tag 0 ends the list. */
typedef struct {
    uint32_t version;
    struct { uint16_t tag, bits; uint32_t id; } entries[8];
} acl;

#define ACL(...) (&(acl){2, {__VA_ARGS__}})
#define OWNER_MAY(bits) {ACL_USER_OBJ, bits, -1}
#define USER_MAY(id, bits) {ACL_USER, bits, id}
#define OWNING_GROUP_MAY(bits) {ACL_GROUP_OBJ, bits, -1}
#define GROUP_MAY(id, bits) {ACL_GROUP, bits, id}
#define MASK(bits) {ACL_MASK, bits, -1}
#define OTHERS_MAY(bits) {ACL_OTHER, bits, -1}

#define PLAIN ACL(OWNER_MAY(6), OWNING_GROUP_MAY(5), OTHERS_MAY(4))
#define EXTENDED ACL(OWNER_MAY(7), USER_MAY(CAROL, 7), OWNING_GROUP_MAY(5), MASK(7), OTHERS_MAY(0))

static long set(text path, text name, const acl *list) {
    size_t count = 0;
    while (list->entries[count].tag) count++;
    return CALL(lsetxattr, path, name, list, 4 + 8 * count, 0);
}

static void show(text path) {
    char buffer[200];
    look(path);
    CALL(lgetxattr, path, ACCESS, buffer, sizeof buffer);
    CALL(lgetxattr, path, DEFAULT, buffer, sizeof buffer);
    CALL(llistxattr, path, buffer, sizeof buffer);
}

static void try_as_everyone(text path) {
    EACH(identity, who, OWNER, MEMBER, OTHER, {BOB, GUESTS}, {BOB, GUESTS, STAFF}, {BOB, BOB}) AS(*who) {
        EACH(int, mode, R_OK, W_OK, X_OK, R_OK | W_OK) CALL(access, path, *mode);
        try_open(path, O_RDONLY);
        try_open(path, O_RDWR);
    }
}

static void checks(void) {
    acl *lists[] = {
        EXTENDED,
        ACL(OWNER_MAY(0), USER_MAY(ALICE, 7), USER_MAY(CAROL, 7), OWNING_GROUP_MAY(7), MASK(4), OTHERS_MAY(2)),
        /* With an empty mask the list is not read, and CAROL is one of the others. */
        ACL(OWNER_MAY(6), USER_MAY(CAROL, 0), OWNING_GROUP_MAY(0), MASK(0), OTHERS_MAY(6)),
        ACL(OWNER_MAY(6), USER_MAY(CAROL, 0), OWNING_GROUP_MAY(0), MASK(1), OTHERS_MAY(6)),
        /* No one entry gives both bits to a member of both groups. */
        ACL(OWNER_MAY(6), OWNING_GROUP_MAY(4), GROUP_MAY(GUESTS, 2), MASK(6), OTHERS_MAY(7)),
        ACL(OWNER_MAY(6), OWNING_GROUP_MAY(0), GROUP_MAY(GUESTS, 7), MASK(5), OTHERS_MAY(0)),
    };
    file("file", 0);
    directory("dir", 0);
    for (size_t i = 0; i < COUNT(lists); i++) {
        MUST(set("file", ACCESS, lists[i]));
        MUST(set("dir", ACCESS, lists[i]));
        show("file");
        try_as_everyone("file");
        AS(OTHER) if (CALL(mkdir, "dir/new", 0777) == 0) CALL(rmdir, "dir/new");
    }
    MUST(chmod("file", 0620));
    show("file");
    try_as_everyone("file");
    CALL(removexattr, "file", ACCESS);
    CALL(removexattr, "file", ACCESS);
    show("file");
    try_as_everyone("file");
}

static void setting(void) {
    file("file", 0);
    directory("dir", 0);
    soft_link("link", "file");
    EACH(text, path, "file", "dir") EACH(text, name, ACCESS, DEFAULT)
        EACH(identity, who, OWNER, OUTSIDE_OWNER, OUTSIDE_OWNER_WITH(CAP(FSETID)), OTHER, OTHER_WITH(CAP(FOWNER))) {
            MUST(chmod(*path, 02777));
            AS(*who) {
                set(*path, *name, EXTENDED), show(*path);
                CALL(getxattr, *path, *name, (char[4]){0}, 4L);
                set(*path, *name, PLAIN), show(*path);
                CALL(removexattr, *path, *name), show(*path);
            }
        }
    set("link", ACCESS, EXTENDED), show("link");
    set("file", ACCESS, ACL(OWNER_MAY(7), USER_MAY(CAROL, 7), OWNING_GROUP_MAY(5), OTHERS_MAY(0)));
    set("file", ACCESS, ACL(OWNING_GROUP_MAY(5), OWNER_MAY(7), OTHERS_MAY(0)));
    set("file", ACCESS, ACL(OWNER_MAY(8), OWNING_GROUP_MAY(5), OTHERS_MAY(0)));
    set("file", ACCESS, &(acl){3, {OWNER_MAY(6), OWNING_GROUP_MAY(5), OTHERS_MAY(4)}});
    CALL(setxattr, "file", ACCESS, PLAIN, 7L, 0);
    MUST(set("file", ACCESS, EXTENDED));
    CALL(setxattr, "file", ACCESS, PLAIN, 4L, 0), show("file");

    /* The name under which xfs stores it. */
    MUST(set("file", ACCESS, EXTENDED));
    CALL(removexattr, "file", "trusted.SGI_ACL_FILE");
    AS(OTHER) try_open("file", O_RDONLY);
}

static void inheritance(void) {
    umask(0077);
    directory("dir", 02777);
    acl *lists[] = {PLAIN, EXTENDED};
    for (size_t i = 0; i < COUNT(lists); i++) EACH(mode_t, mode, 0777, 0640, 02750) {
        MUST(set("dir", DEFAULT, lists[i]));
        AS(OUTSIDE_OWNER) {
            MUST(chdir("dir"));
            look_and_close(CALL(open, "file", O_CREAT | O_WRONLY, *mode));
            look_and_close(CALL(open, ".", O_TMPFILE | O_WRONLY, *mode));
            CALL(mkdir, "sub", *mode);
            CALL(mknod, "fifo", S_IFIFO | *mode, 0);
            CALL(symlink, "file", "link");
            try_bind("socket");
        }
        CALL(mkdir, "dir/sub/deeper", 0777);
        try_as_everyone("dir/file");
        EACH(text, path, "dir/file", "dir/sub/deeper", "dir/sub", "dir/fifo", "dir/link", "dir/socket")
            show(*path), MUST(remove(*path));
    }
}

static void topics(void) {
    TOPIC(checks);
    TOPIC(setting);
    TOPIC(inheritance);
}
