/* What follows "usdt:": PROVIDER:NAME[..NAME2][:join=N[/M]][:label=N], with arguments from 1. */
#pragma once

#include "call.h"
#include "family/event_set.h"

struct usdt_request {
	char provider[MAX_EVENT_TEXT], start[MAX_EVENT_TEXT];
	char end[MAX_EVENT_TEXT]; /* empty for a single probe */
	struct usdt_choice choice;
};

int usdt_request_parse(const char *text, struct usdt_request *request, struct error *error);
