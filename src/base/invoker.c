#include "base/invoker.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

static bool id_from_environment(const char *name, unsigned *id)
{
	const char *text = getenv(name);
	uint64_t number;

	if (!text || !text_to_u64(text, 0, UINT32_MAX - 1, &number))
		return false;
	*id = number;
	return true;
}

bool invoker_ids(uid_t *uid, gid_t *gid)
{
	return geteuid() == 0 && id_from_environment("SUDO_UID", uid) &&
	       id_from_environment("SUDO_GID", gid);
}
