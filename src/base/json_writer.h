/*
 * Compact JSON onto a stream, whose errors stick and are the caller's to check.
 *
 * Every function takes the value's key, or NULL in an array and at the top. Any text gives valid
 * JSON that is also harmless inside a <script> element and on a terminal.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Start one as `{ .out = stream }`. */
struct json_writer {
	FILE *out;
	bool needs_comma;
};

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

/* Invalid UTF-8 is written as %XX, and a NULL `text` as null. */
void json_write_string(struct json_writer *json, const char *key, const char *text);
void json_write_int(struct json_writer *json, const char *key, int64_t number);
void json_write_uint(struct json_writer *json, const char *key, uint64_t number);
/* To 15 digits. What is not finite is written as null. */
void json_write_double(struct json_writer *json, const char *key, double number);
/* Nanoseconds, as an exact number of seconds. */
void json_write_seconds(struct json_writer *json, const char *key, uint64_t ns);
void json_write_bool(struct json_writer *json, const char *key, bool value);
void json_write_null(struct json_writer *json, const char *key);

/* These leave out a text that is NULL or empty, a 0, and a flag that is not set. */
void json_write_string_if_any(struct json_writer *json, const char *key, const char *text);
void json_write_uint_if_any(struct json_writer *json, const char *key, uint64_t number);
void json_write_flag_if_set(struct json_writer *json, const char *key, bool flag);
