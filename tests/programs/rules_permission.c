/* Mode bits and the capabilities that override them, as open, chdir and access see them. */
#include "rules.h"

static void try_all_kinds_of_access(void) {
    EACH(int, flags, O_RDONLY, O_WRONLY, O_RDWR, O_ACCMODE, O_RDONLY | O_TRUNC, O_PATH) try_open("file", *flags);
    try_open("dir", O_RDONLY);
    look("dir/.");
    if (CALL(mkdir, "dir/new", 0777) == 0) CALL(rmdir, "dir/new");
    CALL(truncate, "file", 0L);
    EACH(int, mode, R_OK, W_OK, X_OK, R_OK | W_OK | X_OK) {
        CALL(faccessat2, AT_FDCWD, "file", *mode, AT_EACCESS);
        CALL(faccessat2, AT_FDCWD, "dir", *mode, AT_EACCESS);
    }
    CALL(access, "file", R_OK);
    CALL(chdir, "dir");
}

static void classes_and_capabilities(void) {
    file("file", 0);
    directory("dir", 0);
    EACH(mode_t, mode, 0, 0077, 0707, 0770, 0421, 0214, 0142, 0356, 0635) {
        MUST(chmod("file", *mode));
        MUST(chmod("dir", *mode));
        EACH(identity, who, OWNER, MEMBER, {BOB, STAFF}, OTHER, POWERLESS_ROOT, ROOT,
             OTHER_WITH(CAP(DAC_READ_SEARCH)), OTHER_WITH(CAP(DAC_OVERRIDE)))
            AS(*who) try_all_kinds_of_access();
    }
}

static void ask_both_ways(void) {
    EACH(text, path, "private", "shut/file", "for_staff") {
        CALL(access, *path, R_OK);
        CALL(faccessat, AT_FDCWD, *path, W_OK);
        CALL(faccessat2, AT_FDCWD, *path, R_OK, AT_EACCESS);
        try_open(*path, O_RDONLY);
    }
}

static void real_and_effective_ids(void) {
    file("private", 0600);
    file("for_staff", 0060);
    directory("shut", 0700);
    file("shut/file", 0666);
    uid_t pairs[][2] = {{ALICE, CAROL}, {CAROL, ALICE}, {0, CAROL}, {CAROL, 0}};
    for (size_t i = 0; i < COUNT(pairs); i++) IN_CHILD {
        MUST(CALL(setresuid, pairs[i][0], pairs[i][1], pairs[i][1]));
        ask_both_ways();
    }
    EACH(gid_t, real, STAFF, GUESTS) IN_CHILD {
        MUST(CALL(setresgid, *real, STAFF + GUESTS - *real, -1));
        MUST(CALL(setuid, CAROL));
        ask_both_ways();
    }
    EACH(uid_t, fsuid, ALICE, CAROL) IN_CHILD {
        CALL(setfsuid, *fsuid);
        ask_both_ways();
    }
    AS(OTHER_WITH(CAP(DAC_OVERRIDE) | CAP(SETPCAP))) {
        ask_both_ways();
        MUST(prctl(PR_SET_SECUREBITS, 1 << 2 /* SECBIT_NO_SETUID_FIXUP */, 0, 0, 0));
        ask_both_ways();
    }
}

static void bad_arguments(void) {
    file("file", 0777);
    CALL(access, "file", 8);
    CALL(faccessat, AT_FDCWD, "file", 8);
    CALL(faccessat2, AT_FDCWD, "file", R_OK, AT_SYMLINK_FOLLOW);
}

static void topics(void) {
    TOPIC(classes_and_capabilities);
    TOPIC(real_and_effective_ids);
    TOPIC(bad_arguments);
}
