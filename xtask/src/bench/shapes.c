/* Work in the working directory whose checking should cost in proportion to its calls, whatever its size. Each function
 * leaves the directory as it was, unless it says otherwise. workload.c includes this file. */
#include <pthread.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* Calls that do not depend on the size. */
enum { STEADY_CALLS = 400000 };

static void must(int result, const char *what) {
    if (result < 0) err(2, "%s", what);
}

static void make_file(const char *path) {
    must(close(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644)), path);
}

static void descend(long depth) {
    for (long level = 0; level < depth; level++) {
        make_file("leaf");
        must(mkdir("below", 0755), "mkdir");
        must(chdir("below"), "chdir");
    }
    while (depth-- > 0) {
        must(chdir(".."), "chdir");
        must(rmdir("below"), "rmdir");
        must(unlink("leaf"), "unlink");
    }
}

static void mount_side_by_side(long count) {
    char point[32], file[48];
    for (long turn = 0; turn < 2 * count; turn++) {
        snprintf(point, sizeof point, "point%ld", turn % count);
        snprintf(file, sizeof file, "%s/leaf", point);
        if (turn < count) {
            must(mkdir(point, 0755), point);
            must(mount("tmpfs", point, "tmpfs", 0, NULL), point);
            make_file(file);
        } else {
            must(umount(point), point);
            must(rmdir(point), point);
        }
    }
}

static void hold_descriptors(long count) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    must(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
    while (count-- > 0) must(open("file", O_RDONLY), "file");
    open_and_close(STEADY_CALLS);
}

static void *open_fifo(void *unused) {
    errx(2, "the open of the FIFO gave %d", open("fifo", O_RDONLY));
    return unused;
}

static void *accept_client(void *listener) {
    errx(2, "accept gave %d", accept(*(int *)listener, NULL, NULL));
    return NULL;
}

/* The threads wait in calls that are traced, until the process ends. It leaves `fifo`. */
static void block_threads(long count) {
    static int listener;
    const struct sockaddr any_name = {.sa_family = AF_UNIX};
    must(mkfifo("fifo", 0644), "mkfifo");
    must(listener = socket(AF_UNIX, SOCK_STREAM, 0), "socket");
    must(bind(listener, &any_name, sizeof any_name.sa_family), "bind");
    must(listen(listener, 1), "listen");
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, NULL, count % 2 ? open_fifo : accept_client, &listener) != 0) errx(2, "no thread");
    open_and_close(STEADY_CALLS);
}

/* Four calls for each file. */
static void churn(long files) {
    char name[32];
    struct stat status;
    for (long index = 0; index < files; index++) {
        snprintf(name, sizeof name, "brief%ld", index);
        make_file(name);
        must(stat(name, &status), name);
        must(unlink(name), name);
    }
}

/* Leaves `tree`, with a thousand files in each of its directories. */
static void plant(long files) {
    char path[64];
    must(mkdir("tree", 0755), "tree");
    for (long index = 0; index < files; index++) {
        int length = snprintf(path, sizeof path, "tree/branch%ld", index / 1000);
        if (index % 1000 == 0) must(mkdir(path, 0755), path);
        snprintf(path + length, sizeof path - length, "/leaf%ld", index);
        make_file(path);
    }
}

/* Opens, changes, links and copies files all over the tree that `plant` has left. */
static void roam(long files) {
    char path[64], other[80];
    for (long calls = 0; calls < STEADY_CALLS; calls += 10) {
        long index = random() % files;
        snprintf(path, sizeof path, "tree/branch%ld/leaf%ld", index / 1000, index);
        snprintf(other, sizeof other, "%s.new", path);
        must(close(open(path, O_RDONLY)), path);
        must(chmod(path, 0600 | (random() & 0077)), path);
        must(chown(path, random() % 8, random() % 8), path);
        must(link(path, other), other);
        must(unlink(other), other);
        make_file(other);
        must(unlink(other), other);
        snprintf(other, sizeof other, "%s.d%ld", path, index % 2);
        if (mkdir(other, 0755) == 0) must(rmdir(other), other);
    }
}

struct writer {
    const char *directory;
    long files;
};

/* Writes small files under a new name each, and publishes them under one of 500 others. */
static void *publish(void *argument) {
    static const char text[700];
    const struct writer *own = argument;
    char staged[64], published[64];
    struct stat status;
    must(mkdir(own->directory, 0755), own->directory);
    for (long index = 0; index < own->files; index++) {
        snprintf(staged, sizeof staged, "%s/s%ld", own->directory, index);
        snprintf(published, sizeof published, "%s/p%ld", own->directory, index % 500);
        int fd = open(staged, O_WRONLY | O_CREAT | O_EXCL, 0600);
        must(write(fd, text, sizeof text), staged);
        must(fchmod(fd, 0640), staged);
        must(close(fd), staged);
        must(rename(staged, published), staged);
        must(stat(published, &status), published);
    }
    return NULL;
}

/* Two threads that share no file. They leave `left` and `right`. */
static void write_side_by_side(long files) {
    struct writer left = {"left", files}, right = {"right", files};
    pthread_t thread;
    if (pthread_create(&thread, NULL, publish, &left) != 0) errx(2, "no thread");
    publish(&right);
    pthread_join(thread, NULL);
}

static const struct {
    const char *name;
    void (*make)(long size);
} SHAPES[] = {
    {"depth", descend}, {"mounts", mount_side_by_side}, {"descriptors", hold_descriptors}, {"blocked", block_threads},
    {"churn", churn},   {"tree", plant},                {"two-writers", write_side_by_side},
    {"access", roam},
};

static void make_shape(const char *name, long size) {
    for (size_t index = 0; index < sizeof SHAPES / sizeof *SHAPES; index++)
        if (strcmp(name, SHAPES[index].name) == 0) return SHAPES[index].make(size);
    errx(2, "no such work: %s", name);
}
