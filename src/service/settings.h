/* All that the command line and the configuration file decide about the service. */
#pragma once

#include "service/history/query.h"
#include "session/recorder.h"

#define DEFAULT_LISTEN_ADDRESS "127.0.0.1:19464"
#define DEFAULT_CONFIG_FILE "/etc/nodeprof/nodeprof.conf"
#define DEFAULT_USER "nodeprof"

struct history_limits {
	uint64_t bytes, age_ns;
};

/* A NULL text means its default. */
struct service_settings {
	struct recorder_options recorder;
	const char *listen;
	const char *config_file, *state_directory, *token_file;
	const char *metric_prefix;
	const char *user;
	const char *pod_logs; /* where the kubelet links its containers' logs */
	bool metrics_auth;
	struct history_limits history;
};
