/* Time that threads sleep. Its lines are plain line_records. */
#pragma once

enum offcpu_tally {
	TALLY_SLEEP, /* labels: tid */
};

enum offcpu_drop {
	DROP_SLEEP_TOO_FREQUENT,
	DROP_SLEEP_NO_MEMORY,
};
