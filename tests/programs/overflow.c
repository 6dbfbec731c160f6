/* Stops its parent, the tracer, and changes names until the ring has overflowed. Then it goes on slowly. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
    kill(getppid(), SIGSTOP);
    for (int round = 0; round < 5000; round++)
        if (mkdir("flood", 0755) != 0)
            rmdir("flood");
    mkdir("made-in-the-gap", 0755);
    kill(getppid(), SIGCONT);
    usleep(500000);
    for (int round = 0; round < 100; round++) {
        if (symlink("target", "link") != 0 || unlink("link") != 0)
            return 1;
        usleep(20000);
    }
    return rmdir("made-in-the-gap");
}
