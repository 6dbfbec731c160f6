/* Makes each call whose result the model predicts, so that a test can falsify those results. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

int main(void) {
    char buffer[4096];
    struct stat status;
    /* user::rw-, user:7:r--, group::r--, mask::r--, other::--- */
    uint32_t acl[] = {2, 0x60001, -1, 0x40002, 7, 0x40004, -1, 0x40010, -1, 0x20, -1};
    int failed = 0;

    umask(022);
    failed |= mkdir("directory", 0755);
    int fd = open("directory/file", O_CREAT | O_WRONLY, 0644);
    failed |= fstat(fd, &status);
    failed |= dup2(fd, 9) != 9 || fcntl(9, F_GETFD) < 0;
    failed |= open("directory/file", O_RDONLY) < 0;
    failed |= symlink("file", "directory/link") || readlink("directory/link", buffer, sizeof buffer) < 0;
    failed |= fsetxattr(fd, "system.posix_acl_access", acl, sizeof acl, 0);
    failed |= fgetxattr(fd, "system.posix_acl_access", buffer, sizeof buffer) < 0;
    failed |= flistxattr(fd, buffer, sizeof buffer) < 0;
    int directory = open("directory", O_RDONLY);
    while (syscall(SYS_getdents64, directory, buffer, sizeof buffer) > 0)
        continue;
    failed |= mkdir("unseen", 0700);
    setfsuid(7);
    return failed != 0;
}
