/* An addon whose export is a function that forks: a sleeping copy of Node costs far less than a new
 * one. */
#include <node_api.h>
#include <unistd.h>

static napi_value clone_process(napi_env env, napi_callback_info)
{
	pid_t child = fork();
	napi_value pid;

	while (!child)
		pause();
	napi_create_int32(env, child, &pid);
	return pid;
}

NAPI_MODULE_INIT()
{
	napi_create_function(env, nullptr, 0, clone_process, nullptr, &exports);
	return exports;
}
