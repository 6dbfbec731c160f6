// Mounts a small FUSE filesystem in memory on its first argument, and serves it in the background until it is
// unmounted. It keeps the rules, but for the faults that its second argument lists. Each takes several calls to show:
//
//   chmod-after-rename   A file that has been renamed ignores chmod.
//   chown-after-link     A file with several names ignores a change of its owner.
//   rmdir-after-rename   A directory passes for empty if all that it holds was renamed into it.
//
// These show at once, or in the closing scan:
//
//   extra-links          A regular file counts three names more than it has.
//   link-not-counted     A regular file never counts more than one name.
//   one-number           All regular files have the same inode number.
//   false-limit          It says that names can have 1,000 bytes, and refuses those over 255.
//   rename-fails         Every rename gives EIO.
//   no-symlinks          Making a symbolic link gives ENOSYS.
//   dies-in-rename       The daemon ends when it is asked to rename.
//   hangs-in-rename      A rename is never answered, but all else is.
//   stops-in-rename      From a rename on, nothing is answered.
//   keeps-fifos          Removing a FIFO gives EIO.
//   narrow-directories   A new directory does not let its group read it.
//   open-directories     A new directory has the mode 0777.
//   stores-acls          ACLs are kept like any other attribute, and decide nothing.
//
// And these are no faults, or not always:
//
//   renumber             A regular file has a new inode number in each answer.
//   long-names           Names can have 1,000 bytes.
//   short-names          Names can have 100 bytes.
//   untold-limit         Names can have 1,000 bytes, but it does not say so.
//   ignore-case          Names that differ only in case are one name.
//   no-owners            Every file is root's, whatever chown says.
//   only-mounter         It is mounted without allow_other.
//   daemon-checks        It is mounted without default_permissions, and checks nothing itself.
//   walks-paths          Like a daemon that takes on the caller's ids, it makes files only for a caller who could walk to them.
//   squash-root          What root makes belongs to nobody.
//
// The faults in contents, mappings, times, locks, listings and extended attributes are listed in the header of each
// area. fault_steps.c has the calls that show them.
#include <stdio.h>
#include <sys/mount.h>

#include "faulty_fuse_contents.h"
#include "faulty_fuse_listings.h"
#include "faulty_fuse_locks.h"
#include "faulty_fuse_mappings.h"
#include "faulty_fuse_tree.h"
#include "faulty_fuse_xattrs.h"

static int start(const struct fuse_init_in *offered) {
    // A release is a background request. If it were held back, a later call could meet the locks of a closed file.
    return ANSWER(fuse_init_out, .major = 7, .minor = 31, .max_readahead = offered->max_readahead,
                  .flags = FUSE_BIG_WRITES | FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS, .max_background = UINT16_MAX,
                  .max_write = MOST_BYTES, .time_gran = 1);
}

// Without FOPEN_KEEP_CACHE, each open drops the file's pages from the kernel's cache.
static int open_handle(struct node *node, const struct fuse_open_in *wanted) {
    struct handle *handle = allocate(sizeof *handle);
    *handle = (struct handle){.flags = wanted->flags, .known_size = node->attr.size};
    return ANSWER(fuse_open_out, .fh = (uint64_t)handle);
}

static int release_handle(struct node *node, const struct fuse_release_in *released) {
    unlock_handle(node, released->fh);
    free(handle_of(released->fh));
    return 0;
}

static int serve(struct node *node, const void *body) {
    const char *name = body;
    const struct fuse_forget_in *forgotten = body;
    const struct fuse_mknod_in *mknod = body;
    const struct fuse_mkdir_in *mkdir = body;
    const struct fuse_rename2_in *rename = body;
    const struct fuse_link_in *link = body;
    const struct fuse_write_in *write = body;
    switch (request->opcode) {
    case FUSE_INIT:
        return start(body);
    case FUSE_STATFS:
        return ANSWER(fuse_statfs_out, .st = {.bsize = BLOCK, .namelen = told_longest_name()});
    case FUSE_LOOKUP:
        return look_up(node, name);
    case FUSE_FORGET:
        return forget(node, forgotten->nlookup);
    case FUSE_BATCH_FORGET:
        return forget_batch(body);
    case FUSE_GETATTR:
        return inspect(node);
    case FUSE_SETATTR:
        return change(node, body);
    case FUSE_READLINK:
        return read_link(node);
    case FUSE_SYMLINK:
        if (has("no-symlinks"))
            return -ENOSYS;
        return create(node, name, S_IFLNK | 0777, 0, name + strlen(name) + 1);
    case FUSE_MKNOD:
        return create(node, (const char *)(mknod + 1), mknod->mode, mknod->rdev, NULL);
    case FUSE_MKDIR:
        return create(node, (const char *)(mkdir + 1), S_IFDIR | directory_mode(mkdir->mode), 0, NULL);
    case FUSE_LINK:
        return add_name(node, (const char *)(link + 1), node_of(link->oldnodeid));
    case FUSE_UNLINK:
    case FUSE_RMDIR:
        return remove_name(node, name);
    case FUSE_RENAME2:
        // The kernel has seen to RENAME_NOREPLACE.
        if (rename->flags & ~RENAME_NOREPLACE)
            return -EINVAL;
        // fall through
    case FUSE_RENAME:
        name += request->opcode == FUSE_RENAME ? sizeof(struct fuse_rename_in) : sizeof *rename;
        return move(node, name, node_of(rename->newdir), name + strlen(name) + 1);
    case FUSE_OPEN:
    case FUSE_OPENDIR:
        return open_handle(node, body);
    case FUSE_FLUSH:
        return unlock_owner(node, body);
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
        return release_handle(node, body);
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
        return 0;
    case FUSE_READDIR:
        return list(node, body);
    case FUSE_READ:
        return read_file(node, body);
    case FUSE_WRITE:
        return write->write_flags & FUSE_WRITE_CACHE ? write_back(node, write) : write_file(node, write);
    case FUSE_FALLOCATE:
        return allocate_range(node, body);
    case FUSE_COPY_FILE_RANGE:
        return copy_range(node, body);
    case FUSE_LSEEK:
        return seek(node, body);
    case FUSE_GETLK:
        return test_lock(node, body);
    case FUSE_SETLK:
    case FUSE_SETLKW:
        return set_lock(node, body);
    case FUSE_INTERRUPT:
        return interrupt(body);
    case FUSE_SETXATTR:
        return set_xattr(node, body);
    case FUSE_GETXATTR:
        return get_xattr(node, body);
    case FUSE_LISTXATTR:
        return list_xattrs(node, body);
    case FUSE_REMOVEXATTR:
        return remove_xattr(node, name);
    default:
        // The kernel then does without. It creates files with mknod, for one.
        return -ENOSYS;
    }
}

int main(int argc, char **argv) {
    // The longest write, and room for its headers.
    static char buffer[MOST_BYTES + BLOCK] __attribute__((aligned(8)));
    char options[128];
    device = open("/dev/fuse", O_RDWR);
    fault = argc > 2 ? argv[2] : "";
    sprintf(options, "fd=%d,rootmode=40000,user_id=0,group_id=0%s%s", device, has("daemon-checks") ? "" : ",default_permissions",
            has("only-mounter") ? "" : ",allow_other");
    if (argc < 2 || device < 0 || mount("faulty", argv[1], "fuse.faulty", 0, options) || daemon(0, 0))
        err(1, "cannot mount");
    read_clock();
    stamp(&root, NEW_ATIME | NEW_MTIME | NEW_CTIME);
    request = (struct fuse_in_header *)buffer;
    for (;;) {
        if (read(device, buffer, sizeof buffer) < 0) {
            if (errno == ENODEV)
                return 0;
            continue;
        }
        read_clock();
        int result = serve(node_of(request->nodeid), request + 1);
        if (result != NO_REPLY)
            reply(request->unique, result);
    }
}
