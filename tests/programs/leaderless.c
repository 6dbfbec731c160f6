/* Two threads that take turns to hold a descriptor, after the first thread has ended. It runs until killed. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static void *hold_descriptors(void *unused) {
    for (;;) {
        int fd = open("/", O_RDONLY);
        usleep(20000);
        close(fd);
        usleep(7000);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int count = 0; count < 2; count++)
        pthread_create(&thread, NULL, hold_descriptors, NULL);
    pthread_exit(NULL);
}
