#include "session/dump.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "events/socket/path_router.h"
#include "session/dump_threads.h"
#include "v8/awaiting.h"
#include "v8/uv_handles.h"

#define HANDLE_TRIES 100

struct dumping {
	struct v8_process *process;
	struct dump *dump;
	struct symbolizer *symbolizer;
	struct path_router *router;
	struct table groups; /* of struct dump_awaiting */
	uint64_t handles[UV_HANDLE_TYPES];
	struct stack_record record;
};

static void warn(void *context, const char *message)
{
	(void)context;
	log_warning("%s", message);
}

static void count_handles(struct dumping *dumping, const struct v8_thread *thread,
			  struct dump_thread *dumped)
{
	struct v8_heap reader = { &dumping->process->target->memory, &dumping->process->layout };
	int err = -EAGAIN;

	for (int tries = 0; err == -EAGAIN && tries < HANDLE_TRIES; tries++)
		err = uv_handles_count(&reader, &thread->isolate, dumping->handles);
	if (err)
		error_describe(&dumped->failure, "its handles (%s)",
			       err == -EAGAIN ? "they change too fast" : strerror(-err));
}

static void list_frames(struct dumping *dumping, const struct v8_awaiting *awaiting,
			const struct v8_awaiting_call *call)
{
	struct stack_record *record = &dumping->record;

	record->user_count = 1;
	for (; call && record->user_count < MAX_USER_FRAMES;
	     call = table_find(&awaiting->calls, &call->awaiter))
		record->user[record->user_count++] = (struct raw_frame){ .v8 = call->frame };
	record->flags = call ? STACK_TRUNCATED : 0;
}

static int add_chain(struct dumping *dumping, const struct v8_awaiting *awaiting,
		     const struct v8_awaiting_call *innermost)
{
	const struct v8_awaiting_call *request = v8_awaiting_request(awaiting, innermost);
	const char *route = request ? path_router_route(dumping->router, request->url) : NULL;
	struct stacks *stacks = &dumping->dump->stacks;
	struct dump_awaiting_key key = {
		dumping->dump->threads.count - 1,
		strings_intern(&stacks->strings,
			       route ? path_router_method(request->method) : NULL),
		strings_intern(&stacks->strings, route),
	};
	struct dump_awaiting *group;

	list_frames(dumping, awaiting, innermost);
	key.stack = dump_name_stack(dumping->symbolizer, &dumping->record, stacks);
	if (key.method == STRING_FAILED || key.route == STRING_FAILED ||
	    key.stack == STACK_FAILED || !(group = table_get(&dumping->groups, &key)))
		return -ENOMEM;
	group->count++;
	return 0;
}

static int count_awaiting(struct dumping *dumping, const struct v8_thread *thread,
			  struct dump_thread *dumped)
{
	struct v8_awaiting awaiting = {};
	struct v8_source source;
	struct error reason;
	int err = v8_thread_source(dumping->process, thread, &source, &reason);

	if (!err && (err = v8_awaiting_find(&source, &awaiting)))
		error_describe(&reason, "%s", strerror(-err));
	if (err)
		error_describe(&dumped->failure, "its async functions (%s)", reason.message);
	/* Names are cached by thread, so one without an id is given a number that no thread has. */
	dumping->record.record = (struct record){
		.tid = dumped->tid ?: UINT32_MAX - dumping->dump->threads.count,
		.time = clock_monotonic(),
	};
	if (awaiting.primer.kind) {
		struct frame frames[MAX_INLINED_FRAMES];

		list_frames(dumping, &awaiting,
			    &(struct v8_awaiting_call){ .frame = awaiting.primer });
		symbolizer_name(dumping->symbolizer, &dumping->record, 1, frames);
	}
	table_for_each(struct v8_awaiting_call, call, &awaiting.calls)
		if (!err && !call->is_awaiter)
			err = add_chain(dumping, &awaiting, call);
	dumped->is_approximate = awaiting.is_approximate;
	dumped->uncounted = awaiting.uncounted;
	v8_awaiting_free(&awaiting);
	return err == -ENOMEM ? err : 0;
}

static int compare_groups(const void *left, const void *right)
{
	const struct dump_awaiting *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

static int dump_threads(struct dumping *dumping)
{
	struct dump *dump = dumping->dump;

	vec_for_each(thread, &dumping->process->threads) {
		struct dump_thread *dumped;
		int err;

		if (!vec_push(&dump->threads, (struct dump_thread){}))
			return -ENOMEM;
		dumped = &dump->threads.items[dump->threads.count - 1];
		v8_thread_label(dumping->process, thread, dumped->thread, sizeof(dumped->thread));
		count_handles(dumping, thread, dumped);
		err = dump_look_at_thread(dumping->process, thread, dumping->symbolizer,
					  &dump->stacks, dumped)
			      ?: count_awaiting(dumping, thread, dumped);
		if (err)
			return err;
	}
	for (size_t type = 0; type < UV_HANDLE_TYPES; type++)
		if (dumping->handles[type] &&
		    !vec_push(&dump->handles, (struct dump_handles){ uv_handle_name(type),
								     dumping->handles[type] }))
			return -ENOMEM;
	table_for_each(struct dump_awaiting, group, &dumping->groups)
		if (!vec_push(&dump->awaiting, *group))
			return -ENOMEM;
	vec_sort(&dump->awaiting, compare_groups);
	return 0;
}

int dump_take(struct v8_process *process, struct dump *dump, struct error *error)
{
	struct dumping dumping = { process, dump, .router = path_router_new(NULL, 0),
				   .groups = TABLE_OF(struct dump_awaiting, key) };
	int err = v8_process_find_threads(process, error)
			  ?: symbolizer_open(
				     process->target,
				     &(struct symbolizer_options){ SYMBOLS_HEAP, .warn = warn },
				     &dumping.symbolizer, error);

	if (!err && (!dumping.router || dump_threads(&dumping)))
		err = fail_no_memory(error);
	if (!err && target_has_exited(process->target))
		err = fail(error, -ESRCH, "process %d has exited.", process->target->id.pid);
	symbolizer_close(dumping.symbolizer);
	path_router_free(dumping.router);
	table_free(&dumping.groups);
	return err;
}
