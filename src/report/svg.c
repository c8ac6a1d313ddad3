#include "report/svg.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "format/flame_tree.h"
#include "report/summary.h"
#include "report/words.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define HEADER_HEIGHT 56
#define ROW_HEIGHT 16
#define CHARACTER_WIDTH 6.7
#define LABEL_INSET 3
#define NARROWEST_BOX 0.1

#define MAX_TITLE_LENGTH 1024
#define NEUTRAL_COLOUR 0xe4e4e7

struct swatch {
	const char *name;
	uint32_t colour;
};

static const struct swatch origin_legend[] = {
	[ORIGIN_APPLICATION] = { "your code", 0xe8a33d },
	[ORIGIN_DEPENDENCY] = { "dependencies", 0x7fbfe8 },
	[ORIGIN_NODE] = { "Node", 0x5fbf9f },
	[ORIGIN_NATIVE] = { "native", 0xb8bcc6 },
	[ORIGIN_GC] = { "GC", 0xd592bd },
	[ORIGIN_KERNEL] = { "kernel", 0xc9bd62 },
	[ORIGIN_UNKNOWN] = { "other", NEUTRAL_COLOUR },
	{ NULL },
};

static const struct swatch diff_legend[] = {
	{ "more", 0xff5a5a },
	{ "less", 0x5a8cff },
	{ "the same, or within sampling noise", NEUTRAL_COLOUR },
	{ NULL },
};

static const unsigned char zoom_script[] = {
#include "svg_zoom.inc"
};

struct graph {
	FILE *out;
	const struct recording *recording;
	const struct diff *diff; /* or NULL */
	bool is_in_page;	 /* which has the script */
	struct flame_tree tree;
	double *widths, *next_x; /* by box: its own, and where its next child starts */
	uint32_t depth;		 /* of the boxes that are wide enough to draw */
};

void svg_write_text(FILE *out, const char *text, size_t limit)
{
	for (; *text && limit; limit--) {
		uint32_t c = 0;
		size_t length = utf8_decode(text, &c);

		if (c == '<' || c == '>' || c == '&')
			fputs(c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;", out);
		else if (c < 0x20 || c == 0xfffe || c == 0xffff) /* XML cannot hold these */
			fputs("\ufffd", out);
		else
			fwrite_unlocked(text, 1, length, out);
		text += MAX(length, 1);
	}
}

/* In a diff a stack is as wide as it was or is, whichever is more, so that what is gone shows. */
static double own_width(const struct graph *graph, const struct flame_box *box)
{
	struct change change;

	if (!graph->diff)
		return (double)box->self;
	change = diff_change(graph->diff, box->baseline_self, box->self);
	return fmax(change.before, change.after);
}

static void measure(struct graph *graph)
{
	uint32_t count = graph->tree.boxes.count;
	double scale;

	for (uint32_t id = count - 1; id > FLAME_ROOT; id--) {
		const struct flame_box *box = flame_box(&graph->tree, id);

		graph->widths[id] += own_width(graph, box);
		graph->widths[box->key.parent] += graph->widths[id];
	}
	scale = graph->widths[FLAME_ROOT] > 0 ? GRAPH_WIDTH / graph->widths[FLAME_ROOT] : 0;
	for (uint32_t id = 0; id < count; id++) {
		graph->widths[id] = id == FLAME_ROOT ? GRAPH_WIDTH : graph->widths[id] * scale;
		if (graph->widths[id] >= NARROWEST_BOX)
			graph->depth = MAX(graph->depth, flame_box(&graph->tree, id)->depth);
	}
}

static uint32_t change_colour(const struct change *change)
{
	double strength =
		fabs(change->after - change->before) / fmax(change->before, change->after);
	uint32_t pale;

	if (change->verdict == CHANGE_NONE || change->verdict == CHANGE_NOISE)
		return NEUTRAL_COLOUR;
	pale = (uint32_t)(0xd7 - (0xd7 - 0x5a) * strength);
	return change->verdict == CHANGE_MORE ? 0xff0000 | pale << 8 | pale
					      : pale << 16 | (0x55 + pale * 2 / 3) << 8 | 0xff;
}

/* These write the numbers of a box's title, and return its colour. */
static uint32_t describe_change(const struct graph *graph, const struct flame_box *box)
{
	struct change change = diff_change(graph->diff, box->baseline_total, box->total);

	fprintf(graph->out, "%.2f%% before, %.2f%% after%s", 100 * change.before,
		100 * change.after, change.verdict == CHANGE_NOISE ? ", within noise" : "");
	return change_colour(&change);
}

static enum weight_unit unit_of(const struct recording *recording)
{
	return recording->profiles.count ? recording->profiles.items[0].unit : UNIT_SAMPLES;
}

static uint32_t describe_weight(const struct graph *graph, const struct flame_box *box)
{
	struct frame frame = { .kind = FRAME_MARKER };

	fprintf(graph->out, "%s, %.2f%%", weight_words(box->total, unit_of(graph->recording)).text,
		100 * share_of(box->total, flame_box(&graph->tree, FLAME_ROOT)->total));
	if (box->location != FLAME_FAILED)
		frame = stacks_location_frame(&graph->recording->stacks, box->location);
	return origin_legend[frame_origin(&frame)].colour;
}

/* Without the suffix that folded stacks give it: the colour says as much. */
static void write_label(FILE *out, const char *label, size_t limit)
{
	size_t characters = 0;

	for (const char *byte = label; *byte && characters < limit + strlen("_[j]"); byte++)
		characters += (*byte & 0xc0) != 0x80;
	if (text_ends_with(label, "_[j]") || text_ends_with(label, "_[k]") ||
	    text_ends_with(label, "_[w]"))
		characters -= strlen("_[j]");
	svg_write_text(out, label, MIN(characters, limit));
}

static void write_box(const struct graph *graph, uint32_t id, double x)
{
	const struct flame_box *box = flame_box(&graph->tree, id);
	const char *label = id == FLAME_ROOT ? "all" : flame_label(&graph->tree, box);
	double width = graph->widths[id], room = (width - 2 * LABEL_INSET) / CHARACTER_WIDTH;
	uint32_t y = HEADER_HEIGHT + box->depth * ROW_HEIGHT, colour;
	FILE *out = graph->out;

	fputs("<g class=\"box\"><title>", out);
	write_label(out, label, MAX_TITLE_LENGTH);
	fputs(" (", out);
	if (text_ends_with(label, "_[w]"))
		fputs("awaiting, ", out);
	if (box->has_inlined)
		fputs(box->has_called ? "partly inlined, " : "inlined, ", out);
	colour = graph->diff ? describe_change(graph, box) : describe_weight(graph, box);
	fprintf(out,
		")</title><rect x=\"%.4f\" y=\"%u\" width=\"%.4f\" height=\"%d\" fill=\"#%06x\"/>",
		x, y, width, ROW_HEIGHT - 1, colour);
	fprintf(out, "<text x=\"%.1f\" y=\"%u\">", x + LABEL_INSET, y + ROW_HEIGHT - 5);
	write_label(out, label, room >= 3 ? (size_t)room : 0);
	fputs("</text></g>\n", out);
}

static void write_boxes(const struct graph *graph)
{
	graph->next_x[FLAME_ROOT] = MARGIN;
	write_box(graph, FLAME_ROOT, MARGIN);
	for (uint32_t id = FLAME_ROOT; (id = flame_tree_next(&graph->tree, id));) {
		double *x = &graph->next_x[flame_box(&graph->tree, id)->key.parent];

		graph->next_x[id] = *x;
		if (graph->widths[id] >= NARROWEST_BOX)
			write_box(graph, id, *x);
		*x += graph->widths[id];
	}
}

static void write_header(const struct graph *graph)
{
	const struct recording *recording = graph->recording;
	FILE *out = graph->out;
	double x = MARGIN;

	fprintf(out, "<text x=\"%d\" y=\"22\" font-size=\"15\">", MARGIN);
	if (recording->profiles.count && !graph->diff)
		svg_write_text(out, safe_words(recording->profiles.items[0].event).text, SIZE_MAX);
	if (graph->diff)
		fprintf(out, "Before and after, %s", diff_basis_words(graph->diff));
	else
		fprintf(out, " stacks: %s",
			weight_words(recording_total_weight(recording, 0), unit_of(recording))
				.text);
	fprintf(out,
		"</text>\n<text x=\"%d\" y=\"43\" text-anchor=\"end\">Callers are above. Click a box to zoom, and \"all\" to go back.</text>\n",
		WIDTH - MARGIN);
	for (const struct swatch *swatch = graph->diff ? diff_legend : origin_legend; swatch->name;
	     swatch++) {
		fprintf(out, "<circle cx=\"%.0f\" cy=\"39\" r=\"5\" fill=\"#%06x\"/>", x + 5,
			swatch->colour);
		fprintf(out, "<text x=\"%.0f\" y=\"43\">%s</text>\n", x + 14, swatch->name);
		x += 28 + (double)strlen(swatch->name) * CHARACTER_WIDTH;
	}
}

static void write_document(const struct graph *graph)
{
	uint32_t height = HEADER_HEIGHT + (graph->depth + 1) * ROW_HEIGHT + MARGIN;

	fprintf(graph->out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" data-inset=\"%d\" data-character-width=\"%g\">\n"
		"<style>.box { cursor: pointer } .box rect { stroke: #fff; stroke-width: 0.3 } .box:hover rect { stroke: #000; stroke-width: 1 }</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, height, WIDTH, height, LABEL_INSET, CHARACTER_WIDTH);
	write_header(graph);
	write_boxes(graph);
	if (!graph->is_in_page)
		fprintf(graph->out, "<script><![CDATA[\n{%.*s}]]></script>\n",
			(int)sizeof(zoom_script), (const char *)zoom_script);
	fputs("</svg>\n", graph->out);
}

static int write_graph(struct graph *graph)
{
	int err = flame_tree_build_by_function(&graph->tree, graph->recording,
					       graph->diff ? DIFF_AFTER : 0,
					       graph->diff ? DIFF_BEFORE : 0);

	graph->widths = err ? NULL : calloc(graph->tree.boxes.count, 2 * sizeof(double));
	if (graph->widths) {
		graph->next_x = graph->widths + graph->tree.boxes.count;
		measure(graph);
		write_document(graph);
	} else {
		err = -ENOMEM;
	}
	free(graph->widths);
	flame_tree_free(&graph->tree);
	return err;
}

int svg_write(FILE *out, const struct recording *recording, const struct write_options *options,
	      struct error *error)
{
	(void)options;
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
	return write_graph(&(struct graph){ out, recording }) ? fail_no_memory(error) : 0;
}

int svg_write_diff(FILE *out, const struct diff *diff)
{
	return write_graph(&(struct graph){ out, diff->both, diff });
}

int svg_write_diff_in_page(FILE *out, const struct diff *diff)
{
	return write_graph(&(struct graph){ out, diff->both, diff, true });
}
