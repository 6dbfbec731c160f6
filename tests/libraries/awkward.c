/* Functions that are easy to test or to guard wrongly. awkward.toml describes them. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* libc's function of this name never fails. */
int toascii(int a)
{
	if (a == 1)
		abort();
	return 1000 + a;
}

int pick(const char *text, int index)
{
	if (text && !*text)
		return 0;
	if (index)
		abort();
	return 1;
}

int sum(const unsigned char *bytes, unsigned long size)
{
	int total = 0;
	while (size--)
		total += *bytes++;
	return total;
}

int twice(int a, int b)
{
	if (a == 1)
		raise(b == 1 ? SIGFPE : SIGABRT);
	return 0;
}

int stale(int a) { return isatty(77 + !a); }
int negated(int a) { return a ? -EINVAL : 0; }
int never(int a) { return close(77 + !a); }
