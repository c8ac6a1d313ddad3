#include "v8/frames.h"

#include "v8/function.h"

#define WORD 8
/* In words from the frame pointer. */
#define RETURN_ADDRESS 1
#define CONTEXT_OR_MARKER (-1)
#define FUNCTION (-2)
#define BYTECODE_ARRAY (-4)
#define BYTECODE_OFFSET (-5)
#define MAX_MARKER 128

struct walk {
	struct v8_heap *reader;
	const struct v8_object_layout *objects;
	const struct thread_sample *sample;
	struct stack_record *record;
};

static uint64_t slot(const struct walk *walk, uint64_t fp, int index)
{
	uint64_t at = (fp - walk->sample->sp) / WORD + index;

	return fp % WORD == 0 && at < walk->sample->word_count ? walk->sample->words[at] : 0;
}

static bool read_frame(const struct walk *walk, uint64_t fp, struct v8_frame *frame)
{
	struct v8_heap *reader = walk->reader;
	int context = v8_type(reader, slot(walk, fp, CONTEXT_OR_MARKER));
	uint64_t shared =
		v8_field(reader, slot(walk, fp, FUNCTION), reader->layout->function.shared);
	uint64_t offset = slot(walk, fp, BYTECODE_OFFSET);

	*frame = (struct v8_frame){ shared, v8_shared_id(reader, shared),
				    .kind = V8_FRAME_FUNCTION };
	if (v8_is_smi(offset) &&
	    v8_type(reader, slot(walk, fp, BYTECODE_ARRAY)) == reader->layout->type.bytecode)
		frame->bytecode_offset = v8_smi(offset);
	return context >= walk->objects->type.first_context &&
	       context <= walk->objects->type.last_context && frame->id.script;
}

/* Where native code has no frame pointers, `fp` is any number, and the chain then ends nowhere. */
static bool follow(const struct walk *walk, uint64_t fp, uint64_t pc)
{
	const struct thread_sample *sample = walk->sample;
	struct stack_record *record = walk->record;
	uint64_t end = sample->sp + sample->word_count * WORD;

	/* The first frame is the one whose pc is no return address; it is left empty unless so. */
	record->user[0] = (struct raw_frame){};
	record->user_count = 1;
	record->flags = 0;
	for (bool is_top = pc == sample->pc, has_frames = false; fp >= sample->sp; is_top = false) {
		uint64_t caller = slot(walk, fp, 0);
		struct v8_frame frame;

		if (fp >= end || record->user_count == MAX_USER_FRAMES) {
			record->flags = STACK_TRUNCATED;
			return has_frames && fp < end + MIB;
		}
		if (has_frames && v8_is_entry_marker(slot(walk, fp, CONTEXT_OR_MARKER)))
			return true;
		if (read_frame(walk, fp, &frame)) {
			/* The interpreter keeps the innermost offset in a register. */
			frame.bytecode_offset = is_top ? 0 : frame.bytecode_offset;
			record->user[is_top ? 0 : record->user_count++] =
				(struct raw_frame){ pc, frame };
			has_frames = true;
		}
		if (caller <= fp)
			break;
		pc = slot(walk, fp, RETURN_ADDRESS);
		fp = caller;
	}
	return false;
}

bool v8_frames_read(struct v8_heap *reader, const struct v8_object_layout *objects,
		    const struct thread_sample *sample, const v8_words *isolate_words,
		    struct stack_record *record)
{
	const struct walk walk = { reader, objects, sample, record };

	if (sample->fp && follow(&walk, sample->fp, sample->pc))
		return true;
	/* In native code, the isolate points at the frame through which JavaScript was left. */
	vec_for_each(word, isolate_words) {
		uint64_t marker = slot(&walk, *word, CONTEXT_OR_MARKER);

		if (marker && marker < MAX_MARKER && marker % 2 == 0 &&
		    !v8_is_entry_marker(marker) &&
		    follow(&walk, slot(&walk, *word, 0), slot(&walk, *word, RETURN_ADDRESS)))
			return true;
	}
	return false;
}
