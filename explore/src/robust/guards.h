/*
 * Guards that `kverdict robust` wrote. Each wrapper refuses the values that made its call fail, with an errno,
 * and passes all else to the next definition of its name.
 *
 *     cc -shared -fPIC -o guards.so THIS_FILE; LD_PRELOAD=$PWD/guards.so PROGRAM
 *
 * Or compile it into a program that is linked with the shared library. For x86-64, and Linux 5.14 or later.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>

/* A test that no wrapper here uses is no mistake. */
#define KV_TEST static inline __attribute__((unused))

enum { KV_DIRECTORY = 0040000, KV_FILE = 0100000, KV_SOCKET = 0140000, KV_WRITE_ONLY = 1 };

/* The tests go straight to the kernel, since libc's functions may be among those that are wrapped. */
KV_TEST long kv_syscall(long number, long a, long b, long c)
{
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return number;
}

/* madvise with MADV_POPULATE_READ or MADV_POPULATE_WRITE fails where an access would fault. */
KV_TEST int kv_accessible(long x, long size, int advice)
{
	return kv_syscall(28, x & -4096L, (x & 4095) + size, advice) == 0;
}
KV_TEST int kv_readable(long x, long size) { return kv_accessible(x, size, 22); }
KV_TEST int kv_writable(long x, long size) { return kv_accessible(x, size, 23); }

/* The length of a string, or -1 if it runs into memory that cannot be read. */
KV_TEST long kv_length(long x)
{
	for (long at = 0;; at++) {
		if ((at == 0 || ((x + at) & 4095) == 0) && !kv_readable(x + at, 1))
			return -1;
		if (!((volatile char *)x)[at])
			return at;
	}
}

KV_TEST int kv_equals(long x, const char *bytes, long size)
{
	if (!kv_readable(x, size))
		return 0;
	while (size--)
		if (((volatile char *)x)[size] != bytes[size])
			return 0;
	return 1;
}

/* A word of the `struct stat` that a call gives, or a negative errno. */
KV_TEST long kv_stat(long number, long x, int word, long mask)
{
	long status[18], result = kv_syscall(number, x, (long)status, 0);
	return result < 0 ? result : status[word] & mask;
}
KV_TEST long kv_target_type(long x) { return kv_stat(4, x, 3, 0170000); }
KV_TEST long kv_path_type(long x) { return kv_stat(6, x, 3, 0170000); }
KV_TEST long kv_fd_type(long x) { return kv_stat(5, x, 3, 0170000); }
KV_TEST long kv_fd_links(long x) { return kv_stat(5, x, 2, -1); }
KV_TEST long kv_fd_size(long x) { return kv_stat(5, x, 6, -1); }

KV_TEST long kv_fd_access(long x)
{
	long flags = kv_syscall(72, x, 3, 0);
	return flags < 0 ? flags : flags & 3;
}

/*
 * Six registers carry any integers and pointers. A wrapper has its name only in assembler, so that it need
 * not agree with a prototype.
 */
#define KV_PARAMETERS long a0, long a1, long a2, long a3, long a4, long a5
#define KV_WRAPPER(name, refusal) \
	long kv_wrapper_##name(KV_PARAMETERS) __asm__(#name); \
	long kv_wrapper_##name(KV_PARAMETERS) \
	{ \
		static void *found; \
		void *next = __atomic_load_n(&found, __ATOMIC_RELAXED); \
		int error = kv_error_##name(a0, a1, a2, a3, a4, a5); \
		if (!next) \
			__atomic_store_n(&found, next = dlsym(RTLD_NEXT, #name), __ATOMIC_RELAXED); \
		if (!error && next) \
			return ((long (*)(long, ...))next)(a0, a1, a2, a3, a4, a5); \
		errno = error ? error : ENOSYS; \
		return refusal; \
	}
