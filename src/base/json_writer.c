#include "base/json_writer.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"

static bool needs_code_escape(uint32_t c)
{
	bool is_control = c < 0x20 || (c >= 0x7f && c < 0xa0);
	bool ends_line = c == 0x2028 || c == 0x2029;

	/* Without "<" nothing can close a script element, or open a comment in it. */
	return is_control || ends_line || c == '<';
}

static void write_quoted(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		uint32_t c = 0;
		size_t length = utf8_decode(text, &c);

		if (!length)
			fprintf(out, "%%%02X", (unsigned char)*text);
		else if (c == '"' || c == '\\')
			fprintf(out, "\\%c", *text);
		else if (needs_code_escape(c))
			fprintf(out, "\\u%04x", c);
		else if (length == 1)
			putc_unlocked(*text, out);
		else
			fwrite(text, 1, length, out);
		text += MAX(length, 1);
	}
	putc_unlocked('"', out);
}

static FILE *begin_value(struct json_writer *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	json->needs_comma = true;
	if (key) {
		write_quoted(json->out, key);
		putc_unlocked(':', json->out);
	}
	return json->out;
}

void json_begin_object(struct json_writer *json, const char *key)
{
	putc_unlocked('{', begin_value(json, key));
	json->needs_comma = false;
}

void json_end_object(struct json_writer *json)
{
	putc_unlocked('}', json->out);
	json->needs_comma = true;
}

void json_begin_array(struct json_writer *json, const char *key)
{
	putc_unlocked('[', begin_value(json, key));
	json->needs_comma = false;
}

void json_end_array(struct json_writer *json)
{
	putc_unlocked(']', json->out);
	json->needs_comma = true;
}

void json_write_string(struct json_writer *json, const char *key, const char *text)
{
	if (text)
		write_quoted(begin_value(json, key), text);
	else
		json_write_null(json, key);
}

void json_write_int(struct json_writer *json, const char *key, int64_t number)
{
	fprintf(begin_value(json, key), "%" PRId64, number);
}

void json_write_uint(struct json_writer *json, const char *key, uint64_t number)
{
	fprintf(begin_value(json, key), "%" PRIu64, number);
}

void json_write_double(struct json_writer *json, const char *key, double number)
{
	if (isfinite(number))
		fprintf(begin_value(json, key), "%.15g", number);
	else
		json_write_null(json, key);
}

void json_write_seconds(struct json_writer *json, const char *key, uint64_t ns)
{
	unsigned fraction = ns % SECOND;
	int digits = 9;

	json_write_uint(json, key, ns / SECOND);
	if (!fraction)
		return;
	for (; fraction % 10 == 0; fraction /= 10)
		digits--;
	fprintf(json->out, ".%0*u", digits, fraction);
}

void json_write_bool(struct json_writer *json, const char *key, bool value)
{
	fputs(value ? "true" : "false", begin_value(json, key));
}

void json_write_null(struct json_writer *json, const char *key)
{
	fputs("null", begin_value(json, key));
}

void json_write_string_if_any(struct json_writer *json, const char *key, const char *text)
{
	if (text && *text)
		json_write_string(json, key, text);
}

void json_write_uint_if_any(struct json_writer *json, const char *key, uint64_t number)
{
	if (number)
		json_write_uint(json, key, number);
}

void json_write_flag_if_set(struct json_writer *json, const char *key, bool flag)
{
	if (flag)
		json_write_bool(json, key, true);
}
