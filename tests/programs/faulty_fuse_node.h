// What all parts of the filesystem share: its files, the request that is being served, and the answer to it.
//
// A function that serves a request writes to `answer`, and gives the size of that or a negative errno.
#pragma once
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>

// The root's number is not the one that the kernel assumes until it has asked.
enum { BLOCK = 4096, MOST_BYTES = 1 << 17, ROOT_NUMBER = 2 };

enum origin { CREATED, MOVED_IN };

// A name in a directory. The entries of a directory are in the order of their offsets.
struct entry {
    struct entry *next;
    struct node *node;
    enum origin origin;
    uint64_t offset;
    // The inode number of the first file that had this name.
    uint64_t first_number;
    char name[];
};

// The blocks that a file has, in the order of their offsets. All else is a hole.
struct block_map {
    struct block *blocks;
    size_t count, capacity;
};

// A file of any type. The kernel knows it by its address. No inode number is used twice.
struct node {
    struct fuse_attr attr;
    // How often the kernel has been told of it, less what the kernel has forgotten.
    uint64_t lookups;
    uint64_t parent_number;
    // Of a directory. The kernel forgets no directory while it knows one below it.
    struct node *parent;
    struct entry *entries;
    struct block_map map;
    char *target;
    struct xattr *xattrs;
    struct lock *locks;
    int was_renamed;
};

// An open file description. The kernel knows it by its address. Only faults need what it holds.
struct handle {
    uint32_t flags;
    // The size of the file when it was opened, or after the last append through this handle.
    uint64_t known_size;
    // The last offset that any entry had been given when the listing first began.
    uint64_t newest_offset;
    uint64_t repeated_offset;
};

static const char *fault = "";
static int device;
static struct node root = {
    .attr = {.ino = ROOT_NUMBER, .mode = S_IFDIR | 0777, .nlink = 2},
    .parent_number = ROOT_NUMBER,
};
// The last inode number or directory offset that was given out.
static uint64_t serial = ROOT_NUMBER;
static struct fuse_in_header *request;
static char answer[MOST_BYTES] __attribute__((aligned(8)));

// Makes a `struct type` with these fields the answer, and gives its size.
#define ANSWER(type, ...) (*(struct type *)answer = (struct type){__VA_ARGS__}, (int)sizeof(struct type))

// The result of a request that is answered later, or never.
enum { NO_REPLY = INT32_MIN };

// Several are separated by commas.
static int has(const char *name) {
    size_t length = strlen(name);
    for (const char *at = fault; (at = strstr(at, name)); at++)
        if ((at == fault || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return 1;
    return 0;
}

static struct node *node_of(uint64_t id) { return id == FUSE_ROOT_ID ? &root : (struct node *)id; }

static struct handle *handle_of(uint64_t id) { return (struct handle *)id; }

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory)
        err(1, "cannot allocate %zu bytes", size);
    return memory;
}

static void reply(uint64_t unique, int result) {
    size_t size = result < 0 ? 0 : result;
    struct fuse_out_header head = {sizeof head + size, result < 0 ? result : 0, unique};
    // It fails with ENOENT if the caller was killed meanwhile.
    if (writev(device, (struct iovec[]){{&head, sizeof head}, {answer, size}}, 2) < 0 && errno != ENOENT)
        err(1, "cannot reply");
}
