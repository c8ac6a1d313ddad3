#include "service/handover.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "files/formats.h"
#include "format/history/recording_file.h"

#define MAX_HANDOVER_BYTES (256 * MIB)

void handover_leave(int fd, struct hub *hub)
{
	struct recording *totals = recording_new();
	FILE *out = fdopen(fd, "w");
	int err = totals && out ? hub_copy_totals(hub, &totals->metrics) : -ENOMEM;

	if (!err && (ftruncate(fd, 0) || fseek(out, 0, SEEK_SET)))
		err = -errno;
	err = err ?: recording_file_write(out, totals, NULL, NULL);
	if (out && fclose(out) && !err)
		err = -errno;
	if (err)
		log_debug("cannot hand on the totals: %s", strerror(-err));
	recording_free(totals);
}

void handover_receive(int fd, struct hub *hub)
{
	struct recording *totals = NULL;
	char *bytes = NULL;
	size_t size = 0;
	int err = file_read_all(fd, MAX_HANDOVER_BYTES, &bytes, &size);

	if (!err && size)
		err = format_parse("the totals", bytes, size, &totals, NULL);
	if (err)
		log_warning("counters start again from zero: %s.", strerror(-err));
	else if (totals)
		hub_inherit(hub, &totals->metrics);
	free(bytes);
	recording_free(totals);
}
