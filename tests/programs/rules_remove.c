/* unlink, rmdir and link. */
#include "rules.h"

static void types(void) {
    file("file", 0);
    directory("empty", 0);
    directory("full", 0777);
    file("full/file", 0666);
    soft_link("link", "empty");
    CALL(unlinkat, AT_FDCWD, "file", AT_SYMLINK_NOFOLLOW);
    CALL(unlinkat, AT_FDCWD, "empty", AT_REMOVEDIR | AT_SYMLINK_NOFOLLOW);
    CALL(unlink, "empty");
    EACH(text, path, "link", "file", "full", "missing", "empty") CALL(rmdir, *path);
    EACH(text, path, "link", "file", "full", "missing") CALL(unlinkat, AT_FDCWD, *path, 0);
    look(".");
}

static void parents(void) {
    directory("parent", 0);
    EACH(mode_t, mode, 0777, 0775, 0776, 0773, 01777)
        EACH(identity, who, OWNER, MEMBER, OTHER, OTHER_WITH(CAP(FOWNER)), OTHER_WITH(CAP(DAC_OVERRIDE))) {
            MUST(chmod("parent", *mode));
            file("parent/file", 0666);
            directory("parent/dir", 0777);
            MUST(chown("parent/file", BOB, -1));
            MUST(chown("parent/dir", BOB, -1));
            AS(*who) CALL(unlink, "parent/file"), CALL(rmdir, "parent/dir");
            CALL(unlink, "parent/file");
            CALL(unlinkat, AT_FDCWD, "parent/dir", AT_REMOVEDIR);
        }
}

static void links(void) {
    file("file", 0666);
    directory("dir", 0777);
    soft_link("soft", "file");
    soft_link("dangling", "missing");
    EACH(text, path, "file", "dir", "soft", "dangling", "missing")
        EACH(int, flags, 0, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW)
            if (CALL(linkat, AT_FDCWD, *path, AT_FDCWD, "new", *flags) == 0) look("new"), CALL(unlink, "new");
    CALL(link, "file", "file");

    int fd = opened("file", O_RDONLY);
    EACH(identity, who, OWNER, OTHER_WITH(CAP(DAC_READ_SEARCH))) AS(*who) {
        if (CALL(linkat, fd, "", AT_FDCWD, "new", AT_EMPTY_PATH) == 0) CALL(unlink, "new");
        if (CALL(linkat, opened("file", O_RDONLY), "", AT_FDCWD, "new", AT_EMPTY_PATH) == 0) CALL(unlink, "new");
    }
    MUST(link("file", "second"));
    MUST(unlink("file"));
    look("second");
    MUST(unlink("second"));
    CALL(linkat, fd, "", AT_FDCWD, "new", AT_EMPTY_PATH);
    CALL(fchmod, fd, 0600);
    look_and_close(fd);
}

static void topics(void) {
    TOPIC(types);
    TOPIC(parents);
    TOPIC(links);
}
