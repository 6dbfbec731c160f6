// The tree of names, and the life, mode and owner of its files. faulty_fuse.c lists the faults and traits.
#pragma once
#include <strings.h>

#include "faulty_fuse_contents.h"
#include "faulty_fuse_xattrs.h"

enum { NOBODY = 65534, SECTOR = 512 };

static struct entry **find(struct node *directory, const char *name) {
    struct entry **link = &directory->entries;
    while (*link && (has("ignore-case") ? strcasecmp : strcmp)((*link)->name, name) != 0)
        link = &(*link)->next;
    return link;
}

static void count_name(struct node *directory, struct node *node) {
    directory->attr.nlink += S_ISDIR(node->attr.mode);
    node->attr.nlink++;
    node->parent_number = directory->attr.ino;
    node->parent = directory;
}

static void uncount_name(struct node *directory, struct node *node) {
    directory->attr.nlink -= S_ISDIR(node->attr.mode);
    node->attr.nlink--;
}

// A name that is there already keeps its offset, so that a listing under way gives it once.
static void attach(struct node *directory, const char *name, struct node *node, enum origin origin) {
    struct entry **link = find(directory, name);
    if (!*link) {
        *link = allocate(sizeof **link + strlen(name) + 1);
        **link = (struct entry){.offset = ++serial, .first_number = node->attr.ino};
    }
    (*link)->node = node;
    (*link)->origin = origin;
    strcpy((*link)->name, name);
    count_name(directory, node);
}

static void drop_entry(struct entry **link) {
    struct entry *entry = *link;
    *link = entry->next;
    free(entry);
}

static void free_if_unused(struct node *node) {
    if (node->lookups || node->attr.nlink || node == &root)
        return;
    while (node->xattrs)
        drop_xattr(&node->xattrs);
    free_blocks(&node->map);
    free(node->target);
    free(node);
}

static int forget(struct node *node, uint64_t lookups) {
    node->lookups -= lookups;
    free_if_unused(node);
    return NO_REPLY;
}

static int forget_batch(const struct fuse_batch_forget_in *batch) {
    const struct fuse_forget_one *forgotten = (const void *)(batch + 1);
    for (uint32_t index = 0; index < batch->count; index++)
        forget(node_of(forgotten[index].nodeid), forgotten[index].nlookup);
    return NO_REPLY;
}

static struct fuse_attr shown(const struct node *node) {
    struct fuse_attr attr = node->attr;
    attr.blocks = node->map.count * (BLOCK / SECTOR);
    if (S_ISREG(attr.mode)) {
        attr.nlink = has("extra-links") ? attr.nlink + 3 : has("link-not-counted") ? attr.nlink > 0 : attr.nlink;
        attr.ino = has("one-number") ? 1000 : has("renumber") ? ++serial : attr.ino;
    }
    return attr;
}

static uint32_t longest_name(void) { return has("long-names") || has("untold-limit") ? 1000 : has("short-names") ? 100 : 255; }

static uint32_t told_longest_name(void) { return has("untold-limit") ? 0 : has("false-limit") ? 1000 : longest_name(); }

static uint32_t stored_id(uint32_t id) { return has("no-owners") ? 0 : id == 0 && has("squash-root") ? NOBODY : id; }

static uint32_t directory_mode(uint32_t mode) { return has("open-directories") ? 0777 : has("narrow-directories") ? mode & ~S_IRGRP : mode; }

// It looks only at the directories in the top one, which is where kverdict makes its own.
static int is_walled_in(const struct node *node) {
    while (node != &root && node->parent != &root)
        node = node->parent;
    return request->uid != 0 && !(node->attr.mode & S_IXOTH);
}

// Neither the name nor the attributes may be cached.
static int describe(struct node *node) {
    node->lookups++;
    return ANSWER(fuse_entry_out, .nodeid = (uint64_t)node, .attr = shown(node));
}

static int look_up(struct node *directory, const char *name) {
    if (strlen(name) > longest_name())
        return -ENAMETOOLONG;
    struct entry *entry = *find(directory, name);
    return entry ? describe(entry->node) : -ENOENT;
}

static int create(struct node *directory, const char *name, uint32_t mode, uint32_t rdev, const char *target) {
    if (has("walks-paths") && is_walled_in(directory))
        return -EACCES;
    int inherits = directory->attr.mode & S_ISGID;
    struct node *node = allocate(sizeof *node);
    node->attr = (struct fuse_attr){
        .ino = ++serial,
        .mode = mode | (inherits && S_ISDIR(mode) ? S_ISGID : 0),
        .nlink = S_ISDIR(mode),
        .uid = stored_id(request->uid),
        .gid = inherits ? directory->attr.gid : stored_id(request->gid),
        .rdev = rdev,
        .size = target ? strlen(target) : 0,
    };
    node->target = target ? strcpy(allocate(node->attr.size + 1), target) : NULL;
    attach(directory, name, node, CREATED);
    stamp(node, NEW_ATIME | NEW_MTIME | NEW_CTIME);
    stamp(directory, NEW_MTIME | NEW_CTIME);
    return describe(node);
}

static int add_name(struct node *directory, const char *name, struct node *node) {
    attach(directory, name, node, CREATED);
    stamp_link(directory, node);
    return describe(node);
}

static int read_link(struct node *node) {
    stamp_read(node, 0);
    return stpcpy(answer, node->target) - answer;
}

// Takes a name from a file, unless that is a directory with entries. The caller drops or reuses the entry.
static int unname(struct node *directory, struct node *node) {
    for (struct entry *entry = node->entries; entry; entry = entry->next)
        if (!(has("rmdir-after-rename") && request->opcode == FUSE_RMDIR && entry->origin == MOVED_IN))
            return -ENOTEMPTY;
    uncount_name(directory, node);
    if (S_ISDIR(node->attr.mode))
        node->attr.nlink = 0;
    stamp(node, NEW_CTIME);
    free_if_unused(node);
    return 0;
}

static int remove_name(struct node *directory, const char *name) {
    struct entry **link = find(directory, name);
    if (*link && has("keeps-fifos") && S_ISFIFO((*link)->node->attr.mode))
        return -EIO;
    int error = *link ? unname(directory, (*link)->node) : -ENOENT;
    if (error)
        return error;
    drop_entry(link);
    stamp(directory, NEW_MTIME | NEW_CTIME);
    return 0;
}

// The kernel has seen to it that the old name is there, and that the new one is not of the same file.
static int move(struct node *from, const char *old, struct node *to, const char *new) {
    if (has("dies-in-rename"))
        exit(1);
    while (has("stops-in-rename"))
        pause();
    if (has("hangs-in-rename"))
        return NO_REPLY;
    if (has("rename-fails"))
        return -EIO;
    struct entry **link = find(from, old), *replaced = *find(to, new);
    int error = replaced ? unname(to, replaced->node) : 0;
    if (error)
        return error;
    struct node *node = (*link)->node;
    drop_entry(link);
    uncount_name(from, node);
    node->was_renamed = 1;
    attach(to, new, node, from == to ? CREATED : MOVED_IN);
    stamp_rename(from, to, node);
    return 0;
}

static int inspect(struct node *node) { return ANSWER(fuse_attr_out, .attr = shown(node)); }

static int change(struct node *node, const struct fuse_setattr_in *wanted) {
    stamp_change(node, wanted);
    if (wanted->valid & FATTR_MODE && !(has("chmod-after-rename") && node->was_renamed))
        node->attr.mode = (node->attr.mode & S_IFMT) | (wanted->mode & 07777);
    if (wanted->valid & FATTR_UID && !(has("chown-after-link") && !S_ISDIR(node->attr.mode) && node->attr.nlink > 1))
        node->attr.uid = has("no-owners") ? 0 : wanted->uid;
    if (wanted->valid & FATTR_GID)
        node->attr.gid = has("no-owners") ? 0 : wanted->gid;
    if (wanted->valid & FATTR_SIZE)
        resize(node, wanted->size);
    return inspect(node);
}
