/* Races to create, rename, chmod and unlink files in one directory. */
#include "race.h"

static int step(void) {
    char one[16], other[16];
    struct stat status;
    int fd = -1;
    sprintf(one, "name%u", below(names));
    sprintf(other, "name%u", below(names));
    switch (below(6)) {
    case 0: fd = open(one, O_CREAT | O_WRONLY, 0644); break;
    case 1: fd = open(one, O_CREAT | O_WRONLY | O_EXCL, 0644); break;
    case 2: rename(one, other); break;
    case 3: chmod(one, 0400 | (below(0400) & 0277)); break;
    case 4: unlink(one); break;
    default: stat(one, &status);
    }
    return fd < 0 ? 1 : 2 + close(fd);
}
