// Extended attributes, without POSIX ACLs. The kernel checks who may get and set them. The faults:
//
//   xattr-stale-tail         A value that replaces a longer one keeps the rest of that one.
//   xattr-no-erange          A value that does not fit in the buffer is cut short, with no error.
//   xattr-cut-at-zero        A value is kept only up to its first zero byte.
//   xattr-empty-missing      Getting an empty value gives ENODATA.
#pragma once
#include <sys/xattr.h>

#include "faulty_fuse_times.h"

struct xattr {
    struct xattr *next;
    char *value;
    size_t size;
    char name[];
};

static int starts_with(const char *name, const char *prefix) { return strncmp(name, prefix, strlen(prefix)) == 0; }

// Gives 0 or a negative errno, as the kernel's xattr_resolve_name() would.
static int check_xattr_name(const char *name) {
    if (has("stores-acls") && starts_with(name, "system.posix_acl_"))
        return 0;
    if (!starts_with(name, "user.") && !starts_with(name, "trusted.") && !starts_with(name, "security."))
        return -EOPNOTSUPP;
    return strchr(name, '.')[1] ? 0 : -EINVAL;
}

static struct xattr **find_xattr(struct node *node, const char *name) {
    struct xattr **link = &node->xattrs;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    return link;
}

static void drop_xattr(struct xattr **link) {
    struct xattr *xattr = *link;
    *link = xattr->next;
    free(xattr->value);
    free(xattr);
}

// The request has the short form, since FUSE_SETXATTR_EXT was not asked for.
static int set_xattr(struct node *node, const struct fuse_setxattr_in *wanted) {
    const char *name = (const char *)wanted + FUSE_COMPAT_SETXATTR_IN_SIZE, *value = name + strlen(name) + 1;
    size_t size = has("xattr-cut-at-zero") ? strnlen(value, wanted->size) : wanted->size;
    struct xattr **link = find_xattr(node, name);
    int error = check_xattr_name(name);
    if (error)
        return error;
    if (*link && wanted->flags & XATTR_CREATE)
        return -EEXIST;
    if (!*link && wanted->flags & XATTR_REPLACE)
        return -ENODATA;

    if (!*link) {
        *link = allocate(sizeof **link + strlen(name) + 1);
        strcpy((*link)->name, name);
    }
    struct xattr *xattr = *link;
    if (!(has("xattr-stale-tail") && size < xattr->size)) {
        free(xattr->value);
        xattr->value = allocate(size);
        xattr->size = size;
    }
    memcpy(xattr->value, value, size);
    stamp(node, NEW_CTIME);
    return 0;
}

static int get_xattr(struct node *node, const struct fuse_getxattr_in *wanted) {
    const char *name = (const char *)(wanted + 1);
    const struct xattr *xattr = *find_xattr(node, name);
    if (!xattr || (has("xattr-empty-missing") && xattr->size == 0))
        return check_xattr_name(name) ?: -ENODATA;
    if (wanted->size == 0)
        return ANSWER(fuse_getxattr_out, .size = xattr->size);
    if (wanted->size < xattr->size && !has("xattr-no-erange"))
        return -ERANGE;
    size_t size = MIN(wanted->size, xattr->size);
    memcpy(answer, xattr->value, size);
    return size;
}

static int list_xattrs(struct node *node, const struct fuse_getxattr_in *wanted) {
    size_t size = 0;
    for (const struct xattr *xattr = node->xattrs; xattr; xattr = xattr->next) {
        // A request does not tell of capabilities, so being root stands for CAP_SYS_ADMIN.
        if (starts_with(xattr->name, "trusted.") && request->uid != 0)
            continue;
        size_t length = strlen(xattr->name) + 1;
        if (size + length <= wanted->size)
            memcpy(answer + size, xattr->name, length);
        size += length;
    }
    if (wanted->size == 0)
        return ANSWER(fuse_getxattr_out, .size = size);
    return size <= wanted->size ? (int)size : -ERANGE;
}

static int remove_xattr(struct node *node, const char *name) {
    struct xattr **link = find_xattr(node, name);
    if (!*link)
        return check_xattr_name(name) ?: -ENODATA;
    drop_xattr(link);
    stamp(node, NEW_CTIME);
    return 0;
}
