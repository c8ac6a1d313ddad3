/* What the readers of a recording's figures share. */
#pragma once

#include "base/clock.h"
#include "report/diff/measure.h"
#include "report/words.h"

#define MINUTE (60 * SECOND)

/* Reads one side. */
struct reader {
	struct measures *measures;
	const struct recording *recording;
	const struct metrics *metrics;
	enum diff_side side;
	/* Where each side has one service, they are the same one, whatever they are called. */
	bool names_services;
	bool out_of_memory;
	struct figure spare; /* takes what there was no memory for */
};

/* Whom a figure is of. What it is not of in particular is NULL. */
struct owner {
	const char *service, *route, *statement;
};

/* Makes it, and calls it known. The pointer holds until the next call. */
struct figure *figure_of(struct reader *reader, enum measure_id id, struct owner owner);
/* Of the same service as `like`, and with its route and statement where asked. Or NULL. */
const struct figure *related_figure(const struct reader *reader, const struct measure *like,
				    enum measure_id id, bool of_route, bool of_statement);

void add_durations(struct reader *reader, struct figure *figure, const struct histogram *durations);
/* To the measure `p50`, and to the p99 that follows it. */
void add_latencies(struct reader *reader, enum measure_id p50, struct owner owner,
		   const struct histogram *durations);
/* It is unknown where `size` is 0. */
void set_rate(struct figure *figure, double count, double size);
void add_to_rate(struct figure *figure, double count, double size);

bool was_measured(const struct reader *reader, const char *service, const char *event);
/* "GET /users/:id", for a series of HTTP or gRPC; "" where it has no route. */
struct words route_of(const struct series_name *name);

void read_routes(struct reader *reader);
void read_statements(struct reader *reader);
/* Once all else is read, of both sides. */
void estimate_calls(struct reader *reader);
void read_memory(struct reader *reader);
