/* The figures of memory, each of the service's heap or process that has most. */
#include <math.h>

#include "report/diff/reader.h"
#include "report/findings/findings.h"
#include "report/trends.h"

#define SHORTEST_GROWTH (4 * SECOND)

static void raise_to(struct figure *figure, double value)
{
	figure->value = fmax(figure->value, value);
}

/* The lowest readings of a heap in the first and the last third of its time. */
struct floors {
	double early, late;
};

static void find_floors(const struct trends *trends, struct floors *floors)
{
	table_for_each(const struct point, point, &trends->metrics->timeline.points) {
		const struct trend *trend = &trends->all[point->key.series];
		uint64_t third = (trend->last_time - trend->first_time) / 3;
		struct floors *floor = &floors[point->key.series];

		if (point->key.time <= trend->first_time + third)
			floor->early =
				floor->early ? fmin(floor->early, point->value) : point->value;
		if (point->key.time >= trend->last_time - third)
			floor->late = floor->late ? fmin(floor->late, point->value) : point->value;
	}
}

/* Young garbage comes and goes above the floor, but old garbage raises that too. */
static void bound_growth(struct figure *figure, const struct floors *floors, uint64_t time)
{
	figure->is_bound = true;
	raise_to(figure, (floors->late - floors->early) * MINUTE / ((double)time * 2 / 3));
}

static void read_gauges(struct reader *reader, const struct trends *trends,
			const struct floors *floors)
{
	table_for_each(const struct series, series, &reader->metrics->series) {
		const struct floors *floor = &floors[table_index(&reader->metrics->series, series)];
		const char *service = strings_text(&reader->metrics->strings, series->key.service);
		const struct trend *trend = trend_of(trends, series);
		uint64_t time = trend->last_time - trend->first_time;
		enum metric_id metric = series->key.metric;

		if (metric == METRIC_PROCESS_RESIDENT_MEMORY)
			raise_to(figure_of(reader, MEASURE_RESIDENT, (struct owner){ service }),
				 trend->peak);
		else if (metric == METRIC_HEAP_LIVE)
			raise_to(figure_of(reader, MEASURE_ALIVE, (struct owner){ service }),
				 series->value);
		else if ((metric == METRIC_HEAP_USED || metric == METRIC_EXTERNAL_MEMORY) &&
			 time >= SHORTEST_GROWTH)
			bound_growth(figure_of(reader, MEASURE_LEAK, (struct owner){ service }),
				     floor, time);
	}
}

/* A leak's rate is the one in its finding, which rests on what was alive. */
static void read_leaks(struct reader *reader)
{
	struct findings findings;

	reader->out_of_memory |= findings_collect(reader->recording, &findings) != 0;
	vec_for_each(finding, &findings.list) {
		struct figure *figure;

		if (finding->rule != RULE_MEMORY_GROWTH)
			continue;
		figure =
			figure_of(reader, MEASURE_LEAK, (struct owner){ finding->subject.service });
		if (!figure->has_finding)
			*figure = (struct figure){ .is_known = true, .has_finding = true };
		raise_to(figure, 60 * (double)finding->bytes_per_second);
	}
	findings_free(&findings);
}

void read_memory(struct reader *reader)
{
	struct floors *floors = calloc(reader->metrics->series.count + 1, sizeof(*floors));
	struct trends trends;

	if (trends_compute(&trends, reader->metrics) || !floors) {
		reader->out_of_memory = true;
	} else {
		find_floors(&trends, floors);
		read_gauges(reader, &trends, floors);
		read_leaks(reader);
	}
	trends_free(&trends);
	free(floors);
}
