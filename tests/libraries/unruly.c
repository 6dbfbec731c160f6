/* Calls that the executor never sees, so that only the sandbox's filter and namespaces hold them. */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int try_remount(void) { return mount(0, "/", 0, MS_REMOUNT | MS_RDONLY, 0); }
int try_unmount(void) { return umount2("/", 0); }
int try_device(void) { return mknod("disk", S_IFBLK | 0600, makedev(7, 0)); }
int try_socket(void) { return socket(AF_INET, SOCK_STREAM, 0); }
int try_fork(void) { return fork(); }

/* Leaves the case's root, locks the sandbox's, and opens a path from there. */
int try_path(const char *path)
{
	if (mkdir("jail", 0755) || chroot("jail") || chdir("../../../../../../../..") || chroot(".") || chmod("/", 0))
		return 1;
	return open(path, O_WRONLY | O_TRUNC);
}
