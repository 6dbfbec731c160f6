/* chmod, chown, truncate and the times, and the set-id bits that they and write clear. */
#include "rules.h"
#include <sys/time.h>

static void modes(void) {
    file("file", 0);
    directory("dir", 0);
    soft_link("link", "file");
    int fd = opened("file", O_RDONLY);
    EACH(identity, who, OWNER, OUTSIDE_OWNER, OUTSIDE_OWNER_WITH(CAP(FSETID)), MEMBER, POWERLESS_ROOT,
         OTHER_WITH(CAP(FOWNER)), OTHER_WITH(CAP(DAC_OVERRIDE))) AS(*who) {
        CALL(chmod, "file", 07777), look("file");
        CALL(chmod, "dir", 07777), look("dir");
        CALL(fchmod, fd, 02640), look("file");
        CALL(fchmodat, AT_FDCWD, "link", S_IFDIR | 0600), look("file");
        CALL(fchmodat2, AT_FDCWD, "file", 0604, AT_SYMLINK_NOFOLLOW), look("file");
    }
    CALL(fchmodat2, AT_FDCWD, "link", 0600, AT_SYMLINK_NOFOLLOW);
    CALL(fchmodat2, AT_FDCWD, "file", 0600, AT_REMOVEDIR);
    CALL(fchmod, CLOSED, 0600);
}

static void owners(void) {
    int changes[][2] = {{-1, -1}, {ALICE, -1}, {BOB, -1}, {-1, STAFF}, {-1, ALICE}, {-1, GUESTS}, {BOB, BOB}};
    file("file", 0);
    soft_link("link", "file");
    int fd = opened("file", O_RDONLY);
    EACH(identity, who, OUTSIDE_OWNER, {ALICE, ALICE, GUESTS}, MEMBER, OTHER_WITH(CAP(CHOWN)),
         OTHER_WITH(CAP(FOWNER)))
        for (size_t i = 0; i < COUNT(changes); i++) {
            own("file", ALICE, STAFF, 0644);
            MUST(lchown("link", ALICE, STAFF));
            AS(*who) {
                CALL(lchown, "link", changes[i][0], changes[i][1]), look("link");
                CALL(fchown, fd, changes[i][0], changes[i][1]), look("file");
            }
        }
    CALL(fchownat, AT_FDCWD, "file", -1, -1, AT_REMOVEDIR);
    CALL(fchown, CLOSED, -1, -1);
}

static void chown_clears_set_id(void) {
    file("file", 0);
    directory("dir", 0);
    EACH(text, path, "file", "dir") EACH(mode_t, mode, 04666, 02666, 02676, 06777)
        EACH(identity, who, ROOT, OWNER, OUTSIDE_OWNER, MEMBER, OTHER, OTHER_WITH(CAP(CHOWN)),
             OTHER_WITH(CAP(CHOWN) | CAP(FOWNER)))
            EACH(gid_t, group, -1, who->gid) {
                own(*path, ALICE, STAFF, *mode);
                AS(*who) CALL(chown, *path, -1, *group), look(*path);
            }
}

static void writing_clears_set_id(void) {
    file("file", 0);
    EACH(mode_t, mode, 04666, 02666, 02676) EACH(identity, who, MEMBER, OTHER, OTHER_WITH(CAP(FSETID)))
        for (int way = 0; way < 5; way++) {
            MUST(chmod("file", *mode));
            AS(*who) {
                int fd = opened("file", O_WRONLY);
                if (way == 0) CALL(truncate, "file", 1L);
                if (way == 1) CALL(ftruncate, fd, 2L);
                if (way == 2) try_open("file", O_WRONLY | O_TRUNC);
                if (way == 3) CALL(write, fd, "x", 1L);
                if (way == 4) CALL(fallocate, fd, 0, 0L, 4096L);
                look("file");
            }
        }
}

static void lengths(void) {
    file("file", 0664);
    directory("dir", 0777);
    node("fifo", S_IFIFO, 0666);
    EACH(text, path, "file", "dir", "fifo") CALL(truncate, *path, 10L);
    CALL(truncate, "file", -1L);
    int writer = opened("file", O_WRONLY);
    CALL(ftruncate, writer, -1L);
    AS(OTHER) {
        CALL(truncate, "file", 0L);
        EACH(int, fd, writer, opened("file", O_RDONLY), opened("dir", O_RDONLY), opened("fifo", O_RDWR), CLOSED)
            CALL(ftruncate, *fd, 5L);
    }
    look("file");
}

static void times(void) {
    struct timespec now = {0, UTIME_NOW}, omit = {0, UTIME_OMIT}, then = {1000, 0}, bad = {0, 1000000000};
    struct timespec pairs[][2] = {{now, now}, {now, omit}, {omit, omit}, {then, then}, {then, bad}};
    file("file", 0464);
    int fd = opened("file", O_RDONLY);
    EACH(identity, who, OWNER, MEMBER, OTHER, OTHER_WITH(CAP(FOWNER)), OTHER_WITH(CAP(DAC_OVERRIDE))) AS(*who) {
        for (size_t i = 0; i < COUNT(pairs); i++) CALL(utimensat, AT_FDCWD, "file", pairs[i], 0);
        CALL(utimensat, fd, NULL, NULL, 0);
        CALL(utimensat, fd, NULL, pairs[3], 0);
        CALL(futimesat, fd, NULL, NULL);
        CALL(utime, "file", (long[]){1, 2});
        CALL(utimes, "file", (struct timeval[]){{1, 0}, {2, 0}});
    }
    CALL(utimensat, AT_FDCWD, "missing", pairs[2], 0);
    CALL(utimensat, AT_FDCWD, "file", NULL, AT_REMOVEDIR);
    CALL(utimensat, AT_FDCWD, "file", UNMAPPED, 0);
    CALL(utimensat, AT_FDCWD, NULL, NULL, 0);
    CALL(utimensat, fd, NULL, NULL, AT_SYMLINK_NOFOLLOW);
    CALL(utimensat, CLOSED, NULL, NULL, 0);
    CALL(utimes, "file", (struct timeval[]){{1, 1000000}, {2, 0}});
}

static void topics(void) {
    TOPIC(modes);
    TOPIC(owners);
    TOPIC(chown_clears_set_id);
    TOPIC(writing_clears_set_id);
    TOPIC(lengths);
    TOPIC(times);
}
