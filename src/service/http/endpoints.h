/* What the service answers, by path. */
#pragma once

#include "service/http/site.h"

#define MAX_PROFILE_SECONDS 600

struct endpoints {
	struct site site;
	bool metrics_need_token;
};

/* `context` is a struct endpoints. */
void endpoints_answer(struct web_request *request, void *context);
