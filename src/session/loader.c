#include "session/loader.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "hooks/hooks.h"
#include "session/kernel_types.h"

#define DESCRIPTORS_TO_LOAD 64

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && log_is_verbose() ? vfprintf(stderr, format, arguments) : 0;
}

static struct bpf_map *find_map(const struct bpf_object_skeleton *skeleton, const char *name)
{
	return skeleton ? bpf_object__find_map_by_name(*skeleton->obj, name) : NULL;
}

/* The map of that name in the first earlier object that loads, which this waits for. */
static struct bpf_map *find_shared_map(struct load *load, const char *name)
{
	for (struct load *earlier = load->loader->loads; earlier < load; earlier++) {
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

/* False where there was no thread to be had, and the work is done already. */
static bool run_aside(pthread_t *thread, void *(*work)(void *), void *argument)
{
	if (!pthread_create(thread, NULL, work, argument))
		return true;
	work(argument);
	return false;
}

static void *load_objects(void *argument)
{
	struct bpf_object *objects[FAMILY_COUNT] = { 0 };
	struct loader *loader = argument;
	size_t count = 0;
	int err;

	array_for_each(load, loader->loads)
		if (load->skeleton)
			objects[count++] = *load->skeleton->obj;
	err = kernel_types_write(loader->types_fd, objects, count);

	array_for_each(load, loader->loads) {
		if (!load->skeleton)
			continue;
		load->loader = loader;
		load->result = err;
		sem_init(&load->done, 0, 0);
		load->has_thread = run_aside(&load->thread, load_object, load);
	}
	array_for_each(load, loader->loads)
		if (load->has_thread)
			pthread_join(load->thread, NULL);
	return NULL;
}

static void close_family(struct loader *loader, enum family_id id)
{
	struct session *session = loader->session;

	if (session->states[id] && session->families[id]->close)
		session->families[id]->close(session);
	free(session->states[id]);
	session->states[id] = NULL;
	session->objects[id] = NULL;
	loader->loads[id].skeleton = NULL;
}

static int open_family(struct session *session, const struct family *family, struct load *load)
{
	int err = 0;

	session->states[family->id] = calloc(1, family->state_size ?: 1);
	if (!session->states[family->id])
		return fail_no_memory(&load->failure);
	if (family->open)
		err = family->open(session, &load->skeleton, &load->failure);
	if (err || !load->skeleton)
		return err;
	hooks_prepare(*load->skeleton->obj);
	return bpf_map__set_initial_value(find_map(load->skeleton, ".rodata.family"),
					  &(uint8_t){ family->id }, 1);
}

int loader_begin(struct loader *loader, struct session *session, struct error *error)
{
	loader->session = session;
	libbpf_set_print(print_libbpf);
	loader->types_fd = memfd_create("kernel-types", MFD_CLOEXEC);
	if (loader->types_fd < 0)
		return fail(error, -errno, "cannot start: %s.", strerror(errno));
	snprintf(loader->types_path, sizeof(loader->types_path), "/proc/self/fd/%d",
		 loader->types_fd);
	session->open_options.sz = sizeof(session->open_options);
	session->open_options.btf_custom_path = loader->types_path;

	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		struct load *load = &loader->loads[id];
		int err = session_wants(session, id)
				  ? open_family(session, session->families[id], load)
				  : 0;

		if (err == -EINVAL)
			return fail(error, err, "%s", load->failure.message);
		if (err)
			close_family(loader, id);
		else
			load->failure.message[0] = '\0';
	}
	loader->has_thread = run_aside(&loader->thread, load_objects, loader);
	return 0;
}

static void wait_for_objects(struct loader *loader)
{
	if (loader->has_thread)
		pthread_join(loader->thread, NULL);
	loader->has_thread = false;
	file_close(&loader->types_fd);
}

/* libbpf takes a lack of them for a feature that the kernel lacks, and then fails in other ways. */
static bool lacks_descriptors(void)
{
	int held[DESCRIPTORS_TO_LOAD];
	size_t count = 0;

	while (count < ARRAY_SIZE(held) && (held[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	for (size_t i = 0; i < count; i++)
		close(held[i]);
	return count < ARRAY_SIZE(held);
}

static int start_family(struct session *session, const struct family *family, struct load *load)
{
	int err = load->result;

	if (!err && load->skeleton)
		err = bpf_object__attach_skeleton(load->skeleton);
	if (is_shortage(err))
		return fail(
			&load->failure, err,
			"cannot load nodeprof's %s programs: %s. Raise the limit, or watch fewer events.",
			family->name, strerror(-err));
	if (err && lacks_descriptors())
		return fail(
			&load->failure, err,
			"cannot load nodeprof's %s programs: %s, with few descriptors left. Raise the limit (ulimit -n); if that does not help, --verbose shows why.",
			family->name, strerror(-err));
	if (err)
		return fail(
			&load->failure, err,
			"the kernel refused nodeprof's %s programs: %s. --verbose shows why; please report that, with the output of 'nodeprof doctor --json'.",
			family->name, strerror(-err));
	return family->start ? family->start(session, &load->failure) : 0;
}

int loader_finish(struct loader *loader, struct error *error)
{
	struct session *session = loader->session;
	const char *first_failure = NULL;

	wait_for_objects(loader);
	for (enum family_id id = 0; id < FAMILY_COUNT && !loader->is_finished; id++)
		if (loader->loads[id].skeleton && !loader->loads[id].result)
			session->objects[id] = *loader->loads[id].skeleton->obj;
	for (enum family_id id = 0; id < FAMILY_COUNT && !loader->is_finished; id++) {
		if (!session->states[id])
			continue;
		if (!session->states[FAMILY_CORE] ||
		    start_family(session, session->families[id], &loader->loads[id]))
			close_family(loader, id);
		else
			loader->loads[id].failure.message[0] = '\0';
	}
	loader->is_finished = true;

	for (enum family_id id = 0; id < FAMILY_COUNT; id++) {
		if (session->states[id] && session->families[id]->events != ALL_EVENTS)
			return 0;
		if (!first_failure && loader->loads[id].failure.message[0])
			first_failure = loader->loads[id].failure.message;
	}
	return fail(error, -EOPNOTSUPP, "%s",
		    first_failure ?: "none of those events can be watched.");
}

static uint64_t skipped_runs(const struct bpf_program *program)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	if (bpf_program__expected_attach_type(program) != BPF_TRACE_RAW_TP ||
	    !bpf_program__autoload(program) ||
	    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
		return 0;
	return info.recursion_misses;
}

uint64_t loader_skipped_runs(const struct loader *loader)
{
	struct bpf_program *program;
	uint64_t count = 0;

	array_for_each(load, loader->loads)
		if (load->skeleton && loader->is_finished)
			bpf_object__for_each_program(program, *load->skeleton->obj)
				count += skipped_runs(program);
	return count;
}

void loader_unload(struct loader *loader)
{
	wait_for_objects(loader);
	for (enum family_id id = FAMILY_COUNT; id-- > 0;)
		close_family(loader, id);
}
