/* Does for the worker what needs privilege, and believes nothing that the worker says. */
#pragma once

#include "service/privilege/channel.h"
#include "service/privilege/permits.h"

/* Whether `request` may be carried out: 0, or the negative errno that refuses it. */
int broker_judge(struct permits *permits, const struct request *request);

/*
 * Receives one request, and answers it if it is a question. Returns its type, or a negative errno
 * after which the channel is of no more use.
 */
int broker_serve(struct permits *permits, int channel);
