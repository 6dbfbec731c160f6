/* Races on a whole tree: directories and links change under the walks of other threads, which also
 * share a umask and descriptors. */
#include "race.h"
#include <sys/syscall.h>
#include <sys/wait.h>

static char *any_path(char *path) {
    int length = sprintf(path, "n%u", below(names));
    for (int depth = 0; depth < 2 && below(3) == 0; depth++)
        length += sprintf(path + length, "/n%u", below(names));
    return path;
}

static int use(int fd) {
    char buffer[1024];
    struct stat status;
    if (fd < 0)
        return 1;
    switch (below(6)) {
    case 0: fstat(fd, &status); break;
    case 1: fchmod(fd, 0700 | below(0100)); break;
    case 2: unlinkat(fd, any_path(buffer), 0); break;
    case 3: close(dup(fd)); break;
    case 4: mkdirat(fd, any_path(buffer), 0777); break;
    default:
        while (syscall(SYS_getdents64, fd, buffer, sizeof buffer) > 0)
            continue;
    }
    close(fd);
    return 3;
}

static int step(void) {
    char one[32], other[32];
    struct stat status;
    any_path(one);
    any_path(other);
    switch (below(20)) {
    case 0: return use(open(one, O_CREAT | O_RDWR, 0666));
    case 1: case 2: return use(open(one, O_RDONLY));
    case 3: mkdir(one, 0777); break;
    case 4: case 5: rmdir(one); break;
    case 6: case 7: case 8: unlink(one); break;
    case 9: rename(one, other); break;
    case 10: renameat2(AT_FDCWD, one, AT_FDCWD, other, below(2) ? RENAME_EXCHANGE : RENAME_NOREPLACE); break;
    case 11: link(one, other); break;
    case 12: symlink(other, one); break;
    case 13: chmod(one, below(4) ? 0755 : 0500); break;
    case 14: stat(one, &status); break;
    case 15: lstat(one, &status); break;
    case 16: access(one, W_OK); break;
    case 17: syscall(SYS_readlink, one, other, sizeof other); break;
    case 18: umask(below(2) ? 022 : 077); break;
    default:
        if (below(50) == 0) {
            pid_t child = fork();
            if (child == 0)
                _exit(use(open(one, O_CREAT | O_RDONLY, 0666)));
            waitpid(child, NULL, 0);
        }
    }
    return 1;
}
