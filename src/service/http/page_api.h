/*
 * The live page, and what it fetches: any range of history up to this moment, from every store
 * that `report` reads. Times are Unix milliseconds. A refusal is one plain sentence.
 */
#pragma once

#include "service/http/site.h"

void page_api_page(const struct site *site, struct web_request *request);

/*
 * /api/services gives {"services": [NAME...], "running": [...], "oldest": MS, "now": MS}.
 * `services` are sorted, and include those that have ended. It reads no history, and so can be
 * polled.
 */
void page_api_services(const struct site *site, struct web_request *request);

/*
 * /api/recording?from=MS&to=MS&service=GLOB gives html_write_data() of that range, which is
 * `coverage.asked`. A range without data is no error: it has no watches. A wrong range gives 400.
 *
 * Every stall that overlaps the range is there, with its whole length, for as long as history
 * lasts. So a link to one needs only its pid and its start: ask for any range around that time, and
 * take the stall of that pid that holds the time, give or take a few milliseconds.
 *
 * Ranges of over an hour have no ticks. To narrow their stacks, ask for the narrower range.
 */
void page_api_recording(const struct site *site, struct web_request *request);

/*
 * /api/download takes the same, `format` (an extension, such as pb.gz or nodeprof), and the
 * `event`, `route`, `pid` and `thread` of files/excerpt.h. A file that would be empty is refused
 * with 404.
 */
void page_api_download(const struct site *site, struct web_request *request);
