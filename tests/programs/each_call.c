/* usage: each_call CALL[:PATH]...
 *
 * Makes each call in its oldest form, which the C library does not use, so that a test can find it in a trace. */
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/quota.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void enter_landlock_domain(void) {
    unsigned long make_directory = 1 << 7;
    int ruleset = syscall(SYS_landlock_create_ruleset, &make_directory, sizeof make_directory, 0);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0) perror("landlock"), exit(1);
}

#define OPEN_TREE_ATTR 467
#define USER_QUOTAS_OFF QCMD((unsigned)Q_QUOTAOFF, USRQUOTA)

/* Makes a mount read-only, or with `flags` 1 (OPEN_TREE_CLONE) a copy of it. */
static void open_read_only_tree(const char *path, unsigned flags) {
    unsigned long long attributes[4] = {1};
    if (syscall(OPEN_TREE_ATTR, AT_FDCWD, path, flags, attributes, sizeof attributes) < 0) perror(path), exit(1);
}

int main(int argc, char **argv) {
    struct stat status;
    for (char **word = argv + 1; *word; word++) {
        char *path = *word, *call = strsep(&path, ":");
#define ON(name) if (strcmp(call, name) == 0)
        ON("landlock") enter_landlock_domain();
        ON("open") syscall(SYS_open, path, O_RDONLY);
        ON("name") syscall(SYS_open, path, O_PATH);
        ON("openat2") syscall(SYS_openat2, AT_FDCWD, path, (long long[3]){O_RDONLY}, 24L);
        ON("close") close(atoi(path));
        ON("close_range") syscall(SYS_close_range, atoi(path), atoi(path), 0);
        ON("creat") syscall(SYS_creat, path, 0644);
        ON("mkdir") syscall(SYS_mkdir, path, 0755);
        ON("chmod") syscall(SYS_chmod, path, 0700);
        ON("access") syscall(SYS_access, path, F_OK);
        ON("truncate") syscall(SYS_truncate, path, 0L);
        ON("unlinkat") syscall(SYS_unlinkat, AT_FDCWD, path, 0);
        ON("getxattr") syscall(SYS_getxattr, path, "security.capability", NULL, 0L);
        ON("fstat") syscall(SYS_fstat, atoi(path), &status);
        ON("fchdir") syscall(SYS_fchdir, atoi(path));
        ON("unshare") syscall(SYS_unshare, 0L);
        ON("dup3") syscall(SYS_dup3, 1, atoi(path), 0);
        ON("rename") syscall(SYS_rename, path, "renamed");
        ON("link") syscall(SYS_link, path, "linked");
        ON("mkdirat") syscall(SYS_mkdirat, atoi(path), "new", 0755);
        ON("getdents64") syscall(SYS_getdents64, atoi(path), (long[512]){0}, sizeof(long[512]));
        ON("pipe") syscall(SYS_pipe, (int[2]){0});
        ON("eventfd") syscall(SYS_eventfd, 0);
        ON("fold_case") syscall(SYS_ioctl, atoi(path), FS_IOC_SETFLAGS, &(long){FS_CASEFOLD_FL});
        ON("set_project") syscall(SYS_ioctl, atoi(path), FS_IOC_FSSETXATTR, &(struct fsxattr){0});
        ON("quotas_off") syscall(SYS_quotactl_fd, atoi(path), USER_QUOTAS_OFF, 0, NULL);
        ON("quotas_on") syscall(SYS_quotactl, QCMD((unsigned)Q_QUOTAON, USRQUOTA), path, QFMT_VFS_V1, "quotas");
        ON("freeze") open_read_only_tree(path, 0);
        ON("freeze_copy") open_read_only_tree(path, 1);
        ON("exec") syscall(SYS_execve, path, word, NULL);
    }
}
