/* execve: what may run, and the credentials that it runs with. */
#include "rules.h"
#include <linux/securebits.h>
#include <sys/xattr.h>

static void try_exec_at(int at, text path, int flags) {
    IN_CHILD CALL(execveat, at, path, (text[]){"copy", "--exit", NULL}, NULL, flags);
}

static void permission(void) {
    program("copy", 0755);
    program("plain", 0666);
    program("for_owner", 0100);
    program("for_others", 0011);
    directory("dir", 0777);
    node("fifo", S_IFIFO, 0777);
    soft_link("link", "copy");
    let_programs_settle();
    EACH(text, path, "plain", "for_owner", "for_others")
        EACH(identity, who, OWNER, OTHER, ROOT, OTHER_WITH(CAP(DAC_READ_SEARCH))) AS(*who) try_exec(*path);
    EACH(text, path, "dir", "fifo", "link", "missing") try_exec(*path);
    try_exec_at(opened(".", O_PATH), "copy", 0);
    try_exec_at(opened("copy", O_PATH), "", AT_EMPTY_PATH);
    try_exec_at(CLOSED, "", AT_EMPTY_PATH);
    try_exec_at(AT_FDCWD, "link", AT_SYMLINK_NOFOLLOW);
    try_exec_at(AT_FDCWD, "copy", AT_REMOVEDIR);
}

static void scripts(void) {
    program("copy", 0755);
    program("forbidden", 0644);
    program("set_id", 06755);
    file_holding("good", 0755, "#!copy\n");
    file_holding("set_id_script", 06755, "#!copy\n");
    file_holding("set_id_interpreter", 0755, "#! set_id argument\n");
    file_holding("nested", 0755, "#!good\n");
    file_holding("unrunnable", 0644, "#!copy\n");
    file_holding("bad_interpreter", 0755, "#!forbidden\n");
    file_holding("no_interpreter", 0755, "#!missing\n");
    file_holding("endless", 0755, "#!endless\n");
    file_holding("no_format", 0755, "text\n");
    let_programs_settle();
    EACH(int, closing, 0, O_CLOEXEC) try_exec_at(opened(".", O_PATH | *closing), "good", 0);
    AS(OTHER) EACH(text, path, "good", "set_id_script", "set_id_interpreter", "nested", "unrunnable",
                   "bad_interpreter", "no_interpreter", "endless", "no_format")
        try_exec(*path);
}

static void set_id(void) {
    program("copy", 0755);
    program("set_user", 04755);
    program("set_group", 02755);
    program("inert_set_group", 02745);
    program("set_root", 0), own("set_root", 0, 0, 06755);
    let_programs_settle();
    EACH(text, path, "copy", "set_user", "set_group", "inert_set_group", "set_root")
        EACH(identity, who, OTHER, ROOT) EACH(int, no_new_privileges, 0, 1) AS(*who) {
            MUST(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0));
            if (*no_new_privileges) MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
            try_exec(*path);
        }
    MUST(CALL(setresuid, BOB, CAROL, ALICE));
    CALL(setfsuid, ALICE);
    try_exec("copy");
}

static void capabilities(void) {
    program("plain", 0755);
    program("set_id", 04755);
    EACH(uint32_t, effective, 0, VFS_CAP_FLAGS_EFFECTIVE) {
        struct vfs_cap_data raw = {VFS_CAP_REVISION_2 | *effective, {{CAP(DAC_OVERRIDE), CAP(CHOWN)}}};
        text capable = *effective ? "effective" : "permitted";
        program(capable, 0755);
        MUST(setxattr(capable, "security.capability", &raw, sizeof raw, 0));
        let_programs_settle();
        EACH(text, path, "plain", "set_id", capable) {
            AS(OTHER_WITH(CAP(CHOWN))) {
                try_exec(*path);
                MUST(set_capabilities(CAP(CHOWN), CAP(CHOWN), CAP(CHOWN)));
                MUST(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_CHOWN, 0, 0));
                try_exec(*path);
            }
            AS(POWERLESS_ROOT) try_exec(*path);
            IN_CHILD {
                MUST(prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0));
                try_exec(*path);
                MUST(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT, 0, 0, 0));
                try_exec(*path);
            }
        }
    }
}

/* The ids follow the same rule whatever the file's capabilities are. */
static void capabilities_and_ids(void) {
    struct vfs_ns_cap_data native = {VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE, {{CAP(NET_RAW)}}};
    struct vfs_ns_cap_data foreign = {VFS_CAP_REVISION_3 | VFS_CAP_FLAGS_EFFECTIVE, {{CAP(NET_RAW)}}, 100000};
    program("capable", 0755);
    program("foreign", 0755);
    program("set_id", 06755);
    program("set_root", 0), own("set_root", 0, 0, 04755);
    EACH(text, path, "capable", "set_id", "set_root")
        MUST(setxattr(*path, "security.capability", &native, XATTR_CAPS_SZ_2, 0));
    MUST(setxattr("foreign", "security.capability", &foreign, XATTR_CAPS_SZ_3, 0));
    let_programs_settle();
    EACH(text, path, "capable", "foreign", "set_id", "set_root") EACH(int, no_new_privileges, 0, 1) {
        EACH(identity, who, OTHER, ROOT) AS(*who) {
            if (*no_new_privileges) MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
            try_exec(*path);
        }
        IN_CHILD {
            MUST(CALL(setresuid, BOB, CAROL, CAROL));
            if (*no_new_privileges) MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
            try_exec(*path);
        }
    }
}

static void busy_text(void) {
    program("copy", 0755);
    let_programs_settle();
    int writer = opened("copy", O_WRONLY), second = MUST(dup(writer));
    try_exec("copy");
    close(writer);
    try_exec("copy");
    close(second);
    try_exec("copy");

    /* The pipe closes when the child's exec is done, and the child then waits to be killed. */
    int ends[2];
    MUST(pipe2(ends, O_CLOEXEC));
    pid_t child = MUST(fork());
    if (child == 0) MUST(execl("copy", "copy", "--wait", NULL));
    close(ends[1]);
    MUST(read(ends[0], (char[1]){0}, 1));
    usleep(100000);
    EACH(int, flags, O_RDONLY, O_WRONLY, O_RDWR, O_RDONLY | O_TRUNC) try_open("copy", *flags);
    CALL(truncate, "copy", 1L << 22);
    CALL(access, "copy", W_OK);
    MUST(kill(child, SIGKILL));
    MUST(waitpid(child, NULL, 0));
    try_open("copy", O_WRONLY);
}

static void topics(void) {
    TOPIC(permission);
    TOPIC(scripts);
    TOPIC(set_id);
    TOPIC(capabilities);
    TOPIC(capabilities_and_ids);
    TOPIC(busy_text);
}
