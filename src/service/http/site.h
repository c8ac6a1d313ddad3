/* What the endpoints answer from. */
#pragma once

#include "format/format.h"
#include "service/http/auth.h"
#include "service/hub.h"

struct site {
	struct hub *hub;
	struct write_options options;
	struct auth auth;
	int shelf_fd; /* -1 where there is no history */
};
