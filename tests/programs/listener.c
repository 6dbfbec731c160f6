/* usage: listener MASK ERRNO MARKED COMMAND...
 *
 * Runs a command while it denies every permission event of MASK on the file MARKED. ERRNO is 0 for the plain
 * FAN_DENY. Events of a process named kverdict are allowed. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_kverdict(int pid) {
    char path[32], name[16] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    int fd = open(path, O_RDONLY);
    int found = read(fd, name, sizeof name - 1) > 0 && strcmp(name, "kverdict\n") == 0;
    close(fd);
    return found;
}

int main(int argc, char **argv) {
    unsigned mask = strtoul(argv[1], NULL, 0), error = atoi(argv[2]);
    int group = fanotify_init((error ? FAN_CLASS_PRE_CONTENT : FAN_CLASS_CONTENT) | FAN_CLOEXEC, O_RDONLY);
    if (fanotify_mark(group, FAN_MARK_ADD, mask, AT_FDCWD, argv[3]) < 0) return perror("fanotify"), 1;
    pid_t child = fork();
    if (child == 0) execvp(argv[4], argv + 4), _exit(127);

    struct pollfd waits[] = {{group, POLLIN}, {syscall(SYS_pidfd_open, child, 0), POLLIN}};
    while (poll(waits, 2, -1) > 0 && !waits[1].revents) {
        /* One event, with room for the range that FAN_PRE_ACCESS reports. */
        struct fanotify_event_metadata events[2];
        long size = read(group, events, sizeof events);
        for (struct fanotify_event_metadata *event = events; FAN_EVENT_OK(event, size); event = FAN_EVENT_NEXT(event, size)) {
            /* FAN_DENY_ERRNO puts the errno in the top byte. */
            struct fanotify_response response = {event->fd, is_kverdict(event->pid) ? FAN_ALLOW : FAN_DENY | error << 24};
            if (write(group, &response, sizeof response) < 0) return perror("respond"), 1;
            close(event->fd);
        }
    }
    int status;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}
