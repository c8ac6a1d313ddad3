/*
 * Two USDT probes for JavaScript to fire. Build it beside stages.js (sys/sdt.h is in
 * systemtap-sdt-dev): cc -O2 -shared -fPIC -I"$(dirname "$(command -v node)")/../include/node"
 * probes.c -o probes.node
 */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define _SDT_HAS_SEMAPHORES 1
#include <node_api.h>
#include <sys/sdt.h>

/* A tracer raises these. While they are 0, the arguments are not even read. */
#define SEMAPHORE __attribute__((section(".probes"), visibility("hidden"))) volatile unsigned short
SEMAPHORE web_stage__start_semaphore;
SEMAPHORE web_stage__done_semaphore;

/* start(id, name) */
static napi_value start(napi_env env, napi_callback_info info)
{
	napi_value arguments[2];
	size_t count = 2;
	char name[64];
	int64_t id;

	if (web_stage__start_semaphore &&
	    napi_get_cb_info(env, info, &count, arguments, NULL, NULL) == napi_ok &&
	    napi_get_value_int64(env, arguments[0], &id) == napi_ok &&
	    napi_get_value_string_utf8(env, arguments[1], name, sizeof(name), NULL) == napi_ok)
		STAP_PROBE2(web, stage__start, id, &name[0]);
	return NULL;
}

/* done(id) */
static napi_value done(napi_env env, napi_callback_info info)
{
	napi_value argument;
	size_t count = 1;
	int64_t id;

	if (web_stage__done_semaphore &&
	    napi_get_cb_info(env, info, &count, &argument, NULL, NULL) == napi_ok &&
	    napi_get_value_int64(env, argument, &id) == napi_ok)
		STAP_PROBE1(web, stage__done, id);
	return NULL;
}

NAPI_MODULE_INIT()
{
	const napi_property_descriptor functions[] = {
		{ .utf8name = "start", .method = start },
		{ .utf8name = "done", .method = done },
	};

	napi_define_properties(env, exports, sizeof(functions) / sizeof(*functions), functions);
	return exports;
}
