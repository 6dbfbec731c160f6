/* Threads that create, rename, chmod and unlink the same few names, as fast as they can.
 * Usage: race THREADS CALLS NAMES */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static long calls_each;
static unsigned names;

static void *race(void *argument) {
    unsigned seed = (unsigned long)argument;
    for (long calls = 0; calls < calls_each; calls++) {
        char one[16], other[16];
        struct stat status;
        sprintf(one, "name%u", rand_r(&seed) % names);
        sprintf(other, "name%u", rand_r(&seed) % names);
        switch (rand_r(&seed) % 6) {
        case 0:
        case 1: {
            int fd = open(one, O_CREAT | O_WRONLY | (rand_r(&seed) % 2 ? O_EXCL : 0), 0644);
            if (fd >= 0) {
                close(fd);
                calls++;
            }
            break;
        }
        case 2:
            rename(one, other);
            break;
        case 3:
            chmod(one, 0400 | (rand_r(&seed) & 0277));
            break;
        case 4:
            unlink(one);
            break;
        default:
            stat(one, &status);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int count = atoi(argv[1]);
    pthread_t threads[count];
    calls_each = atol(argv[2]) / count;
    names = atoi(argv[3]);
    for (long at = 0; at < count; at++)
        if (pthread_create(&threads[at], NULL, race, (void *)(at + 1)))
            return 1;
    for (int at = 0; at < count; at++)
        pthread_join(threads[at], NULL);
    return 0;
}
