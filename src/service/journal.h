/* Stalls, exits and other findings, each as one line on standard error, which systemd keeps. */
#pragma once

#include "model/recording.h"

struct journal {
	struct recording *recent; /* the metrics that have not been judged yet */
	struct table told;	  /* stalls in progress and findings, which get one line each */
};

void journal_init(struct journal *journal);
void journal_free(struct journal *journal);

/* Whether `event` gets a line. */
bool journal_wants(const struct journal *journal, const struct event *event);
/* Give it every recording, in order. */
void journal_write(struct journal *journal, const struct recording *recording);
