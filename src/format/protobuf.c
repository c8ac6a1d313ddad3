#include "format/protobuf.h"

#include <stdbool.h>

struct stream_buffer {
	ProtobufCBuffer base;
	FILE *out;
};

static void append_to_stream(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
	if (size)
		fwrite_unlocked(bytes, 1, size, ((struct stream_buffer *)buffer)->out);
}

void protobuf_write(FILE *out, const ProtobufCMessage *message)
{
	struct stream_buffer buffer = { { append_to_stream }, out };

	protobuf_c_message_pack_to_buffer(message, &buffer.base);
}

void protobuf_write_varint(FILE *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		putc((int)(0x80 | (number & 0x7f)), out);
	putc((int)number, out);
}

static bool take_varint(const uint8_t *bytes, size_t size, size_t *at, uint64_t *number)
{
	*number = 0;
	for (int shift = 0; shift < 64 && *at < size; shift += 7) {
		*number |= (uint64_t)(bytes[*at] & 0x7f) << shift;
		if (bytes[(*at)++] < 0x80)
			return true;
	}
	return false;
}

size_t protobuf_field_size(const uint8_t *bytes, size_t size)
{
	uint64_t tag, length = 0;
	size_t at = 0;

	if (!take_varint(bytes, size, &at, &tag))
		return 0;
	switch (tag & 7) {
	case PROTOBUF_C_WIRE_TYPE_VARINT:
		return take_varint(bytes, size, &at, &length) ? at : 0;
	case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
		if (!take_varint(bytes, size, &at, &length))
			return 0;
		break;
	case PROTOBUF_C_WIRE_TYPE_64BIT:
		length = sizeof(uint64_t);
		break;
	case PROTOBUF_C_WIRE_TYPE_32BIT:
		length = sizeof(uint32_t);
		break;
	default:
		return 0;
	}
	return length <= size - at ? at + length : 0;
}
