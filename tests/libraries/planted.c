/* Functions with known faults, for `kverdict robust`. planted.toml describes them. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int mix(int a, int b, int c)
{
	if (a == 1)
		raise(SIGSEGV);
	if (b == 1)
		abort();
	/* With a == 1, the first fault hides this one. */
	if (b == 2 && c == 1)
		raise(SIGFPE);
	if (a == 2 && b == 3 && c == 2)
		_exit(7);
	if (c == 3) {
		errno = ERANGE;
		return -1;
	}
	return a + b + c;
}

int await(int a)
{
	while (a == 3)
		pause();
	return a;
}

char *first_word_end(char *text)
{
	while (*text && *text != ' ')
		text++;
	return text;
}

long fill(char *buffer, unsigned long size)
{
	for (unsigned long at = 0; at < size; at++)
		buffer[at] = 'x';
	return size;
}
