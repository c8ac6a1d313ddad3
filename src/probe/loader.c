/*
 * Loads the families that the chosen events need. Each is a BPF object of its own, so one that the
 * kernel refuses disables only itself, and they are verified side by side.
 */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "base/log.h"
#include "probe/hooks.h"
#include "probe/internal.h"

struct load {
	struct bpf_object_skeleton *skeleton;
	struct load *all; /* by family */
	pthread_t thread;
	bool has_thread;
	sem_t done;
	int result;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && log_is_verbose() ? vfprintf(stderr, format, arguments) : 0;
}

static struct bpf_map *find_map(const struct bpf_object_skeleton *skeleton, const char *name)
{
	return skeleton ? bpf_object__find_map_by_name(*skeleton->obj, name) : NULL;
}

struct bpf_map *probe_map(const struct probe *probe, const char *name)
{
	struct bpf_map *map = NULL;

	for (enum family_id id = 0; id < FAMILY_COUNT && !map; id++)
		map = find_map(probe->core->skeletons[id], name);
	return map;
}

/* The map of that name in the first earlier object that loads, which this waits for. */
static struct bpf_map *find_shared_map(struct load *load, const char *name)
{
	for (struct load *earlier = load->all; earlier < load; earlier++) {
		struct bpf_map *map = find_map(earlier->skeleton, name);

		if (!map)
			continue;
		while (sem_wait(&earlier->done))
			;
		sem_post(&earlier->done);
		if (!earlier->result && bpf_map__autocreate(map))
			return map;
	}
	return NULL;
}

static void *load_object(void *argument)
{
	struct load *load = argument;
	struct bpf_map *map;
	uint64_t start;

	bpf_object__for_each_map(map, *load->skeleton->obj) {
		struct bpf_map *shared = bpf_map__is_internal(map)
						 ? NULL
						 : find_shared_map(load, bpf_map__name(map));

		if (shared && !load->result)
			load->result = bpf_map__reuse_fd(map, bpf_map__fd(shared));
	}
	start = clock_monotonic();
	if (!load->result)
		load->result = bpf_object__load_skeleton(load->skeleton);
	log_debug("loaded %s in %s", load->skeleton->name,
		  duration_text(clock_monotonic() - start).text);
	sem_post(&load->done);
	return NULL;
}

static void load_objects(struct load loads[FAMILY_COUNT])
{
	for (struct load *load = loads; load < loads + FAMILY_COUNT; load++) {
		if (!load->skeleton)
			continue;
		load->all = loads;
		sem_init(&load->done, 0, 0);
		load->has_thread = !pthread_create(&load->thread, NULL, load_object, load);
		if (!load->has_thread)
			load_object(load);
	}
	for (struct load *load = loads; load < loads + FAMILY_COUNT; load++)
		if (load->has_thread)
			pthread_join(load->thread, NULL);
}

static bool is_wanted(const struct probe *probe, const struct family *family)
{
	for (size_t slot = 0; family && slot < probe->options.events.count; slot++)
		if (family->events & EVENT_BIT(probe->options.events.events[slot].id))
			return true;
	return false;
}

static void close_family(struct probe *probe, enum family_id id)
{
	if (probe->states[id] && family_by_id(id)->close)
		family_by_id(id)->close(probe);
	free(probe->states[id]);
	probe->states[id] = NULL;
	probe->core->skeletons[id] = NULL;
}

static int open_family(struct probe *probe, const struct family *family, struct load *load,
		       struct error *error)
{
	int err = 0;

	probe->states[family->id] = calloc(1, family->state_size ?: 1);
	if (!probe->states[family->id])
		return fail_no_memory(error);
	if (family->open)
		err = family->open(probe, &load->skeleton, error);
	if (err)
		load->skeleton = NULL;
	if (!load->skeleton)
		return err;
	hooks_prepare(*load->skeleton->obj);
	return bpf_map__set_initial_value(find_map(load->skeleton, ".rodata.family"),
					  &(uint8_t){ family->id }, 1);
}

static int start_family(struct probe *probe, const struct family *family, struct load *load,
			struct error *error)
{
	int err = load->result;

	if (!err && load->skeleton)
		err = bpf_object__attach_skeleton(load->skeleton);
	if (err)
		return fail(
			error, err,
			"the kernel refused nodeprof's %s programs: %s. --verbose shows why; please report that, with the output of 'nodeprof doctor --json'.",
			family->name, strerror(-err));
	probe->core->skeletons[family->id] = load->skeleton;
	return family->start ? family->start(probe, error) : 0;
}

static int settle(struct probe *probe, enum family_id id, int err, const struct error *why)
{
	if (err) {
		probe->core->load_errors[id] = *why;
		close_family(probe, id);
	}
	return err;
}

int loader_load(struct probe *probe, struct error *error)
{
	struct load loads[FAMILY_COUNT] = { 0 };
	struct error why = { "" };
	bool measures_something = false;

	libbpf_set_print(print_libbpf);
	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		if (!is_wanted(probe, family_by_id(id)))
			continue;
		if (settle(probe, id, open_family(probe, family_by_id(id), &loads[id], &why),
			   &why) == -EINVAL)
			return fail(error, -EINVAL, "%s", why.message);
	}
	load_objects(loads);
	for (enum family_id id = 0; id < FAMILY_COUNT && probe->states[FAMILY_CORE]; id++) {
		if (probe->states[id] &&
		    !settle(probe, id, start_family(probe, family_by_id(id), &loads[id], &why),
			    &why))
			measures_something |= family_by_id(id)->events != ALL_EVENTS;
	}
	if (measures_something)
		return 0;

	array_for_each(failure, probe->core->load_errors)
		if (failure->message[0])
			return fail(error, -EOPNOTSUPP, "%s", failure->message);
	return fail(error, -EOPNOTSUPP, "this build of nodeprof has none of those events.");
}

void loader_unload(struct probe *probe)
{
	for (enum family_id id = FAMILY_COUNT; id-- > 0;)
		close_family(probe, id);
}
