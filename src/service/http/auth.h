/* Who may ask. */
#pragma once

#include "service/http/web_request.h"
#include "service/http/listener.h"
#include "service/token.h"

enum audience {
	AUDIENCE_ANYONE,
	AUDIENCE_TOKEN,
	AUDIENCE_BROWSER, /* the token may be in the URL too */
};

struct auth {
	enum listener_reach reach;
	struct token token;
};

/* Where it is false, the refusal has been written. */
bool auth_admits(const struct auth *auth, enum audience audience, struct web_request *request);
