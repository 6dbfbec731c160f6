/* Opens and changes files, and has fstat say what each witness should hold. */
#include "monitor.h"

static int shown(int fd) {
    struct stat status;
    MUST(CALL(fstat, MUST(fd), &status));
    return fd;
}

int main(void) {
    /* Descriptor 0, then low ones, high ones, and ones in a table that has grown. */
    close(0);
    for (int round = 0; round < 70; round++) {
        shown(open("new", O_CREAT | O_RDWR, 0640));
        if (round % 2) MUST(unlink("new"));
    }
    int fd = shown(open("old", O_RDWR));
    MUST(fchmod(fd, 04711));
    shown(fd);
    MUST(fchown(fd, 11, 12));
    shown(fd);
    MUST(ftruncate(fd, 3));
    shown(fd);
    shown(open("linked", O_RDONLY));
    shown(open("linked", O_WRONLY));
    shown(open("link", O_PATH | O_NOFOLLOW));
    shown(open("directory", O_RDONLY));
    return 0;
}
