#include "service/token.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/outfile.h"
#include "base/text.h"

#define RANDOM_BYTES 32
#define MAX_TOKEN_FILE (4 * KIB)
#define BLANKS " \t\r\n"
#define REMEDY "Remove the file to have a new token made."

/* The name is claimed without replacing, so that services which start together agree. */
static int create(const char *path, struct error *error)
{
	unsigned char random[RANDOM_BYTES];
	char draft[PATH_MAX];
	struct outfile file;
	int err;

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return fail(error, -errno, "cannot make a token: %s.", strerror(errno));
	snprintf(draft, sizeof(draft), "%s.%02x%02x.new", path, getpid() & 0xff, getpid() >> 8);
	err = outfile_open(&file, draft, NULL);
	if (!err) {
		array_for_each(byte, random)
			fprintf(file.stream, "%02x", *byte);
		fputc('\n', file.stream);
		err = outfile_commit(&file, NULL);
	}
	if (!err && link(draft, path) && errno != EEXIST)
		err = -errno;
	unlink(draft);
	if (err)
		return fail(error, err,
			    "cannot make the token file %s: %s. Name another with --token-file.",
			    path, strerror(-err));
	return 0;
}

static int parse(const char *path, const char *text, size_t size, struct token *token,
		 struct error *error)
{
	const char *start = text + strspn(text, BLANKS);
	size_t length = 0;

	while (start[length] > ' ' && start[length] <= '~')
		length++;
	if (start + length + strspn(start + length, BLANKS) != text + size)
		return fail(error, -EINVAL, "%s must hold one word in ASCII. " REMEDY, path);
	if (!length)
		return fail(error, -EINVAL, "%s holds no token. " REMEDY, path);
	if (length > MAX_TOKEN_LENGTH)
		return fail(error, -E2BIG, "the token in %s is over the limit of %d bytes. " REMEDY,
			    path, MAX_TOKEN_LENGTH);
	memcpy(token->text, start, length);
	return 0;
}

int token_load(const char *path, struct token *token, struct error *error)
{
	struct stat status;
	size_t size;
	char *text;
	int err;

	*token = (struct token){ 0 };
	if (stat(path, &status) == 0) {
		if (status.st_mode & S_IROTH)
			log_warning("every user may read the token. Run: chmod 600 %s", path);
	} else if ((err = create(path, error))) {
		return err;
	}
	err = file_read_path(path, MAX_TOKEN_FILE, &text, &size);
	if (err)
		return fail(error, err,
			    "cannot read the token file %s: %s. Name another with --token-file.",
			    path, strerror(-err));
	err = text_decode(&text, &size) ? fail(error, -EINVAL, "%s is not text. " REMEDY, path)
					: parse(path, text, size, token, error);
	free(text);
	return err;
}

bool token_matches(const struct token *token, const char *offered)
{
	volatile unsigned char difference = 0;
	struct token padded = { 0 };

	if (!offered || !*offered || strlen(offered) > MAX_TOKEN_LENGTH)
		return false;
	text_copy(padded.text, sizeof(padded.text), offered);
	for (size_t i = 0; i < sizeof(padded.text); i++)
		difference |= padded.text[i] ^ token->text[i];
	return difference == 0;
}
