/* Exits with 0 if the guards of planted.c refuse its failing values, and pass valid ones through. */
#include <errno.h>
#include <string.h>

int mix(int, int, int), await(int);
char *first_word_end(char *);
long fill(char *, unsigned long);

int main(void)
{
	char text[] = "two words";
	int refuses = mix(1, 0, 0) == -1 && errno == EINVAL && !first_word_end(0) && errno == EFAULT;
	int passes = mix(2, 3, 0) == 5 && mix(0, 0, 3) == -1 && errno == ERANGE && await(2) == 2 &&
		     first_word_end(text) == text + 3 && fill(0, 0) == 0 && fill(text, 1) == 1 &&
		     !strcmp(text, "xwo words");
	return !refuses + 2 * !passes;
}
