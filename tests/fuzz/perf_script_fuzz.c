#include "format/perf_script/perf_script.h"
#include "fuzz/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_recognised(perf_script_recognises, data, size);
}
