#include "events/db/statement.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/text.h"
#include "model/series_name.h"

#define ELLIPSIS "..."
/* BPF keeps so many letters of an SQL operation or of an error's code. */
#define KEPT_LETTERS 8
#define DEEPEST_QUERY 64

/* clang-format off */
static const char *const sql_operations[] = {
	"SELECT", "INSERT", "UPDATE", "DELETE", "WITH", "REPLACE", "MERGE", "CALL", "COPY", "ABORT",
	"ALTER", "ANALYZE", "BEGIN", "CHECK", "CHECKPOINT", "CLOSE", "CLUSTER", "COMMENT", "COMMIT",
	"CREATE", "DEALLOCATE", "DECLARE", "DESC", "DESCRIBE", "DISCARD", "DO", "DROP", "END", "EXECUTE",
	"EXPLAIN", "FETCH", "FLUSH", "GRANT", "HANDLER", "KILL", "LISTEN", "LOAD", "LOCK", "MOVE",
	"NOTIFY", "OPTIMIZE", "PREPARE", "REFRESH", "REINDEX", "RELEASE", "RENAME", "RESET", "REVOKE",
	"ROLLBACK", "SAVEPOINT", "SET", "SHOW", "START", "TABLE", "TRUNCATE", "UNLISTEN", "UNLOCK", "USE",
	"VACUUM", "VALUES", "XA", NULL,
};

/* A script can fail with any word, so only these are shown. */
static const char *const redis_errors[] = {
	"ERR", "WRONGTYPE", "ASK", "BUSY", "BUSYGROUP", "BUSYKEY", "CLUSTERDOWN", "CROSSSLOT", "DENIED",
	"EXECABORT", "LOADING", "MASTERDOWN", "MISCONF", "MOVED", "NOAUTH", "NOGROUP", "NOPERM",
	"NOPROTO", "NOREPLICAS", "NOSCRIPT", "NOTBUSY", "OOM", "READONLY", "TRYAGAIN", "UNBLOCKED",
	"WRONGPASS", NULL,
};
/* clang-format on */

struct token {
	const char *start;
	size_t length;
};

static const char *find_known(const char *const *known, struct token word)
{
	size_t length = MIN(word.length, KEPT_LETTERS);

	for (; *known; known++)
		if (MIN(strlen(*known), KEPT_LETTERS) == length &&
		    strncasecmp(*known, word.start, length) == 0)
			return *known;
	return NULL;
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

static bool starts_name(char byte)
{
	return is_word_byte(byte) || byte == '"' || byte == '`';
}

/* A name with its quotes and its schema, or any other byte. It is empty at the end. */
static struct token token_after(struct token previous)
{
	const char *start = previous.start + previous.length, *end;

	end = start += strspn(start, " ");
	if (!starts_name(*start))
		return (struct token){ start, *start != '\0' };
	while (starts_name(*end) || (*end == '.' && starts_name(end[1]))) {
		if (*end == '"' || *end == '`')
			end = strchrnul(end + 1, *end);
		end += *end != '\0';
	}
	return (struct token){ start, end - start };
}

static bool is_word(struct token token, const char *word)
{
	return token.length == strlen(word) && strncasecmp(token.start, word, token.length) == 0;
}

/* What a statement does, and to what. */
struct outline {
	const char *operation;
	struct token table;
	int table_depth;
	const char *columns, *from; /* of the outermost SELECT */
};

static void note_table(struct outline *outline, struct token keyword, int depth)
{
	struct token name = token_after(keyword);

	while (is_word(name, "ONLY") || is_word(name, "IGNORE") || is_word(name, "LOW_PRIORITY"))
		name = token_after(name);
	if (starts_name(*name.start) && (!outline->table.length || depth < outline->table_depth)) {
		outline->table = name;
		outline->table_depth = depth;
	}
}

static bool is_main_operation(struct token token)
{
	return is_word(token, "SELECT") || is_word(token, "INSERT") || is_word(token, "UPDATE") ||
	       is_word(token, "DELETE") || is_word(token, "MERGE");
}

/* The table is the outermost. A FROM counts only in a query, and not in EXTRACT() and its kin. */
static struct outline outline_sql(const char *text)
{
	struct token token = { text + strspn(text, "( ") }, previous = token;
	bool is_query[DEEPEST_QUERY] = { true };
	struct outline outline = { find_known(sql_operations, token_after(token)) };
	int depth = 0;

	for (; outline.operation && (token = token_after(token)).length; previous = token) {
		if (*token.start == '(' && ++depth == DEEPEST_QUERY)
			break;
		if (*token.start == '(')
			is_query[depth] = is_main_operation(token_after(token));
		else if (*token.start == ')')
			depth -= depth > 0;
		if (!depth && is_main_operation(token) && strcmp(outline.operation, "WITH") == 0)
			outline.operation = find_known(sql_operations, token);
		if (!depth && is_word(token, "SELECT") && !outline.columns)
			outline.columns = token.start + token.length;
		if (!depth && is_word(token, "FROM") && outline.columns && !outline.from)
			outline.from = token.start;
		if ((is_word(token, "FROM") && is_query[depth] && !is_word(previous, "DISTINCT")) ||
		    (is_word(token, outline.operation) && !is_word(previous, "FOR") &&
		     (is_word(token, "UPDATE") || is_word(token, "CALL") ||
		      is_word(token, "COPY"))) ||
		    (is_word(token, "INTO") && strcmp(outline.operation, "SELECT") != 0))
			note_table(&outline, token, depth);
	}
	return outline;
}

/* Cuts it at a whole character. */
static void end_with_ellipsis(char *text, size_t size)
{
	size_t length = MIN(strlen(text), size - sizeof(ELLIPSIS));

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	memcpy(text + length, ELLIPSIS, sizeof(ELLIPSIS));
}

static void name_sql(const char *text, struct statement_names *names)
{
	struct outline outline = outline_sql(text);
	size_t used, length = strlen(text);

	if (!outline.operation)
		return;
	text_copy(names->operation, sizeof(names->operation), outline.operation);
	used = snprintf(names->summary, sizeof(names->summary), "%s%s", outline.operation,
			outline.table.length ? " " : "");
	for (size_t i = 0; i < outline.table.length && used + 1 < sizeof(names->summary); i++)
		if (!strchr("\"`", outline.table.start[i]))
			names->summary[used++] = outline.table.start[i];
	names->summary[used] = '\0';

	if (length >= sizeof(names->text) && outline.from)
		length = snprintf(names->text, sizeof(names->text), "%.*s " ELLIPSIS " %s",
				  (int)(outline.columns - text), text, outline.from);
	else
		text_copy(names->text, sizeof(names->text),
			  strchr(text, ' ') || strchr(text, '(') ? text : outline.operation);
	if (length >= sizeof(names->text))
		end_with_ellipsis(names->text, sizeof(names->text));
}

/* "get", or "find orders". BPF's lower case of '_' is DEL. */
static void name_command(const char *text, bool is_capital, struct statement_names *names)
{
	char operation[sizeof(names->operation)] = "";
	size_t length = strcspn(text, " ");

	if (!length || length >= sizeof(operation))
		return;
	for (size_t i = 0; i < length; i++) {
		int byte = text[i] == '\x7f' ? '_' : (unsigned char)text[i];

		if (!isalnum(byte) && !strchr("._-", byte))
			return;
		operation[i] = (char)(is_capital ? toupper(byte) : byte);
	}
	memcpy(names->operation, operation, sizeof(operation));
	text_copy(names->text, sizeof(names->text), operation);
	if (!is_capital)
		text_copy(names->text, sizeof(names->text), text);
	text_copy(names->summary, sizeof(names->summary), names->text);
}

void statement_name(enum db_system system, const char *text, struct statement_names *names)
{
	*names = (struct statement_names){ OVERFLOW_LABEL, OVERFLOW_LABEL, OVERFLOW_LABEL };
	if (system == DB_POSTGRESQL || system == DB_MYSQL)
		name_sql(text, names);
	else
		name_command(text, system == DB_REDIS, names);
}

const char *db_system_name(enum db_system system)
{
	static const char *const names[DB_SYSTEM_COUNT] = { OVERFLOW_LABEL, "postgresql", "mysql",
							    "redis", "mongodb" };

	return names[system < DB_SYSTEM_COUNT ? system : DB_NO_SYSTEM];
}

struct error_code db_error_code(enum db_system system, uint64_t error)
{
	struct error_code code = { "" };
	const char *known = NULL;

	if (!error)
		return code;
	if (error != DB_ERROR_WITHOUT_CODE && (system == DB_MYSQL || system == DB_MONGODB)) {
		snprintf(code.text, sizeof(code.text), "%" PRIu32, (uint32_t)error);
		return code;
	}
	memcpy(code.text, &error, sizeof(error));
	if (system == DB_POSTGRESQL &&
	    strspn(code.text, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 5)
		return code;
	if (system == DB_REDIS)
		known = find_known(redis_errors, (struct token){ code.text, strlen(code.text) });
	text_copy(code.text, sizeof(code.text), known ?: OVERFLOW_LABEL);
	return code;
}

void statement_distrust(const char *code, struct statement_names *names)
{
	bool is_syntax = strcmp(code, "42601") == 0 || strcmp(code, "1064") == 0;
	bool is_column = strcmp(code, "42703") == 0 || strcmp(code, "1054") == 0;
	char *values = strpbrk(names->text, "=<>(~"), *like = strcasestr(names->text, "LIKE ");

	if (like && (!values || like < values))
		values = like + strlen("LIKE");
	if (is_syntax) {
		text_copy(names->summary, sizeof(names->summary), names->operation);
		text_copy(names->text, sizeof(names->text), names->operation);
	} else if (is_column && values) {
		values[1] = '\0';
		end_with_ellipsis(names->text, sizeof(names->text));
	}
}
