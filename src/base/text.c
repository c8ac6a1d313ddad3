#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static uint32_t utf16_unit(const char *text, size_t index)
{
	const uint8_t *pair = (const uint8_t *)text + 2 * index;
	bool is_big_endian = text[0] == '\xfe';

	return pair[!is_big_endian] << 8 | pair[is_big_endian];
}

/* Not iconv, which loads a module that a host of the static binary may lack. */
static int convert_utf16(char **bytes, size_t *size)
{
	size_t count = *size / 2;
	char *utf8, *to;

	if (*size % 2)
		return -EILSEQ;
	utf8 = to = calloc(count * 3 + 1, 1);
	if (!utf8)
		return -ENOMEM;
	for (size_t i = 1; i < count; i++) {
		uint32_t c = utf16_unit(*bytes, i);
		uint32_t next = i + 1 < count ? utf16_unit(*bytes, i + 1) : 0;

		if ((c & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
			c = 0x10000 + ((c & 0x3ff) << 10 | (next & 0x3ff));
			i++;
		} else if ((c & 0xf800) == 0xd800) {
			free(utf8);
			return -EILSEQ;
		}
		to += utf8_encode(to, c);
	}
	free(*bytes);
	*bytes = utf8;
	*size = to - utf8;
	return 0;
}

/* From the start of any line, since files get concatenated. Returns the new size. */
static size_t remove_byte_order_marks(char *text)
{
	char *out = text;

	for (const char *at = text; *at;) {
		if ((out == text || out[-1] == '\n' || out[-1] == '\r') &&
		    text_starts_with(at, BYTE_ORDER_MARK))
			at += strlen(BYTE_ORDER_MARK);
		else
			*out++ = *at++;
	}
	*out = '\0';
	return out - text;
}

int text_decode(char **bytes, size_t *size)
{
	bool is_utf16 =
		text_starts_with(*bytes, "\xff\xfe") || text_starts_with(*bytes, "\xfe\xff");
	int err = is_utf16 ? convert_utf16(bytes, size) : 0;

	if (!err && strlen(*bytes) == *size && strstr(*bytes, BYTE_ORDER_MARK))
		*size = remove_byte_order_marks(*bytes);
	return err;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

void text_copy(char *out, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	memmove(out, text, length);
	out[length] = '\0';
}

bool text_to_u64(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*number = strtoull(text, &end, 10);
	return !errno && !*end && *number >= min && *number <= max;
}

size_t utf8_decode(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7f >> length);

	if (bytes[0] < 0x80) {
		*code_point = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

size_t utf8_encode(char *out, uint32_t code_point)
{
	static const unsigned char lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t length = code_point < 0x80      ? 1
			: code_point < 0x800   ? 2
			: code_point < 0x10000 ? 3
					       : 4;

	for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
		out[i] = (char)(0x80 | (code_point & 0x3f));
	out[0] = (char)(lead[length] | code_point);
	return length;
}

/* Puts the next character into `piece`, escaped if need be, and returns the bytes consumed. */
static size_t next_piece(char piece[5], const char *text, const char *also)
{
	uint32_t c = 0;
	size_t length = utf8_decode(text, &c);
	bool is_control = c < 0x20 || (c >= 0x7f && c < 0xa0);

	if (!length || is_control || (length == 1 && strchr(also, *text))) {
		snprintf(piece, 5, "%%%02X", (unsigned char)*text);
		return 1;
	}
	memcpy(piece, text, length);
	piece[length] = '\0';
	return length;
}

void text_write_escaped(FILE *out, const char *text, const char *also)
{
	char piece[5];

	while (*text) {
		text += next_piece(piece, text, also);
		for (const char *byte = piece; *byte; byte++)
			putc_unlocked(*byte, out);
	}
}

char *text_escape(char *out, size_t size, const char *text, const char *also)
{
	size_t used = 0;
	char piece[5];

	while (*text) {
		text += next_piece(piece, text, also);
		size_t length = strlen(piece);

		if (used + length >= size)
			break;
		memcpy(out + used, piece, length);
		used += length;
	}
	out[used] = '\0';
	return out;
}
