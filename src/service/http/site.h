/* What the endpoints answer from. */
#pragma once

#include "format/format.h"
#include "service/history/query.h"
#include "service/http/auth.h"
#include "service/hub.h"

struct site {
	struct hub *hub;
	struct write_options options;
	struct auth auth;
	struct history_place history;
};
