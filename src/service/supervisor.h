/*
 * The service's first process. It keeps the privilege, acts as the worker's broker, talks to
 * systemd, and replaces the worker when the settings change. It holds no BPF object and no port.
 */
#pragma once

#include "service/settings.h"

/* Settings, with what they point into and what they were made from. */
struct configuration {
	struct service_settings settings;
	struct strings texts;
	char *file_text; /* NULL without a file */
};

struct configuration *configuration_new(void);
void configuration_free(struct configuration *configuration);

/* Reads the settings as they are now. The caller frees `*configuration`, whatever the result. */
typedef int configuration_loader(void *context, struct configuration **configuration,
				 struct error *error);

/* Takes `configuration`, and calls `load` for another on SIGHUP. Returns the exit status. */
int supervisor_run(struct configuration *configuration, configuration_loader *load, void *context,
		   struct error *error);
