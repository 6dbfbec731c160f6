/* `check` gives 0 if the guards of awkward.c refuse its failing values, and pass valid ones through. */
#include <dlfcn.h>
#include <errno.h>

#ifdef HOST
int main(void)
{
	int (*check)(void) = dlsym(dlopen("./plugin.so", RTLD_NOW), "check");
	return check();
}
#else
int pick(const char *, int), sum(const unsigned char *, unsigned long);

int check(void)
{
	static const unsigned char table[8192] = { 7 };
	int refuses = pick("text", 1) == -1 && errno == EINVAL && sum(0, 10) == -1 && errno == EFAULT;
	int passes = pick("", 1) == 0 && sum(table, sizeof table) == 7 && sum(0, 0) == 0;
	return !refuses + 2 * !passes;
}

int main(void) { return check(); }
#endif
