/* The live page, and what it fetches: any range of history, up to this moment. */
#pragma once

#include "service/http/site.h"

void page_api_page(const struct site *site, struct exchange *exchange);
void page_api_services(const struct site *site, struct exchange *exchange);
void page_api_recording(const struct site *site, struct exchange *exchange);
void page_api_download(const struct site *site, struct exchange *exchange);
