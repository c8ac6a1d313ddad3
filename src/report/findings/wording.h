/* The words of every finding, for the terminal, `top`, the page, the journal and JSON. */
#pragma once

#include "report/findings/finding.h"

#define MAX_FINDING_LINES 8
#define MAX_FINDING_LINE 1280

/* A headline, then details. A target's text in them is already escaped. */
struct finding_text {
	char lines[MAX_FINDING_LINES][MAX_FINDING_LINE];
	size_t count;
};

/* Where the recording has one process, whatever shows it has named that already. */
void finding_word(const struct recording *recording, const struct finding *finding,
		  struct finding_text *text);
/* This names the subject in any case. */
void finding_word_alone(const struct recording *recording, const struct finding *finding,
			struct finding_text *text);
