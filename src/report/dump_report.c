#include "report/dump_report.h"

#include "base/json_writer.h"
#include "format/jsonl/jsonl.h"
#include "report/words.h"

#define MAX_GROUPS 20
#define MAX_FRAMES 12

static const char *const state_names[] = {
	[DUMP_IDLE] = "idle",
	[DUMP_BLOCKED] = "blocked",
	[DUMP_RUNNING] = "running",
};

static void print_stack(FILE *out, const struct stacks *stacks, uint32_t stack)
{
	size_t count = 0;

	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		if (count++ < MAX_FRAMES)
			fprintf(out, "    %s\n", frame_words(&frame).text);
	}
	if (count > MAX_FRAMES)
		fprintf(out, "    and %s\n", plural_words(count - MAX_FRAMES, "more frame").text);
}

static void print_thread(FILE *out, const struct dump *dump, const struct dump_thread *thread)
{
	fprintf(out, "  %s is %s%s\n", thread->thread, state_names[thread->state],
		thread->state != DUMP_IDLE && thread->stack == STACK_EMPTY
			? ", in no JavaScript that could be read"
			: "");
	print_stack(out, &dump->stacks, thread->stack);
	if (thread->failure.message[0])
		fprintf(out, "    could not read %s\n", thread->failure.message);
}

static void print_group(FILE *out, const struct dump *dump, const struct dump_awaiting *group)
{
	const struct strings *strings = &dump->stacks.strings;

	fprintf(out, "  %s", plural_words(group->count, "call").text);
	if (group->key.route)
		fprintf(out, " for %s",
			route_words(strings_text(strings, group->key.method),
				    strings_text(strings, group->key.route))
				.text);
	if (dump->threads.count > 1)
		fprintf(out, " in %s", dump->threads.items[group->key.thread].thread);
	fputc('\n', out);
	print_stack(out, &dump->stacks, group->key.stack);
}

static void print_awaiting(FILE *out, const struct dump *dump)
{
	fputs(dump->awaiting.count ? "\nWaiting in an await\n"
				   : "\nNo async function is waiting.\n",
	      out);
	for (size_t i = 0; i < MIN(dump->awaiting.count, MAX_GROUPS); i++)
		print_group(out, dump, &dump->awaiting.items[i]);
	if (dump->awaiting.count > MAX_GROUPS)
		fprintf(out, "  and %s, which --json lists\n",
			plural_words(dump->awaiting.count - MAX_GROUPS, "smaller group").text);
	vec_for_each(thread, &dump->threads) {
		if (thread->is_approximate)
			fprintf(out,
				"  Objects moved in %s meanwhile, so the counts of short waits are approximate.\n",
				thread->thread);
		if (thread->uncounted)
			fprintf(out, "  %s in %s are past the limit, and left out.\n",
				plural_words(thread->uncounted, "more call").text, thread->thread);
	}
}

void dump_report_print(FILE *out, const struct process *process, const struct dump *dump)
{
	fprintf(out, "%s\n\nThreads\n", process_words(process).text);
	vec_for_each(thread, &dump->threads)
		print_thread(out, dump, thread);
	fputs(dump->handles.count ? "\nHandles:" : "\nHandles: none", out);
	vec_for_each(handles, &dump->handles)
		fprintf(out, "%s %s %s", handles == dump->handles.items ? "" : ",",
			count_words(handles->count).text, handles->type);
	fputc('\n', out);
	print_awaiting(out, dump);
}

static void write_thread(struct json_writer *json, const struct dump *dump,
			 const struct dump_thread *thread)
{
	json_begin_object(json, NULL);
	json_write_string(json, "thread", thread->thread);
	if (thread->tid)
		json_write_uint(json, "tid", thread->tid);
	json_write_string(json, "state", state_names[thread->state]);
	jsonl_write_stack(json, &dump->stacks, thread->stack);
	json_write_bool(json, "awaiting_is_exact",
			!thread->is_approximate && !thread->uncounted &&
				!thread->failure.message[0]);
	if (thread->failure.message[0])
		json_write_string(json, "unreadable", thread->failure.message);
	json_end_object(json);
}

static void write_group(struct json_writer *json, const struct dump *dump,
			const struct dump_awaiting *group)
{
	json_begin_object(json, NULL);
	json_write_uint(json, "count", group->count);
	json_write_string(json, "thread", dump->threads.items[group->key.thread].thread);
	if (group->key.route) {
		json_write_string(json, "method",
				  strings_text(&dump->stacks.strings, group->key.method));
		json_write_string(json, "route",
				  strings_text(&dump->stacks.strings, group->key.route));
	}
	jsonl_write_stack(json, &dump->stacks, group->key.stack);
	json_end_object(json);
}

void dump_report_write_json(FILE *out, const struct process *process, const struct dump *dump)
{
	struct json_writer json = { out };

	json_begin_object(&json, NULL);
	json_write_uint(&json, "pid", process->pid);
	json_write_string(&json, "service", process->service);
	json_begin_array(&json, "threads");
	vec_for_each(thread, &dump->threads)
		write_thread(&json, dump, thread);
	json_end_array(&json);
	json_begin_object(&json, "handles");
	vec_for_each(handles, &dump->handles)
		json_write_uint(&json, handles->type, handles->count);
	json_end_object(&json);
	json_begin_array(&json, "awaiting");
	vec_for_each(group, &dump->awaiting)
		write_group(&json, dump, group);
	json_end_array(&json);
	json_end_object(&json);
	fputc('\n', out);
}
