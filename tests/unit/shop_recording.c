#include "shop_recording.h"

#define PERIOD (10 * MILLISECOND)

static int must(int result)
{
	if (result < 0)
		abort();
	return result;
}

/* With no file it is native. A function is defined two lines above the one that it executes. */
uint32_t shop_call(struct recording *recording, uint32_t caller, const char *name, const char *file,
		   uint32_t line)
{
	struct frame script = { name, file, line - 2, 1, line, FRAME_JS, TIER_TURBOFAN };
	struct frame native = { .name = name };

	return must((int)stacks_push(&recording->stacks, caller, file ? &script : &native));
}

static void run(struct recording *recording, const char *thread, const char *route, uint32_t stack,
		uint64_t second)
{
	struct sample_key key = { 0, SHOP_PID, recording_intern(recording, thread),
				  recording_intern(recording, route), stack };

	for (uint64_t time = PERIOD / 2; time < SECOND; time += PERIOD) {
		struct tick tick = { SHOP_START + second * SECOND + time,
				     must(recording_add_sample(recording, &key, 1)), 1 };

		must(recording_add_tick(recording, &tick));
	}
}

static void add_stall(struct recording *recording, uint32_t stack)
{
	const struct delayed_request victim = { "GET", "/users/:id", 990 * MILLISECOND };
	struct stall stall = {
		.id = 1, .ongoing = true, .thread = "main", .method = "GET", .route = "/report/:id"
	};
	struct event event = { "stall",		  SHOP_START + 2 * SECOND,
			       900 * MILLISECOND, SHOP_PID,
			       SHOP_PID,	  stack,
			       .stall = &stall };

	must(recording_add_event(recording, &event));
	event.duration_ns = SECOND;
	stall.ongoing = false;
	stall.delayed_count = 41;
	stall.listed_count = 1;
	stall.delayed = &victim;
	must(recording_add_event(recording, &event));
}

static void add_stacks(struct recording *recording)
{
	uint32_t loop = shop_call(recording, STACK_EMPTY, "uv_run", NULL, 0);
	uint32_t entry = shop_call(recording, loop, "Builtins_JSEntry", NULL, 0);
	uint32_t emit = shop_call(recording, entry, "emit", "node:events", 500);
	uint32_t handle =
		shop_call(recording, emit, "handle", "/srv/app/node_modules/web/a.js", 95);
	uint32_t median = shop_call(recording, handle, "median", "/srv/app/stats.js", 9);
	uint32_t hostile = shop_call(recording, handle, HOSTILE_NAME, "/srv/app/odd.js", 3);
	uint32_t render = shop_call(recording, hostile, "render", "/srv/app/view.js", 22);
	uint32_t walk = STACK_EMPTY, other_line;
	struct frame frame = stacks_frame(&recording->stacks, render);

	frame.line = 25;
	frame.tier = TIER_INTERPRETER;
	other_line = must((int)stacks_push(&recording->stacks, hostile, &frame));
	for (int depth = 0; depth < 3; depth++)
		walk = shop_call(recording, walk, "walk", "/srv/app/tree.js", 5);

	run(recording, "main", "GET /report/:id", median, 2);
	run(recording, "main", "GET /users/:id", render, 5);
	run(recording, "main", "GET /users/:id", render, 6);
	run(recording, "main", "GET /users/:id",
	    shop_call(recording, other_line, "Builtins_StringAdd", NULL, 0), 7);
	run(recording, "worker-1", "", walk, 9);
	add_stall(recording, median);
}

static void observe(struct metrics *metrics, const struct series_name *name, uint64_t ns, int count)
{
	struct observations one = one_observation(ns);

	while (count--)
		must(metrics_observe(metrics, name, &one));
}

static void add_metrics(struct metrics *metrics)
{
	for (int second = 0, busy = 0; second < 10; second++) {
		busy += second == 2 || (second >= 5 && second <= 7);
		metrics->now = SHOP_START + second * SECOND;
		observe(metrics,
			SERIES(METRIC_HTTP_SERVER_DURATION, "shop", "GET", "/users/:id", "200",
			       "http"),
			2 * MILLISECOND, 100);
		observe(metrics, SERIES(METRIC_GC_DURATION, "shop", "minor"), MILLISECOND, 5);
		must(metrics_add(metrics, SERIES(METRIC_GC_TIME, "shop", "4242", "main"), 0.005));
		must(metrics_set(metrics, SERIES(METRIC_PROCESS_RESIDENT_MEMORY, "shop", "4242"),
				 80e6 + second * 1e6));
		must(metrics_set(metrics, SERIES(METRIC_LOOP_UTILIZATION, "shop", "4242", "main"),
				 busy / (second + 1.0)));
	}
	must(metrics_add(metrics, SERIES(METRIC_LOST_SAMPLES, "shop"), 3));
	must(metrics_add(metrics, SERIES(METRIC_OVERHEAD, "shop"), 0.025));
}

struct recording *shop_recording(void)
{
	struct recording *recording = recording_new();

	if (!recording)
		abort();
	recording->start = SHOP_START;
	recording->end = SHOP_START + 10 * SECOND;
	must(recording_add_process(recording, &(struct process){ SHOP_PID, "shop", "22.1.0" }));
	must(recording_add_profile(recording, &(struct profile){ "cpu", UNIT_SAMPLES, PERIOD }));
	add_stacks(recording);
	add_metrics(&recording->metrics);
	recording_sort(recording);
	return recording;
}
