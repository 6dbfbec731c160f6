/* Calls whose input or output is more than a path. */
#include "monitor.h"
#include <linux/capability.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/xattr.h>

/* The owner may do all, user 7 may read, and so may the mask. */
static const uint32_t acl[] = {2, 0x70001, -1, 0x40002, 7, 0x4, -1, 0x40010, -1, 0x20, -1};
static char buffer[1 << 17];

static void pass_descriptor(void) {
    int pair[2];
    MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
    struct { struct cmsghdr header; int fd; } rights = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, 0};
    struct msghdr message = {.msg_control = &rights, .msg_controllen = sizeof rights};
    MUST(sendmsg(pair[0], &message, 0));
    MUST(recvmsg(pair[1], &message, 0));
    MUST(send(pair[0], "", 0, 0));
    MUST(recvmsg(pair[1], &message, 0));
}

int main(void) {
    int fd = MUST(CALL(openat2, AT_FDCWD, "f", &(struct open_how){O_CREAT | O_RDWR, 0600, RESOLVE_BENEATH}, 24));
    MUST(write(fd, "secret content", 14));
    MUST(CALL(statx, AT_FDCWD, "f", 0, STATX_BASIC_STATS, buffer));
    MUST(CALL(newfstatat, fd, "", buffer, AT_EMPTY_PATH));
    MUST(fsetxattr(fd, "system.posix_acl_access", acl, sizeof acl, 0));
    MUST(fgetxattr(fd, "system.posix_acl_access", buffer, 512));
    MUST(setxattr("f", "user.note", "secret value", 12, 0));
    MUST(getxattr("f", "user.note", buffer, 512));
    MUST(listxattr("f", buffer, 512));
    MUST(CALL(utimensat, fd, NULL, (struct timespec[]){{1, 2}, {3, 4}}, 0));
    MUST(symlink("\xff target", "link"));
    MUST(CALL(readlinkat, AT_FDCWD, "link", buffer, 4));
    MUST(pipe2((int[2]){}, O_CLOEXEC));
    pass_descriptor();
    CALL(mount_setattr, AT_FDCWD, "missing", 0, (uint64_t[]){1, 2, 1 << 18, 0}, 32);
    MUST(CALL(setrlimit, RLIMIT_NOFILE, &(struct rlimit){100, 200}));
    MUST(CALL(setrlimit, RLIMIT_CORE, &(struct rlimit){0, 0}));
    MUST(ioctl(fd, FIOCLEX));
    MUST(ioctl(fd, FIONREAD, buffer));
    MUST(fcntl(fd, F_DUPFD, 50));
    MUST(fcntl(fd, F_GETOWN));

    int directory = MUST(open("many", O_RDONLY));
    while (MUST(CALL(getdents64, directory, buffer, 32768))) {}
    MUST(lseek(directory, 0, SEEK_SET));
    MUST(CALL(getdents, directory, buffer, sizeof buffer));

    MUST(CALL(setgroups, 3, (gid_t[]){30, 10, 20}));
    MUST(CALL(setresgid, 4, 5, 6));
    struct __user_cap_data_struct sets[2] = {{1 << CAP_SETUID, 1 << CAP_SETUID | 1, 1}, {0, 2, 0}};
    MUST(CALL(capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets));
    CALL(setfsuid, 9);
    return 0;
}
