#include "v8/request.h"

#include "v8/properties.h"
#include "v8/string.h"

#define WORD 8
#define MAX_WRAPPERS 2
#define SCOPES_SEARCHED 2
#define VARIABLES_SEARCHED 10
#define MAX_OTHER_MAPS (1 << 16)

void v8_requests_init(struct v8_requests *requests, struct v8_heap *reader,
		      const struct v8_object_layout *objects)
{
	*requests = (struct v8_requests){ reader, objects, SET_OF(uint64_t) };
}

void v8_requests_free(struct v8_requests *requests)
{
	table_free(&requests->other_maps);
}

static uint64_t property(struct v8_requests *requests, uint64_t object, const char *name)
{
	return v8_property(requests->reader, requests->objects, object, name);
}

/* A client's response is an IncomingMessage too, but has no method. Routers rewrite `url`. */
static struct v8_request read_message(struct v8_requests *requests, uint64_t message)
{
	struct v8_request request = { property(requests, message, "method"),
				      property(requests, message, "originalUrl") };

	if (!v8_string_length(requests->reader, request.url))
		request.url = property(requests, message, "url");
	if (!v8_string_length(requests->reader, request.method) ||
	    !v8_string_length(requests->reader, request.url))
		return (struct v8_request){};
	return request;
}

struct v8_request v8_request_of(struct v8_requests *requests, uint64_t value)
{
	for (int wrappers = 0; wrappers <= MAX_WRAPPERS; wrappers++) {
		uint64_t map = v8_field(requests->reader, value, 0);

		if (v8_type(requests->reader, value) <= requests->objects->type.global ||
		    table_find(&requests->other_maps, &map))
			break;
		if (property(requests, value, "httpVersionMajor"))
			return read_message(requests, value);
		value = property(requests, value, "raw") ?: property(requests, value, "req");
		/* Where memory runs out, this only goes slower. */
		if (!value && !v8_map_is_dictionary(requests->reader, requests->objects, map) &&
		    requests->other_maps.count < MAX_OTHER_MAPS)
			table_get(&requests->other_maps, &map);
	}
	return (struct v8_request){};
}

static bool is_inner_context(struct v8_requests *requests, uint64_t context)
{
	const __typeof__(requests->objects->type) *types = &requests->objects->type;
	int type = v8_type(requests->reader, context);

	return type >= types->first_context && type <= types->last_context &&
	       type != types->native_context && type != types->script_context;
}

struct v8_request v8_request_in_scope(struct v8_requests *requests, uint64_t context)
{
	struct v8_heap *reader = requests->reader;
	struct v8_request request = {};

	for (int depth = 0; depth < SCOPES_SEARCHED && !request.url; depth++) {
		uint64_t outer = v8_field(reader, context, V8_OUTER_CONTEXT_SLOT * WORD);
		int64_t end = MIN(reader->layout->array.data / WORD +
					  (int64_t)v8_array_length(reader, context),
				  V8_EXTENSION_SLOT + VARIABLES_SEARCHED);

		if (!is_inner_context(requests, context) || !is_inner_context(requests, outer))
			break;
		for (int64_t slot = V8_EXTENSION_SLOT; slot < end && !request.url; slot++)
			request = v8_request_of(
				requests,
				v8_variable_value(reader, requests->objects,
						  v8_field(reader, context, slot * WORD)));
		context = outer;
	}
	return request;
}
