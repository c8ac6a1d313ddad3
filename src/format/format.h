/* What the writers and readers of every format share. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "format/input.h"
#include "model/recording.h"

struct write_options {
	const char *metric_prefix; /* or NULL */
	bool pod_labels; /* a service named NAMESPACE/POD/CONTAINER also gets those labels, and
			    `workload` */
	bool labels_service_only; /* of pprof samples: a store makes a series of each set of labels
				   */
};
