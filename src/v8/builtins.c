#include "v8/builtins.h"

#include <string.h>

#include "base/text.h"
#include "v8/embedded_blob.h"

#define BUILTIN_PREFIX "Builtins_"
#define C_ENTRY_SIZE 160
#define MICROTASK_LOOP_HEAD 256
/* The roots that change are listed after some hundreds that do not. */
#define FIRST_MUTABLE_ROOT 0x400
#define LAST_MUTABLE_ROOT 0x8000

struct survey {
	uint64_t start, end, c_entry, microtask_loop, microtask_loop_size;
};

static int note_builtin(const struct symbol *symbol, void *context)
{
	struct survey *survey = context;

	if (symbol->name[0] != 'B' || !text_starts_with(symbol->name, BUILTIN_PREFIX))
		return 0;
	if (!survey->start || symbol->address < survey->start)
		survey->start = symbol->address;
	survey->end = MAX(survey->end, symbol->address + symbol->size);
	if (text_starts_with(symbol->name, BUILTIN_PREFIX "CEntry_Return1_") &&
	    text_ends_with(symbol->name, "ArgvOnStack_NoBuiltinExit"))
		survey->c_entry = symbol->address;
	if (strcmp(symbol->name, BUILTIN_PREFIX "RunMicrotasks") == 0) {
		survey->microtask_loop = symbol->address;
		survey->microtask_loop_size = symbol->size;
	}
	return 0;
}

/* CEntry's first store of the frame pointer through the root register. */
static int32_t find_c_entry_fp(const uint8_t code[C_ENTRY_SIZE])
{
#ifdef __aarch64__
	uint32_t words[C_ENTRY_SIZE / 4];

	memcpy(words, code, sizeof(words));
	for (size_t i = 0; i + 1 < ARRAY_SIZE(words); i++) {
		uint32_t immediate = words[i] >> 10 & 0xfff;

		if ((words[i] & 0xffc003ff) == 0xf900035d) /* str x29, [x26, #N] */
			return immediate * 8;
		if ((words[i] & 0xffc003e0) == 0x91000340 && /* add xT, x26, #N; str x29, [xT] */
		    words[i + 1] == (0xf900001d | (words[i] & 31) << 5))
			return immediate;
	}
#else
	for (size_t i = 0; i + 7 <= C_ENTRY_SIZE; i++) {
		int32_t offset;

		memcpy(&offset, code + i + 3, sizeof(offset));
		if (memcmp(code + i, "\x49\x89\xad", 3) == 0) /* mov %rbp, N(%r13) */
			return offset;
		if (memcmp(code + i, "\x49\x89\x6d", 3) == 0) /* the same with a short N */
			return (int8_t)code[i + 3];
	}
#endif
	return 0;
}

/* RunMicrotasks's first store through the root register. */
static uint32_t find_current_microtask(const uint8_t code[MICROTASK_LOOP_HEAD])
{
#ifdef __aarch64__
	for (size_t i = 0; i + 4 <= MICROTASK_LOOP_HEAD; i += 4) {
		uint32_t word, offset;

		memcpy(&word, code + i, sizeof(word));
		offset = (word >> 10 & 0xfff) * 8;
		if ((word & 0xffc003e0) == 0xf9000340 && /* str xN, [x26, #OFFSET] */
		    offset >= FIRST_MUTABLE_ROOT)
			return offset;
	}
#else
	for (size_t i = 0; i + 7 <= MICROTASK_LOOP_HEAD; i++) {
		uint32_t offset;

		memcpy(&offset, code + i + 3, sizeof(offset));
		if ((code[i] & 0xfb) == 0x49 && code[i + 1] == 0x89 && /* mov %rN, OFFSET(%r13) */
		    (code[i + 2] & 0xc7) == 0x85 && offset >= FIRST_MUTABLE_ROOT &&
		    offset <= LAST_MUTABLE_ROOT && offset % 8 == 0)
			return offset;
	}
#endif
	return 0;
}

static void read_microtask_loop(struct binary *binary, const struct survey *survey,
				struct v8_builtins *builtins)
{
	uint8_t code[MICROTASK_LOOP_HEAD];

	if (!survey->microtask_loop ||
	    binary_read(binary, survey->microtask_loop, code, sizeof(code)))
		return;
	builtins->current_microtask = find_current_microtask(code);
	if (!builtins->current_microtask)
		return;
	builtins->microtask_loop = survey->microtask_loop;
	builtins->microtask_loop_size = survey->microtask_loop_size;
}

static int compare_builtins(const void *left, const void *right)
{
	return COMPARE(((const struct v8_builtin *)left)->start,
		       ((const struct v8_builtin *)right)->start);
}

bool v8_builtins_find(const struct module *node, struct memory *memory,
		      struct v8_builtins *builtins)
{
	struct survey survey = {};
	uint8_t code[C_ENTRY_SIZE];

	if (binary_has_all_symbols(node->binary))
		binary_for_each_symbol(node->binary, SYMBOLS_ALL, note_builtin, &survey);
	if (!survey.start && !embedded_blob_list(node, memory, builtins)) {
		v8_builtins_free(builtins);
		return false;
	}
	vec_sort(&builtins->listed, compare_builtins);
	vec_for_each(builtin, &builtins->listed)
		note_builtin(&(struct symbol){ builtin->name, builtin->start, builtin->size },
			     &survey);

	builtins->start = survey.start;
	builtins->end = survey.end;
	if (survey.c_entry && !binary_read(node->binary, survey.c_entry, code, sizeof(code)))
		builtins->c_entry_fp = find_c_entry_fp(code);
	read_microtask_loop(node->binary, &survey, builtins);
	return true;
}

void v8_builtins_free(struct v8_builtins *builtins)
{
	vec_for_each(builtin, &builtins->listed)
		free(builtin->name);
	vec_free(&builtins->listed);
}

static int compare_to_builtin(const void *key, const void *item)
{
	const struct v8_builtin *builtin = item;
	const uint64_t *address = key;

	return *address < builtin->start ? -1 : *address - builtin->start >= builtin->size;
}

const char *v8_builtin_at(const struct v8_builtins *builtins, uint64_t address)
{
	const struct v8_builtin *builtin = NULL;

	if (builtins->listed.count)
		builtin = bsearch(&address, builtins->listed.items, builtins->listed.count,
				  sizeof(*builtin), compare_to_builtin);
	return builtin ? builtin->name : NULL;
}
