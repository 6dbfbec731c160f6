/* Paths at the edges of length, content and memory. */
#include "monitor.h"

int main(void) {
    /* The page after these two is not mapped. */
    char *pages = (char *)MUST(mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char *end = pages + 2 * PAGE;
    MUST(munmap(end, PAGE));
    for (int length = 0; length <= 4100; length = length == 300 ? 4090 : length + 1) {
        char *path = end - length - 1;
        for (int i = 0; i < length; i++) path[i] = 1 + (length + i) % 255;
        CALL(access, path, F_OK);
        /* Again, with other bytes after the NUL. */
        memmove(pages, path, length + 1);
        pages[length + 1] = 'x';
        CALL(access, pages, F_OK);
        end[-1] = 0;
    }
    end[-1] = 'x';
    CALL(rmdir, end - 1);
    CALL(rmdir, NULL);
    CALL(rmdir, end);
    return 0;
}
