/*
 * The headers of an HTTP/2 frame, decoded, at the moment that it is sent or has been received.
 *
 * One that is sent points to them. Those that were received wait in a vector of Node's Http2Stream,
 * which its Http2Session keeps in an unordered_map. Where these two lie in their objects varies
 * with the version, so each is searched for once, and known by holding this very stream and its
 * headers.
 */
#pragma once

#include "net/hook_call.bpf.h"
#include "net/node_streams.bpf.h"

/* Of `base` and `len` in nghttp2_rcbuf, and of `nva` and `nvlen` in nghttp2_headers. */
#define RCBUF_TEXT_OFFSET 16
#define FRAME_FIELDS_OFFSET 40
/* Node accepts no more by default. */
#define MAX_FIELDS 128
#define MAX_OBJECT_WORDS 255
#define MAX_BUCKET_LENGTH 16
#define FLOAT_ONE 0x3f800000

struct span {
	uint64_t address, length;
};

/* nghttp2_nv */
struct sent_header {
	uint64_t name, value, name_length, value_length, flags;
};

/* Node's Http2Header. Its name and its value are each an nghttp2_rcbuf. */
struct received_header {
	uint64_t before_name[3], name, before_value[2], value, rest[2];
};

/* libstdc++'s std::unordered_map<int32_t, BaseObjectPtr<Http2Stream>>. */
struct stream_map {
	uint64_t buckets, bucket_count, first, count;
	uint32_t max_load_factor;
};

struct stream_map_node {
	uint64_t next;
	uint32_t id;
	uint64_t stream;
};

static __always_inline struct span span_at(uint64_t address)
{
	struct span span;

	bpf_probe_read_user(&span, sizeof(span), (void *)address);
	return span;
}

/* Leaves the stream with that id in `*stream`, if the map at `address` is one and has it. */
GLOBAL_FUNCTION int find_stream(uint64_t address, uint32_t id, uint64_t *stream)
{
	struct stream_map_node node;
	struct stream_map map;

	if (!stream || bpf_probe_read_user(&map, sizeof(map), (void *)address) ||
	    map.max_load_factor != FLOAT_ONE || !map.count || map.count > map.bucket_count)
		return false;
	/* A bucket points to the node before its first. */
	node.next = user_word(user_word(map.buckets + id % map.bucket_count * 8));
	KEEP_ROLLED
	for (int i = 0; i < MAX_BUCKET_LENGTH; i++) {
		if (!node.next || bpf_probe_read_user(&node, sizeof(node), (void *)node.next))
			return false;
		*stream = node.stream;
		if (node.id == id)
			return true;
	}
	return false;
}

/* Fills in where the headers are, if the std::vector at `address` is one of headers. */
GLOBAL_FUNCTION int find_headers(uint64_t address, struct http2_fields *fields, int is_known)
{
	struct span vector = span_at(address); /* its start and its end */
	uint64_t size = vector.length - vector.address, name;

	if (!fields || vector.address < LOWEST_ADDRESS || size % sizeof(struct received_header) ||
	    size > UINT16_MAX * sizeof(struct received_header))
		return false;
	fields->list = vector.address;
	fields->count = size / sizeof(struct received_header);
	if (is_known || !size)
		return is_known;
	name = user_word(vector.address + offsetof(struct received_header, name));
	return STARTS_WITH(user_word(user_word(name + RCBUF_TEXT_OFFSET)), ":");
}

struct place_search {
	struct hook_call *hit;
	struct node_places *places;
};

static long try_stream_map(uint32_t word, struct place_search *search)
{
	struct hook_call *hit = search->hit;

	if (!find_stream(hit->arguments[2] + 8ULL * word, hit->frame.stream_id, &hit->stream))
		return 0;
	search->places->streams = word;
	return 1;
}

static long try_header_vector(uint32_t word, struct place_search *search)
{
	if (!find_headers(search->hit->stream + 8ULL * word, &search->hit->fields, false))
		return 0;
	search->places->headers = word;
	return 1;
}

/* Returns false where Node's objects are not as expected. A stream that has gone has no headers. */
GLOBAL_FUNCTION int find_received_headers(struct hook_call *hit, struct node_places *places)
{
	struct place_search search = { hit, places };

	if (!hit || !places)
		return false;
	if (!places->streams)
		bpf_loop(MAX_OBJECT_WORDS, try_stream_map, &search, 0);
	if (!find_stream(hit->arguments[2] + 8ULL * places->streams, hit->frame.stream_id,
			 &hit->stream))
		return places->streams;
	if (!places->headers)
		bpf_loop(MAX_OBJECT_WORDS, try_header_vector, &search, 0);
	return places->headers &&
	       find_headers(hit->stream + 8ULL * places->headers, &hit->fields, true);
}

static __always_inline uint8_t read_method(struct span value)
{
	uint64_t name[METHOD_SIZE / 8] = {};

	if (value.length < METHOD_SIZE)
		bpf_probe_read_user(name, bounded(value.length, METHOD_SIZE),
				    (void *)value.address);
	return http_method_of(name[0], name[1]);
}

static __always_inline uint16_t read_status(struct span value)
{
	uint8_t digits[3];

	if (value.length != sizeof(digits) ||
	    bpf_probe_read_user(digits, sizeof(digits), (void *)value.address))
		return 0;
	return (digits[0] & 15) * 100 + (digits[1] & 15) * 10 + (digits[2] & 15);
}

static __always_inline bool read_is_event_stream(struct span value)
{
	uint8_t type[24] __attribute__((aligned(8)));

	return value.length >= 17 && !bpf_probe_read_user(type, 17, (void *)value.address) &&
	       is_event_stream(type);
}

/* "application/grpc", alone or before a "+" or a ";". gRPC-Web has its status in the body. */
static __always_inline bool read_is_grpc(struct span value)
{
	struct {
		uint64_t words[2];
		char next;
	} type = { .next = ';' };

	if (value.length < sizeof(type.words))
		return false;
	bpf_probe_read_user(&type, sizeof(type.words) + (value.length > sizeof(type.words)),
			    (void *)value.address);
	return type.words[0] == WORD_OF("applicat") && type.words[1] == WORD_OF("ion/grpc") &&
	       (type.next == ';' || type.next == '+');
}

/* Up to eight digits. Negative for anything else. */
GLOBAL_FUNCTION int read_decimal(uint64_t address, uint64_t length)
{
	uint64_t word = 0;
	int number = 0;

	if (!length || length > 8 ||
	    bpf_probe_read_user(&word, bounded(length - 1, 8) + 1, (void *)address))
		return -1;
	KEEP_ROLLED
	for (int i = 0; i < 8 && word; i++, word >>= 8) {
		if ((uint8_t)(word - '0') > 9)
			return -1;
		number = number * 10 + (int)(word & 15);
	}
	return number;
}

static __always_inline uint8_t read_grpc_status(struct span value)
{
	uint32_t status = read_decimal(value.address, value.length);

	return status < GRPC_STATUS_COUNT ? status : GRPC_UNKNOWN;
}

/* A number and its unit, as in "250m". One in hours stands for no deadline. */
static __always_inline uint64_t read_timeout_ns(struct span value)
{
	int number = read_decimal(value.address, value.length - 1);
	char unit = 0;

	if (number < 0)
		return 0;
	bpf_probe_read_user(&unit, 1, (void *)value.address + value.length - 1);
	return number * (unit == 'n'   ? 1
			 : unit == 'u' ? 1000
			 : unit == 'm' ? 1000000
			 : unit == 'S' ? 1000000000
			 : unit == 'M' ? 60000000000ULL
				       : 0);
}

enum field {
	FIELD_METHOD,
	FIELD_PATH,
	FIELD_AUTHORITY,
	FIELD_STATUS,
	FIELD_CONTENT_TYPE,
	FIELD_GRPC_STATUS,
	FIELD_GRPC_TIMEOUT,
	FIELD_OTHER_PSEUDO,
	FIELD_OTHER,
};

GLOBAL_FUNCTION int field_named(uint64_t address, uint64_t length)
{
	uint64_t word = 0;

	if (length != 5 && length != 7 && (length < 9 || length > 12))
		return FIELD_OTHER;
	bpf_probe_read_user(&word, bounded((length < 8 ? length : 8) - 1, 8) + 1, (void *)address);
	if (word == WORD_OF(":method"))
		return FIELD_METHOD;
	if (word == WORD_OF(":path"))
		return FIELD_PATH;
	if (word == WORD_OF(":authori"))
		return FIELD_AUTHORITY;
	if (word == WORD_OF(":status"))
		return FIELD_STATUS;
	if (word == WORD_OF("content-") && length == 12)
		return FIELD_CONTENT_TYPE;
	if (word == WORD_OF("grpc-sta") && length == 11)
		return FIELD_GRPC_STATUS;
	if (word == WORD_OF("grpc-tim") && length == 12)
		return FIELD_GRPC_TIMEOUT;
	return STARTS_WITH(word, ":") ? FIELD_OTHER_PSEUDO : FIELD_OTHER;
}

/* Whether a header without a colon can matter. Trailers have neither a method nor a status. */
static __always_inline bool wants_plain_fields(const struct http2_fields *fields)
{
	return !fields->is_request || fields->method == METHOD_POST;
}

/* Returns whether no later header matters. Those with a colon come first. */
GLOBAL_FUNCTION int take_field(struct http2_fields *fields, int field, uint64_t address,
			       uint64_t length)
{
	struct span value = { address, length };

	if (!fields)
		return true;
	if (field == FIELD_METHOD) {
		fields->method = read_method(value);
		fields->is_request = true;
	} else if (field == FIELD_PATH) {
		fields->path = address;
	} else if (field == FIELD_AUTHORITY) {
		fields->authority = address;
	} else if (field == FIELD_STATUS) {
		fields->status = read_status(value);
	} else if (field == FIELD_CONTENT_TYPE) {
		fields->is_held = fields->status && read_is_event_stream(value);
		fields->is_grpc = wants_plain_fields(fields) && read_is_grpc(value);
		return !fields->is_grpc || (fields->status && !fields->is_last);
	} else if (field == FIELD_GRPC_STATUS && !fields->is_request) {
		fields->grpc_status = read_grpc_status(value);
		fields->has_grpc_status = true;
		return true;
	} else if (field == FIELD_GRPC_TIMEOUT) {
		fields->timeout_ns = read_timeout_ns(value);
	}
	return field == FIELD_OTHER && !wants_plain_fields(fields);
}

static long take_sent_header(uint32_t index, struct http2_fields **fields)
{
	struct sent_header header;

	return bpf_probe_read_user(&header, sizeof(header),
				   (void *)(*fields)->list + index * sizeof(header)) ||
	       take_field(*fields, field_named(header.name, header.name_length), header.value,
			  header.value_length);
}

static long take_received_header(uint32_t index, struct http2_fields **fields)
{
	uint64_t header = (*fields)->list + index * sizeof(struct received_header);
	struct span text = span_at(user_word(header + offsetof(struct received_header, name)) +
				   RCBUF_TEXT_OFFSET);
	int field = field_named(text.address, text.length);

	if (field < FIELD_OTHER_PSEUDO)
		text = span_at(user_word(header + offsetof(struct received_header, value)) +
			       RCBUF_TEXT_OFFSET);
	return take_field(*fields, field, text.address, text.length) ? 1 : 0;
}

/* Fills in hit->fields for a HEADERS frame. False where they cannot be found. */
GLOBAL_FUNCTION int read_fields(struct hook_call *hit, struct node_places *places, int is_sent)
{
	struct http2_fields *fields;
	struct span list;

	if (!hit)
		return false;
	fields = &hit->fields;
	if (is_sent) {
		list = span_at(hit->arguments[1] + FRAME_FIELDS_OFFSET);
		fields->list = list.address;
		bpf_loop(list.length < MAX_FIELDS ? list.length : MAX_FIELDS, take_sent_header,
			 &fields, 0);
		return true;
	}
	if (!find_received_headers(hit, places))
		return false;
	bpf_loop(fields->count < MAX_FIELDS ? fields->count : MAX_FIELDS, take_received_header,
		 &fields, 0);
	return true;
}
