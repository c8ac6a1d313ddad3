/* Stalls and violent ends, each as one line on standard error, which systemd keeps. */
#pragma once

#include "model/recording.h"

/* Whether `event` gets a line. */
bool journal_wants(const struct event *event);
void journal_write(const struct recording *recording);
