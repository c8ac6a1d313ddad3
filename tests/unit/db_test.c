/* The four database protocols, the normaliser, statements' names, and who a reply is for. */
#include "unit/db_driver.h"

#include "events/db/askers.h"
#include "unit/seeded.h"
#include "unit/unit.h"

#define SECRET "zq7"

/* A conversation, written down before it is played in several ways. */
static struct {
	struct turn {
		bool is_reply;
		size_t start, size;
	} turns[256];
	size_t count, size;
	char bytes[1 << 17];
} script;

enum {
	ASK,
	REPLY
};

/* Bytes in the same direction join into one turn. */
static void say(bool is_reply, const void *bytes, size_t size)
{
	if (!script.count || script.turns[script.count - 1].is_reply != is_reply)
		script.turns[script.count++] = (struct turn){ is_reply, script.size };
	memcpy(script.bytes + script.size, bytes, size);
	script.size += size;
	script.turns[script.count - 1].size += size;
}

#define LITERAL(text) text, sizeof(text) - 1
#define SAY(side, text) say(side, LITERAL(text))

static void postgres(bool is_reply, char type, const char *body, size_t size)
{
	uint32_t length = __builtin_bswap32(size + 4);

	say(is_reply, &type, 1);
	say(is_reply, &length, 4);
	say(is_reply, body, size);
}

static void mysql(bool is_reply, const char *body, size_t size)
{
	uint32_t head = size | is_reply << 24;

	say(is_reply, &head, 4);
	say(is_reply, body, size);
}

static void mongo(bool is_reply, uint32_t id, const char *fields, size_t size)
{
	uint32_t head[] = { size + 26, id, is_reply ? id : 0, MONGO_OP_MSG, 0 }, length = size + 5;

	say(is_reply, head, sizeof(head));
	SAY(is_reply, "\0");
	say(is_reply, &length, 4);
	say(is_reply, fields, size);
	SAY(is_reply, "\0");
}

#define PG(side, type, body) postgres(side, type, LITERAL(body))
#define MY(side, body) mysql(side, LITERAL(body))
#define MONGO(side, id, fields) mongo(side, id, LITERAL(fields))
#define MY_OK "\0\0\0\2\0\0\0"
#define MY_EOF "\xfe\0\0\2\0"
#define MY_COLUMN "\3def\0\0\0\1a\0"

/* Whole, in buffers of a few bytes, and with each byte in a system call of its own. */
static const char *play(enum db_system system, size_t piece, size_t call_size)
{
	begin_conversation(system);
	for (const struct turn *turn = script.turns; turn < script.turns + script.count; turn++)
		for (size_t at = 0; at < turn->size; at += call_size)
			transfer(turn->is_reply, script.bytes + turn->start + at,
				 MIN(call_size, turn->size - at), piece);
	return end_conversation();
}

static void expect(enum db_system system, const char *calls)
{
	assert_string_equal(play(system, sizeof(script.bytes), sizeof(script.bytes)), calls);
	assert_string_equal(play(system, 1 + random_below(30), sizeof(script.bytes)), calls);
	assert_string_equal(play(system, 1, 1), calls);
	script.count = script.size = 0;
}

static void ask_sql(enum db_system system, const char *sql)
{
	char *body;

	if (system == DB_POSTGRESQL) {
		postgres(ASK, 'Q', sql, strlen(sql) + 1);
		PG(REPLY, 'Z', "I");
		return;
	}
	assert_true(asprintf(&body, "\3%s", sql) > 0);
	mysql(ASK, body, strlen(body));
	MY(REPLY, MY_OK);
	free(body);
}

static void normalises_sql(void **state)
{
	static const struct {
		enum db_system system;
		const char *sql, *calls;
	} cases[] = {
		{ DB_POSTGRESQL, " select\n a,  \"b c\" from t1 where d = $12 ;",
		  "select a, \"b c\" from t1 where d = ?;" },
		{ DB_POSTGRESQL, "SELECT 1, -2.5e3, 0xFF, 1_000, true, x - 1",
		  "SELECT ?, ?, ?, ?, ?, x - ?;" },
		{ DB_POSTGRESQL, "SELECT 'a''b', E'a\\'b', x'1f', 'a\\\\', $$'$$, $a$ $b$ $$a$",
		  "SELECT ?, ?, ?, ?, ?, ?;" },
		{ DB_POSTGRESQL, "/* a /* b */ ' */ SELECT a/**/b -- '\r, c#d",
		  "SELECT a b , c#d;" },
		{ DB_POSTGRESQL, "SELECT a IN (1,2, 'x'), ARRAY[$1, $2], f(1, 2)",
		  "SELECT a IN (?), ARRAY[?], f(?, ?);" },
		{ DB_POSTGRESQL, "INSERT INTO t VALUES (1, now()), (2, DEFAULT) RETURNING (id)",
		  "INSERT INTO t VALUES (?, now()) RETURNING (id);" },
		{ DB_POSTGRESQL, "SELECT 1; SET a = b", "SELECT ?;" },
		{ DB_POSTGRESQL, "savepoint a", "SAVEPOINT;" },
		{ DB_POSTGRESQL, "CREATE USER bob PASSWORD 'a'", "CREATE;" },
		{ DB_POSTGRESQL, "hunter2", "_OTHER;" },
		{ DB_POSTGRESQL, "SELECT 'a\\', b, 'c'", "<1 unreadable>SELECT;" },
		{ DB_POSTGRESQL, "SELECT 'O'Brien', 'O'Neil'", "<1 unreadable>SELECT;" },
		{ DB_POSTGRESQL, "SELECT 'a' b '", "<1 unreadable>SELECT;" },
		{ DB_MYSQL, "SELECT `a b`, \"c'\", ? # '\n-- '\n/* /* */ FROM t",
		  "SELECT `a b`, ?, ? FROM t;" },
		{ DB_MYSQL, "SELECT 'a\\'b'", "<1 unreadable>SELECT;" },
		{ DB_MYSQL, "SELECT /*! 'a*/b' */ '", "<1 unreadable>SELECT;" },
		{ DB_MYSQL, "SELECT 1--'a\nb'", "<1 unreadable>SELECT;" },
	};

	(void)state;
	array_for_each(each, cases) {
		ask_sql(each->system, each->sql);
		expect(each->system, each->calls);
	}
}

static void learns_whether_mysql_has_escapes(void **state)
{
	(void)state;
	ask_sql(DB_MYSQL, "BEGIN");
	ask_sql(DB_MYSQL, "SELECT 'a\\'b' FROM t");
	ask_sql(DB_MYSQL, "SELECT '\x95\\', b, ''' FROM t");
	MY(ASK, "\3SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
	MY(REPLY, "\0\0\0\2\2\0\0");
	ask_sql(DB_MYSQL, "SELECT 'a\\', 'b', '\\' FROM t");
	expect(DB_MYSQL, "BEGIN;SELECT ? FROM t;<1 unreadable>SELECT;SET;<1 unreadable>SELECT;");
}

/* Values are made of whatever could end one, and each is quoted as its dialect would. */
static void put_value(FILE *out, enum db_system system)
{
	static const char *const parts[] = { SECRET, " ",  "'",	 "\"", "\\", "`", "$",	     "$$",
					     "--",   "/*", "*/", "\n", "#",  ";", "\xc3\xa9" };
	static const char *const quotes[][2] = {
		{ "'", "'" }, { "E'", "'" }, { "$t$", "$t$" }, { "\"", "\"" }
	};
	size_t style = system == DB_MYSQL ? 3 * random_below(2) : random_below(3);
	bool has_escapes = style == 1 || (system == DB_MYSQL && conversation.talk.has_escapes);

	fputs(quotes[style][0], out);
	for (size_t count = random_below(8); count; count--) {
		const char *part = random_of(parts);

		if (style != 2 && (*part == *quotes[style][1] || (*part == '\\' && has_escapes)))
			fputc(has_escapes && random_below(2) ? '\\' : *part, out);
		fputs(part, out);
	}
	fputs(quotes[style][1], out);
}

static void keeps_no_value(void **state)
{
	size_t whole = 0;

	(void)state;
	for (int round = 0; round < 4000; round++) {
		enum db_system system = round % 2 ? DB_MYSQL : DB_POSTGRESQL;
		const char *calls;
		size_t size;
		char *sql;
		FILE *out = open_memstream(&sql, &size);

		conversation.talk.has_escapes = random_below(2);
		if (system == DB_MYSQL) {
			MY(ASK, "\x0e");
			mysql(REPLY, conversation.talk.has_escapes ? MY_OK : "\0\0\0\2\2\0\0", 7);
		}
		for (int i = 0; i < 3; i++) {
			fputs(i ? ", " : "SELECT ", out);
			put_value(out, system);
		}
		fclose(out);
		ask_sql(system, sql);
		calls = play(system, 1 + random_below(100), sizeof(script.bytes));
		whole += strcmp(calls, "SELECT ?, ?, ?;") == 0;
		if (strcmp(calls, "<1 unreadable>SELECT;") != 0)
			assert_string_equal(calls, "SELECT ?, ?, ?;");
		script.count = script.size = 0;
		free(sql);
	}
	assert_true(whole > 3000);
}

static void cuts_long_statements(void **state)
{
	static char sql[60000] = "SELECT a FROM t WHERE b = '";

	(void)state;
	memset(sql + strlen(sql), 'x', 50000);
	sql[strlen(sql)] = '\'';
	ask_sql(DB_POSTGRESQL, sql);
	ask_sql(DB_POSTGRESQL, "END");
	expect(DB_POSTGRESQL, "SELECT a FROM t WHERE b = ?...;END;");
}

static void follows_postgres(void **state)
{
	(void)state;
	PG(ASK, 'P', "one\0SELECT $1\0\0\0");
	PG(ASK, 'B', "\0one\0" SECRET);
	PG(ASK, 'E', "\0\0\0\0\0");
	PG(ASK, 'B', "portal\0older\0");
	PG(ASK, 'E', "\0\0\0\0\0");
	PG(ASK, 'B', "\0one\0");
	PG(ASK, 'E', "\0\0\0\0\0");
	PG(ASK, 'S', "");
	PG(ASK, 'Q', "COMMIT\0");
	PG(REPLY, '1', "");
	PG(REPLY, 'D', "Z\0\0\0\5I");
	PG(REPLY, 'C', "SELECT 1\0");
	PG(REPLY, 'A', SECRET);
	PG(REPLY, 'E', "SERROR\0VERROR\0C23505\0M" SECRET "\0\0");
	PG(REPLY, 'Z', "E");
	PG(REPLY, 'C', "ROLLBACK\0");
	PG(REPLY, 'Z', "I");
	expect(DB_POSTGRESQL, "SELECT ?;earlier !23505;SELECT ? !23505;COMMIT;");

	/* A statement that is described first: that is a call only if it fails. */
	for (int fails = 0; fails < 2; fails++) {
		PG(ASK, 'P', "\0SELECT a FROM t\0\0\0");
		PG(ASK, 'H', "");
		if (fails)
			PG(REPLY, 'E', "C42P01\0\0");
		PG(ASK, 'S', "");
		PG(REPLY, 'Z', "I");
	}
	PG(ASK, 'Q', "VACUUM\0");
	expect(DB_POSTGRESQL, "SELECT a FROM t !42P01;VACUUM !errno;");
}

static void follows_mysql(void **state)
{
	(void)state;
	MY(ASK, "\x16SELECT a FROM t WHERE b = ?");
	MY(REPLY, "\0\7\0\0\0\1\0\1\0\0\0\0");
	MY(REPLY, MY_COLUMN);
	MY(REPLY, MY_EOF);
	MY(ASK, "\x17\7\0\0\0\0\1\0\0\0" SECRET);
	MY(REPLY, "\1");
	MY(REPLY, MY_COLUMN);
	MY(REPLY, MY_EOF);
	MY(REPLY, MY_OK); /* a binary row */
	MY(REPLY, MY_EOF);
	/* As MySQL 8 has it: attributes before a query, and no EOF packets. */
	MY(ASK, "\3\0\1CALL p(1)");
	MY(REPLY, "\1");
	MY(REPLY, MY_COLUMN);
	MY(REPLY, "\xfe\0\0\x0a\0\0\0");
	MY(REPLY, "\xff\x26\4#23000" SECRET);
	MY(ASK, "\x19\7\0\0\0");
	MY(ASK, "\x17\x09\0\0\0\0\1\0\0\0");
	MY(REPLY, "\0\xfc\0\x08\0\2\0\0\0");
	MY(ASK, "\3\1\1\0\1\xfe\0\1a\7"
		"SELECT " SECRET);
	MY(REPLY, MY_OK);
	expect(DB_MYSQL,
	       "SELECT a FROM t WHERE b = ?;CALL p(?) !1062;earlier;<1 unreadable>_OTHER;");
}

static void follows_redis(void **state)
{
	(void)state;
	SAY(ASK,
	    "*2\r\n$3\r\nget\r\n$3\r\n" SECRET "\r\n*1\r\n$7\r\nHGETALL\r\n*1\r\n$4\r\nexec\r\n"
	    "*1\r\n$3\r\n" SECRET "\r\n*1\r\n$7\r\neval_ro\r\n"
	    "*3\r\n$5\r\nXREAD\r\n$5\r\nBLOCK\r\n$1\r\n0\r\n*1\r\n$5\r\nxread\r\n");
	SAY(REPLY,
	    "$-1\r\n>2\r\n+invalidate\r\n_\r\n|1\r\n+a\r\n,1.5\r\n%1\r\n$4\r\n-\r\n*\r\n~1\r\n#t\r\n"
	    "*2\r\n-WRONGTYPE " SECRET "\r\n:1\r\n-ERR unknown command '" SECRET "'\r\n-" SECRET
	    "\r\n"
	    "*-1\r\n*0\r\n");
	expect(DB_REDIS,
	       "GET;HGETALL;EXEC !WRONGTYPE;_OTHER !ERR;EVAL_RO !_OTHER;XREAD (held);XREAD;");

	SAY(ASK, "*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n$1\r\nb\r\n");
	SAY(REPLY, "*1\r\n+subscribe\r\n*1\r\n+subscribe\r\n*1\r\n+message\r\n");
	SAY(ASK, "*1\r\n$4\r\nping\r\n*3\r\n$6\r\nclient\r\n$5\r\nreply\r\n$3\r\noff\r\n");
	expect(DB_REDIS, "SUBSCRIBE (held);<stop><1 lost>");
}

static void pairs_a_long_pipeline(void **state)
{
	char calls[4000] = "", *end = calls;

	(void)state;
	SAY(REPLY, "+OK\r\n");
	end = stpcpy(end, "<1 unseen>");
	for (int i = 0; i < 300; i++) {
		say(ASK, i % 7 ? "*1\r\n$3\r\nGET\r\n" : "*1\r\n$3\r\nSET\r\n", 13);
		end = stpcpy(end, i % 7 ? "GET;" : "SET !OOM;");
	}
	for (int i = 0; i < 300; i++)
		say(REPLY, i % 7 ? ":123\r\n" : "-OOM\r\n", 6);
	expect(DB_REDIS, calls);
}

static void follows_mongodb(void **state)
{
	(void)state;
	MONGO(ASK, 1, "\2insert\0\2\0\0\0t\0\2" SECRET "\0\4\0\0\0" SECRET "\0");
	MONGO(REPLY, 1,
	      "\x10n\0\0\0\0\0\4writeErrors\0\x17\0\0\0\3"
	      "0\0\x0f\0\0\0\x10"
	      "code\0\xf8\x2a\0\0\0\0");
	MONGO(ASK, 2, "\2createUser\0\4\0\0\0" SECRET "\0");
	MONGO(REPLY, 9,
	      "\x10"
	      "code\0\1\0\0\0");
	MONGO(REPLY, 2,
	      "\3value\0\x0f\0\0\0\x10"
	      "code\0\1\0\0\0\0");
	MONGO(ASK, 3, "\x12getMore\0\1\0\0\0\0\0\0\0\2collection\0\2\0\0\0t\0");
	MONGO(REPLY, 3, "\3cursor\0\x15\0\0\0\4nextBatch\0\5\0\0\0\0\0");
	MONGO(ASK, 4, "\x08" SECRET "\0\1");
	MONGO(REPLY, 4,
	      "\1ok\0\0\0\0\0\0\0\0\0\x10"
	      "code\0\x3b\0\0\0");
	expect(DB_MONGODB, "insert t !11000;createUser;getMore t (held);_OTHER !59;");
}

static void detects_only_statements(void **state)
{
	static const char *const others[] = { "GET / HTTP/1.1\r\n\r\n", "POST / HTTP/1.1\r\n\r\n",
					      "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
					      "* OK IMAP4 is ready\r\n",
					      "PING\r\nPING\r\nPING\r\n" };

	(void)state;
	assert_int_equal(detect(LITERAL("Q\0\0\0\12BEGIN\0")), DB_POSTGRESQL);
	assert_int_equal(detect(LITERAL("\6\0\0\0\3BEGIN")), DB_MYSQL);
	assert_int_equal(detect(LITERAL("*12\r\n$4\r\nMSET\r\n")), DB_REDIS);
	MONGO(ASK, 1, "\x08ping\0\1");
	assert_int_equal(detect(script.bytes, script.size), DB_MONGODB);
	script.count = script.size = 0;
	assert_int_equal(detect(LITERAL("p\0\0\0\10" SECRET "\0")), DB_NO_SYSTEM);
	array_for_each(other, others)
		assert_int_equal(detect(*other, strlen(*other)), DB_NO_SYSTEM);
}

static void summarises_statements(void **state)
{
	static const char *const cases[][2] = {
		{ "select extract(day from a), (select ? from b) from \"s\".\"orders\" o for update of o",
		  "SELECT s.orders" },
		{ "SELECT count(*) FROM (SELECT a FROM `t u`) x", "SELECT t u" },
		{ "SELECT a IS DISTINCT FROM b", "SELECT" },
		{ "(SELECT a FROM t) UNION (SELECT a FROM u)", "SELECT t" },
		{ "WITH x AS (SELECT a FROM b) UPDATE ONLY t SET a = ? FROM x", "UPDATE t" },
		{ "INSERT IGNORE INTO t(a) SELECT a FROM u ON DUPLICATE KEY UPDATE a = ?",
		  "INSERT t" },
		{ "DELETE FROM t WHERE a = ?", "DELETE t" },
		{ "DEALLOCA", "DEALLOCATE" },
	};
	char wide[2000] = "SELECT ";
	struct statement_names names;

	(void)state;
	array_for_each(each, cases) {
		statement_name(DB_POSTGRESQL, (*each)[0], &names);
		assert_string_equal(names.summary, (*each)[1]);
	}
	memset(wide + strlen(wide), 'a', 1000);
	stpcpy(wide + strlen(wide), " FROM t WHERE a = b");
	statement_name(DB_MYSQL, wide, &names);
	assert_string_equal(names.text, "SELECT ... FROM t WHERE a = b");
	statement_distrust("1054", &names);
	assert_string_equal(names.text, "SELECT ... FROM t WHERE a =...");
	statement_distrust("1064", &names);
	assert_string_equal(names.text, "SELECT");
}

/* A reply is a statement's letter and its write's digit. A waker is its line's letter. */
static void expect_askers(struct askers *askers, const char *calls, const char *lines,
			  const char *expected)
{
	struct reply replies[8];
	struct waker wakers[8];
	size_t count = strlen(calls) / 2;
	char found[9] = "";

	for (size_t i = 0; i < count; i++)
		replies[i] = (struct reply){ calls[2 * i], calls[2 * i + 1] };
	for (size_t i = 0; lines[i]; i++)
		wakers[i] = (struct waker){ lines[i], i };
	askers_pair(askers, replies, count, wakers, strlen(lines));
	for (size_t i = 0; i < count; i++)
		found[i] = (char)(replies[i].asker == NO_ASKER ? '-' : '0' + replies[i].asker);
	assert_string_equal(found, expected);
}

static void pairs_replies_with_askers(void **state)
{
	struct askers askers;

	(void)state;
	askers_init(&askers);
	expect_askers(&askers, "a1", "PA", "-"); /* P waits for a pool */
	expect_askers(&askers, "a1b2", "AB", "01");
	expect_askers(&askers, "a1", "PA", "1");
	expect_askers(&askers, "a1", "AP", "0");
	expect_askers(&askers, "a1", "AA", "-");
	expect_askers(&askers, "c1d1e2", "CE", "001");
	expect_askers(&askers, "x1b2", "B", "-0");
	expect_askers(&askers, "b1b2", "B", "--");
	expect_askers(&askers, "a1", "", "-");
	askers_free(&askers);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(normalises_sql),
		cmocka_unit_test(learns_whether_mysql_has_escapes),
		cmocka_unit_test(keeps_no_value),
		cmocka_unit_test(cuts_long_statements),
		cmocka_unit_test(follows_postgres),
		cmocka_unit_test(follows_mysql),
		cmocka_unit_test(follows_redis),
		cmocka_unit_test(pairs_a_long_pipeline),
		cmocka_unit_test(follows_mongodb),
		cmocka_unit_test(detects_only_statements),
		cmocka_unit_test(summarises_statements),
		cmocka_unit_test(pairs_replies_with_askers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
