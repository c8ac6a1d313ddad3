#include "format/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/vec.h"

#define GZIP_WINDOW (MAX_WBITS + 16) /* zlib's way to ask for a gzip header */
#define MEMORY_LEVEL 8
#define COMPRESSION_LEVEL 3 /* half the time of the default, for a tenth more bytes */
#define CHUNK_SIZE (16 * KIB)

struct packer {
	z_stream stream;
	FILE *out;
};

static void pack(struct packer *packer, const char *bytes, size_t size, int flush)
{
	Bytef chunk[CHUNK_SIZE];

	packer->stream.next_in = (const Bytef *)bytes;
	packer->stream.avail_in = size;
	do {
		packer->stream.next_out = chunk;
		packer->stream.avail_out = sizeof(chunk);
		deflate(&packer->stream, flush);
		fwrite(chunk, 1, sizeof(chunk) - packer->stream.avail_out, packer->out);
	} while (!packer->stream.avail_out);
}

static ssize_t write_packed(void *packer, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += CHUNK_SIZE)
		pack(packer, bytes + done, MIN(size - done, CHUNK_SIZE), Z_NO_FLUSH);
	return size;
}

static void free_packer(struct packer *packer)
{
	deflateEnd(&packer->stream);
	free(packer);
}

static int close_packed(void *packer)
{
	pack(packer, NULL, 0, Z_FINISH);
	free_packer(packer);
	return 0;
}

FILE *gzip_open(FILE *out)
{
	static const cookie_io_functions_t functions = { .write = write_packed,
							 .close = close_packed };
	struct packer *packer = calloc(1, sizeof(*packer));
	FILE *stream = NULL;

	if (!packer)
		return NULL;
	packer->out = out;
	if (deflateInit2(&packer->stream, COMPRESSION_LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) == Z_OK)
		stream = fopencookie(packer, "w", functions);
	if (!stream)
		free_packer(packer);
	return stream;
}

bool gzip_recognises(const char *bytes, size_t size)
{
	return size >= 2 && bytes[0] == '\x1f' && bytes[1] == '\x8b';
}

int gzip_unpack(const char *bytes, size_t size, size_t limit, char **plain, size_t *plain_size,
		struct error *error)
{
	z_stream stream = { .next_in = (const Bytef *)bytes, .avail_in = size };
	int status = inflateInit2(&stream, GZIP_WINDOW);
	VEC(char) out = { 0 };

	while (status == Z_OK && out.count <= limit) {
		if (!vec_reserve(&out, out.count + CHUNK_SIZE + 1)) {
			status = Z_MEM_ERROR;
			break;
		}
		stream.next_out = (Bytef *)out.items + out.count;
		stream.avail_out = CHUNK_SIZE;
		status = inflate(&stream, Z_NO_FLUSH);
		out.count += CHUNK_SIZE - stream.avail_out;
		if (status == Z_STREAM_END && stream.avail_in)
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (status == Z_STREAM_END && out.items && out.count <= limit) {
		out.items[out.count] = '\0';
		*plain = out.items;
		*plain_size = out.count;
		return 0;
	}
	free(out.items);
	if (out.count > limit)
		return fail(error, -EFBIG, "it unpacks to more than %zu MB, the limit",
			    limit / MIB);
	if (status == Z_MEM_ERROR)
		return fail(error, -ENOMEM, "memory ran out");
	return fail(error, -EINVAL, "the gzip data is %s at byte %zu",
		    status == Z_BUF_ERROR ? "cut short" : "damaged", size - stream.avail_in);
}
