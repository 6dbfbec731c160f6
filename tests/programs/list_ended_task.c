/* usage: list_ended_task NAME
 *
 * Opens /proc/PID/NAME of a child, and lists it once that child has ended and been waited for. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    long entries[512];
    char *path;
    pid_t child = fork();
    if (child == 0)
        pause();
    int directory = argc == 2 && asprintf(&path, "/proc/%d/%s", child, argv[1]) > 0 ? open(path, O_DIRECTORY) : -1;
    kill(child, SIGKILL);
    wait(NULL);
    if (directory < 0)
        errx(1, "cannot open the directory");
    syscall(SYS_getdents64, directory, entries, sizeof entries);
}
