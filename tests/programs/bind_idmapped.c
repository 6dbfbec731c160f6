// Binds its first argument at its second, through a mount that shows the stored ids from 5000 as those from 0.
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

static int open_in_proc(pid_t pid, const char *name, int flags) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, flags);
    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

// A user namespace with that map. A stopped child keeps it alive until it is open.
static int mapping_namespace(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER) || raise(SIGSTOP));
    waitpid(child, NULL, WUNTRACED);
    dprintf(open_in_proc(child, "uid_map", O_WRONLY), "5000 0 1000");
    dprintf(open_in_proc(child, "gid_map", O_WRONLY), "5000 0 1000");
    int namespace = open_in_proc(child, "ns/user", O_RDONLY);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return namespace;
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: bind_idmapped SOURCE TARGET");
    struct mount_attr mapped = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = mapping_namespace()};
    int copy = open_tree(AT_FDCWD, argv[1], OPEN_TREE_CLONE);
    if (mount_setattr(copy, "", AT_EMPTY_PATH, &mapped, sizeof mapped) != 0)
        err(1, "cannot map the ids");
    if (move_mount(copy, "", AT_FDCWD, argv[2], MOVE_MOUNT_F_EMPTY_PATH) != 0)
        err(1, "cannot attach the mount");
    return 0;
}
