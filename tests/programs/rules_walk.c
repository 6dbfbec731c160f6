/* The path walk: every call that takes a path, on every kind of path. */
#include "rules.h"
#include <limits.h>

static char buffer[PATH_MAX + 1];

/* The calls that need an existing file and leave it in place. */
static void use_at(int at, text path) {
    try_open_at(at, path, O_RDONLY);
    try_open_at(at, path, O_RDONLY | O_NOFOLLOW);
    try_open_at(at, path, O_PATH | O_NOFOLLOW);
    try_openat2(at, path, O_RDONLY, 0, 0);
    EACH(int, flags, 0, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH) {
        CALL(newfstatat, at, path, buffer, *flags);
        CALL(statx, at, path, *flags, STATX_BASIC_STATS, buffer);
        CALL(faccessat2, at, path, R_OK, *flags);
        CALL(fchownat, at, path, -1, -1, *flags);
        CALL(utimensat, at, path, NULL, *flags);
    }
    CALL(faccessat, at, path, F_OK);
    CALL(readlinkat, at, path, buffer, sizeof buffer);
    CALL(fchmodat, at, path, 0777);
    CALL(futimesat, at, path, NULL);
    if (CALL(linkat, at, path, AT_FDCWD, "linked", 0) == 0) MUST(unlink("linked"));
}

static void use(text path) {
    use_at(AT_FDCWD, path);
    CALL(stat, path, buffer);
    CALL(lstat, path, buffer);
    CALL(access, path, F_OK);
    CALL(readlink, path, buffer, sizeof buffer);
    CALL(truncate, path, 0L);
    CALL(chmod, path, 0777);
    CALL(chown, path, -1, -1);
    CALL(lchown, path, -1, -1);
    CALL(utime, path, NULL);
    CALL(utimes, path, NULL);
    CALL(listxattr, path, buffer, sizeof buffer);
    CALL(llistxattr, path, buffer, sizeof buffer);
    CALL(setxattr, path, "trusted.a", "v", 1L, 0);
    CALL(getxattr, path, "trusted.a", buffer, sizeof buffer);
    CALL(removexattr, path, "trusted.a");
    int here = opened(".", O_PATH);
    if (CALL(chdir, path) == 0) look("."), MUST(fchdir(here));
    close(here);
}

/* For paths whose walk fails before the last name. */
static void use_and_change(text path) {
    use(path);
    try_creations(path);
    try_exec(path);
    CALL(unlink, path);
    CALL(rmdir, path);
    CALL(rename, path, "renamed");
    CALL(rename, "source", path);
    IN_CHILD CALL(chroot, path);
}

static void stage(void) {
    file("source", 0777);
    file("file", 0777);
    directory("dir", 0777);
    directory("dir/sub", 0777);
    file("dir/file", 0777);
    soft_link("to_file", "file");
    soft_link("to_dir", "dir");
    soft_link("to_sub", "dir/sub");
    soft_link("dangling", "missing");
    soft_link("loop", "loop");
}

static void good_paths(void) {
    stage();
    soft_link("to_slash", "dir/");
    soft_link("dir/up", "../file");
    MUST(getcwd(buffer, 1000) ? 0 : -1);
    soft_link("absolute", strcat(buffer, "/dir"));
    EACH(text, path, "file", "dir", ".", "./file", "dir//file", "dir/./sub/../file", "to_file", "to_dir/file",
         "to_sub/../file", "to_slash", "to_slash/up", "absolute/file", "dangling", "loop", "missing")
        use(*path);
    EACH(text, path, "/", "/..", "/../.", "..") look(*path);
}

static void broken_paths(void) {
    stage();
    EACH(text, path, "", "missing/x", "missing/../file", "file/x", "file/..", "file/.", "to_file/x",
         "dangling/x", "loop/x")
        use_and_change(*path);
}

static void unreadable_paths(void) {
    stage();
    use_and_change(UNMAPPED);
    CALL(symlink, UNMAPPED, "new");
}

static void long_names(void) {
    static char path[PATH_MAX + 1];
    stage();
    memset(path, 'n', NAME_MAX);
    try_creations(path);
    path[NAME_MAX] = 'n';
    use_and_change(path);
    use_and_change(strcat(path, "/x"));

    memset(path, '/', PATH_MAX);
    path[0] = '.';
    strcpy(path + PATH_MAX - 5, "file");
    use(path);
    strcpy(path + PATH_MAX - 5, "/file");
    use_and_change(path);
    CALL(symlink, path, "too_long");
    CALL(symlink, "", "empty");
}

static void forty_links(void) {
    char name[16], target[16] = "dir";
    stage();
    for (int depth = 1; depth <= 41; depth++) {
        sprintf(name, "chain%d", depth);
        soft_link(name, target);
        strcpy(target, name);
    }
    /* A walk that a mount elsewhere makes start again counts its links twice, so 21 to 40 may fail. */
    EACH(text, path, "chain20", "chain41", "chain20/file", "chain41/file", "chain20/../chain21")
        use(*path);
}

static void trailing_slashes(void) {
    stage();
    soft_link("to_file_slash", "file/");
    use("to_file_slash");
    try_open("to_file_slash", O_CREAT);
    EACH(text, path, "dir/", "file/", "to_dir/", "to_file/", "dangling/", "loop/", "missing/", "missing//") {
        use(*path);
        try_creations(*path);
        try_open(*path, O_CREAT);
        CALL(unlink, *path);
        CALL(rmdir, *path);
        CALL(rename, "source", *path);
        if (CALL(rename, *path, "renamed") == 0) MUST(rename("renamed", *path));
    }
    MUST(rename("dir/sub", "moved/"));
    MUST(rmdir("moved//"));
}

static void dots_as_the_last_name(void) {
    stage();
    directory("empty", 0777);
    EACH(text, path, "dir/sub/.", "dir/sub/..", "dir/sub/./", ".") {
        try_creations(*path);
        try_open(*path, O_CREAT);
        CALL(unlink, *path);
        CALL(rmdir, *path);
        CALL(rename, *path, "renamed");
        CALL(rename, "empty", *path);
        CALL(renameat2, AT_FDCWD, "empty", AT_FDCWD, *path, RENAME_NOREPLACE);
    }
}

static void search_permission(void) {
    stage();
    directory("shut", 0776);
    directory("shut/open", 0777);
    file("shut/open/file", 0777);
    soft_link("through", "shut/open/file");
    int below = opened("shut/open", O_PATH), shut = opened("shut", O_PATH);
    AS(OTHER) {
        EACH(text, path, "shut/open/file", "shut/missing", "shut/.", "shut/..") use_and_change(*path);
        use("through");
        use("shut/");
        use_at(below, "file");
        use_at(below, "../open");
        use_at(shut, "open");
        CALL(fchdir, shut);
    }
    EACH(identity, who, MEMBER, OTHER_WITH(CAP(DAC_READ_SEARCH)), OTHER_WITH(CAP(DAC_OVERRIDE)), POWERLESS_ROOT)
        AS(*who) use("shut/open/file");
}

static void directory_descriptors(void) {
    stage();
    int dir = opened("dir", O_RDONLY), plain = opened("file", O_RDONLY);
    int link = opened("to_dir", O_PATH | O_NOFOLLOW), ends[2];
    char *absolute = realpath("file", NULL);
    MUST(pipe(ends));
    EACH(int, at, dir, plain, link, CLOSED, -1) {
        EACH(text, path, "file", "", absolute) use_at(*at, *path);
        CALL(mkdirat, *at, "new", 0777);
        CALL(unlinkat, *at, "new", AT_REMOVEDIR);
        CALL(mknodat, *at, "new", S_IFIFO, 0);
        CALL(renameat, *at, "new", *at, "newer");
        CALL(symlinkat, "target", *at, "new");
        CALL(linkat, AT_FDCWD, "file", *at, "hard", 0);
        CALL(unlinkat, *at, "new", 0);
        IN_CHILD CALL(fchdir, *at);
    }
    try_open_at(ends[0], "file", O_RDONLY);
    MUST(rename("dir", "moved"));
    use_at(dir, "../moved/file");
}

static void removed_directory(void) {
    stage();
    int above = opened(".", O_PATH), gone = opened("dir/sub", O_RDONLY);
    MUST(rmdir("dir/sub"));
    EACH(text, path, ".", "..", "../file", "name") use_at(gone, *path);
    try_open_at(gone, "name", O_CREAT);
    CALL(mkdirat, gone, "name", 0777);
    CALL(mknodat, gone, "name", S_IFIFO, 0);
    CALL(symlinkat, "target", gone, "name");
    CALL(linkat, above, "file", gone, "name", 0);
    CALL(renameat, above, "file", gone, "name");
    CALL(getdents64, gone, buffer, sizeof buffer);
    MUST(fchdir(gone));
    try_bind("name");
}

static void topics(void) {
    TOPIC(good_paths);
    TOPIC(broken_paths);
    TOPIC(unreadable_paths);
    TOPIC(long_names);
    TOPIC(forty_links);
    TOPIC(trailing_slashes);
    TOPIC(dots_as_the_last_name);
    TOPIC(search_permission);
    TOPIC(directory_descriptors);
    TOPIC(removed_directory);
}
