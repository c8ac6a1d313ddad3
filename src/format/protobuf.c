#include "format/protobuf.h"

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
