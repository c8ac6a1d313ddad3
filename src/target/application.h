/* What a Node process runs, as far as that can give it a name. */
#pragma once

#include "target/target.h"

#define MAX_SERVICE_NAME 128

/* From the most to the least telling. Any of them may be "". */
enum application_name {
	NAME_OF_PACKAGE,   /* in the nearest package.json */
	NAME_OF_SCRIPT,	   /* without its extension */
	NAME_OF_DIRECTORY, /* that holds the script */
	NAME_OF_TITLE,	   /* its first word, where a title has replaced the script */
	APPLICATION_NAMES,
};

struct application {
	char names[APPLICATION_NAMES][MAX_SERVICE_NAME];
	bool is_launcher; /* npm, nodemon...: it only starts others */
};

void application_read(const struct target *target, struct application *application);
