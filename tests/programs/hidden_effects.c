/* Legal calls with effects that no traced call shows. */
#include "rules.h"
#include <sys/fanotify.h>

/* Sends a descriptor through a socket, or receives one if it is -1. */
static int pass(int socket, int fd) {
    char byte = 0, control[CMSG_SPACE(sizeof fd)] = {0};
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    MUST(fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0));
    memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    return fd;
}

static void write_through_a_passed_descriptor(void) {
    int pair[2], fd = MUST(open("file", O_CREAT | O_WRONLY, 0777));
    struct stat status;
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    MUST(close(pass(pair[0], fd)));
    MUST(chmod("file", 04777));
    MUST(setuid(1000));
    MUST(write(pass(pair[1], -1), "x", 1));
    MUST(stat("file", &status));
    MUST(status.st_mode & S_ISUID ? -1 : 0);
}

static void descriptor_from_a_read(void) {
    struct fanotify_event_metadata event;
    int group = MUST(fanotify_init(FAN_CLASS_NOTIF, O_RDONLY));
    MUST(close(MUST(creat("file", 0644))));
    MUST(fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN, AT_FDCWD, "file"));
    MUST(close(MUST(open("file", O_RDONLY))));
    MUST(read(group, &event, sizeof event));
    MUST(open(".", O_RDONLY));
    MUST(close(event.fd));
}

static void name_made_through_proc(void) {
    char path[64];
    sprintf(path, "/proc/%d/cwd/made", getpid());
    MUST(mkdir(path, 0755));
    MUST(access("made", F_OK));
}

static void topics(void) {
    TOPIC(write_through_a_passed_descriptor);
    TOPIC(descriptor_from_a_read);
    TOPIC(name_made_through_proc);
}
