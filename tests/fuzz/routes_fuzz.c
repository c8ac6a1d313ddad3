/*
 * The first line is a --route pattern and the others are paths. Each keeps the name that it got,
 * until a fold.
 */
#include "unit/route_driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *rest = text;
	const char *pattern = strsep(&rest, "\n");
	struct router router;

	if (!pattern)
		return 0;
	router_open(&router, &pattern, !route_pattern_check(pattern, NULL));
	if (router.patterns.count && template_of(&router, pattern) != pattern)
		abort();
	while (rest) {
		const char *path = strsep(&rest, "\n"), *template = template_of(&router, path);

		if (!template || template != template_of(&router, path))
			abort();
		if (!answer(&router, path, strlen(path) % 4 ? 200 : 404) &&
		    template != template_of(&router, path))
			abort();
	}
	router_close(&router);
	free(text);
	return 0;
}
