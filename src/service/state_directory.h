/* --state-dir: the token, which is root's, and the history, which is the worker's. */
#pragma once

#include "service/privilege/sandbox.h"
#include "service/settings.h"
#include "service/token.h"

/* From --token-file, else from the state directory. With neither to be had, it matches nothing. */
int state_load_token(const struct service_settings *settings, struct token *token,
		     struct error *error);

/* Makes the directory that holds the stores, and lets `owner` add to it. Returns a descriptor. */
int state_open_history(const struct service_settings *settings, const struct account *owner,
		       struct error *error);

static inline const char *state_directory(const struct service_settings *settings)
{
	return settings->state_directory ?: DEFAULT_STATE_DIRECTORY;
}
