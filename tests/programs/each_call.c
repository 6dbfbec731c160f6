/* usage: each_call CALL[:PATH]...
 *
 * Makes each call in its oldest form, which the C library does not use, so that a test can find it in a trace. */
#include <fcntl.h>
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

int main(int argc, char **argv) {
    struct stat status;
    for (char **word = argv + 1; *word; word++) {
        char *path = *word, *call = strsep(&path, ":");
#define ON(name) if (strcmp(call, name) == 0)
        ON("landlock") enter_landlock_domain();
        ON("open") syscall(SYS_open, path, O_RDONLY);
        ON("name") syscall(SYS_open, path, O_PATH);
        ON("openat2") syscall(SYS_openat2, AT_FDCWD, path, (long long[3]){O_RDONLY}, 24L);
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
        ON("exec") syscall(SYS_execve, path, word, NULL);
    }
}
