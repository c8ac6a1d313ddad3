#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "service/config.h"
#include "service/http/clients.h"
#include "service/pods.h"
#include "service/privilege/broker.h"
#include "service/privilege/syscall_filter.h"
#include "service/totals.h"

#undef fail
#include <cmocka.h>

static struct error error;
static char settings_seen[512];

static int note_setting(void *context, const char *key, const char *value, struct error *cause)
{
	size_t used = strlen(settings_seen);

	(void)context;
	snprintf(settings_seen + used, sizeof(settings_seen) - used, "%s=%s|", key, value);
	error_describe(cause, "refused");
	return strcmp(key, "bad") == 0 ? -EINVAL : 0;
}

/* What was set, or the message. */
static const char *parse(const char *text)
{
	struct strings texts;
	struct config_parser parser = { "file", &texts, note_setting };
	int err;

	strings_init(&texts);
	settings_seen[0] = '\0';
	err = config_parse(&parser, text, strlen(text), &error);
	strings_free(&texts);
	return err ? error.message : settings_seen;
}

static void a_configuration_reads_the_same_however_it_was_saved(void **state)
{
	static const char *const spellings[] = {
		"state-dir=/a#b\nstall=5 ms",
		"\xef\xbb\xbf[NodeProf]\r\n\r\nSTATE_DIR = /a#b\r\n\tStall: 5 ms  \r\n",
		"; one\r  # two\rstate-dir = \"/a#b\" # three\r--stall = 5 ms ; four\r",
		"state-dir = '/a#b'\nstall = 5 ms # five\n",
	};

	(void)state;
	array_for_each(text, spellings)
		assert_string_equal(parse(*text), "state-dir=/a#b|stall=5 ms|");
}

static void a_mistake_is_given_with_its_line(void **state)
{
	(void)state;
	assert_string_equal(parse("a=1\r\n\r\nbad=2\r\nc=3"), "file:3: refused");
	assert_true(text_starts_with(parse("a=1\nwhat\nbad=2"), "file:2: this is not a setting"));
	assert_true(text_starts_with(parse("[other]\na=1"), "file:2: 'a' is under [other]"));
	assert_string_equal(parse("a = \"b ; c\" ; d"), "a=b ; c|");
}

static void update(struct totals *totals, uint64_t seconds, const char *service, int up,
		   int requests)
{
	struct metrics taken;

	metrics_init(&taken);
	if (service) {
		metrics_set(&taken, SERIES(METRIC_TARGET_UP, service, service), up);
		metrics_set(&taken, SERIES(METRIC_PROCESS_OPEN_FDS, service, service), 9);
		metrics_add(&taken, SERIES(METRIC_HTTP_SERVER_REQUESTS, service), requests);
	}
	assert_int_equal(totals_update(totals, &taken, (1 + seconds) * SECOND), 0);
	metrics_free(&taken);
}

static void totals_keep_a_server_through_a_restart_and_forget_a_script(void **state)
{
	struct totals totals;
	const struct metrics *metrics = &totals.metrics;

	(void)state;
	totals_init(&totals, NULL);
	update(&totals, 0, "server", 1, 5);
	update(&totals, 1, "script", 1, 0);
	update(&totals, 30, NULL, 0, 0);
	assert_false(metrics_has(metrics, SERIES(METRIC_HTTP_SERVER_REQUESTS, "script")));
	assert_false(metrics_has(metrics, SERIES(METRIC_PROCESS_OPEN_FDS, NULL)));
	assert_true(metrics_has(metrics, SERIES(METRIC_TARGET_UP, "server")));
	assert_int_equal(metrics_sum(metrics, SERIES(METRIC_TARGET_UP, NULL)), 0);

	update(&totals, 300, "server", 1, 2);
	assert_int_equal(metrics_sum(metrics, SERIES(METRIC_HTTP_SERVER_REQUESTS, "server")), 7);
	update(&totals, 1000, NULL, 0, 0);
	assert_int_equal(metrics->series.count + totals.services.count + totals.processes.count, 0);
	totals_free(&totals);
}

static int judge(struct permits *permits, pid_t pid, enum access_kind kind, const char *path)
{
	struct request request = { REQUEST_OPEN, .open = { kind, { pid } } };
	struct proc_stat stat;

	assert_int_equal(proc_stat_read(pid, &stat), 0);
	request.open.process.start_ticks = stat.start_ticks;
	text_copy(request.open.path, sizeof(request.open.path), path);
	return broker_judge(permits, &request);
}

static int judge_census(struct permits *permits, pid_t pid)
{
	struct proc_stat stat;

	assert_int_equal(proc_stat_read(pid, &stat), 0);
	return broker_judge(
		permits, &(struct request){ REQUEST_CENSUS, .census = { pid, stat.start_ticks } });
}

static void the_broker_opens_only_what_profiling_needs(void **state)
{
	static const char *const forbidden[] = { "auxv",       "root/etc/hosts",
						 "fd/0",       "../1/mem",
						 "task/1/mem", "task/1/../../environ",
						 "." };
	struct target_choice choice = { { getpid() }, 1 };
	struct permits permits;
	pid_t own = getpid();

	(void)state;
	permits_init(&permits);
	assert_int_equal(permits_choose(&permits, &choice), 0);
	assert_int_equal(judge(&permits, own, ACCESS_PROC_FILE, "mem"), 0);
	assert_int_equal(judge(&permits, own, ACCESS_PROC_FILE, "task/12/stat"), 0);
	assert_int_equal(judge(&permits, own, ACCESS_READABLE_FILE, "/srv/app.js.map"), 0);
	array_for_each(path, forbidden)
		assert_int_equal(judge(&permits, own, ACCESS_PROC_FILE, *path), -EPERM);
	assert_int_equal(judge(&permits, own, ACCESS_READABLE_FILE, "/srv/.env"), -EPERM);
	assert_int_equal(judge_census(&permits, own), 0);
	assert_int_equal(judge_census(&permits, getppid()), -EPERM);
	assert_int_equal(judge(&permits, own, ACCESS_OWNED_FILE, "/srv/app.js"), -EPERM);
	assert_int_equal(judge(&permits, getppid(), ACCESS_PROC_FILE, "mem"), -EPERM);
	assert_int_equal(judge(&permits, getppid(), ACCESS_MAPPED_FILE, ""), -EPERM);

	/* This process is among all, but it is not Node. */
	assert_int_equal(permits_choose(&permits, &(struct target_choice){ .all = true }), 0);
	assert_int_equal(judge(&permits, own, ACCESS_PROC_FILE, "mem"), -ENOEXEC);
	permits_free(&permits);
}

static bool is_filtered(long result)
{
	return result == -1 && errno == ENOSYS;
}

static void a_forbidden_system_call_fails_and_does_not_kill(void **state)
{
	pid_t child = fork();
	int status;

	(void)state;
	if (child == 0)
		_exit(syscall_filter_install(false) ||
		      !is_filtered(setpriority(PRIO_PROCESS, 0, 19)) ||
		      !is_filtered(socket(AF_UNIX, SOCK_STREAM, 0)) ||
		      !is_filtered(kill(getpid(), 0)) ||
		      !is_filtered(execl("/none", "none", NULL)) ||
		      !is_filtered(
			      (long)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) ||
		      open("/dev/null", O_RDONLY) < 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static bool is_cut_off(int peer)
{
	char byte;

	return recv(peer, &byte, 1, MSG_DONTWAIT) == 0;
}

struct connection {
	struct client *client;
	int ends[2];
};

static void connect_at(struct connection *connection, uint64_t now)
{
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, connection->ends), 0);
	connection->client = client_add(connection->ends[0], now);
}

/* Returns whether it had been cut off. */
static bool hang_up(struct connection *connection)
{
	bool was_cut_off = is_cut_off(connection->ends[1]);

	client_remove(connection->client);
	close(connection->ends[0]);
	close(connection->ends[1]);
	return was_cut_off;
}

static void an_idle_client_makes_room_and_a_busy_one_does_not(void **state)
{
	struct connection all[MAX_CLIENTS + 1];

	(void)state;
	for (size_t i = 0; i <= MAX_CLIENTS; i++) {
		connect_at(&all[i], 0);
		if (i == 0)
			client_begin_work(all[i].client, 0);
		if (i == 1)
			client_begin_answer(all[i].client, LARGE_ANSWER, 0);
	}
	for (size_t i = 0; i <= MAX_CLIENTS; i++)
		assert_int_equal(hang_up(&all[i]), i == 2);
}

static void a_large_answer_takes_the_room_of_a_stuck_client_and_never_a_readers(void **state)
{
	struct connection reader, stuck, late;

	(void)state;
	connect_at(&reader, 0);
	connect_at(&stuck, 0);
	connect_at(&late, 0);
	assert_true(client_begin_answer(reader.client, 3 * MAX_UNSENT_BYTES, 0));
	assert_true(client_begin_answer(stuck.client, MAX_UNSENT_BYTES, 0));
	assert_false(client_begin_answer(late.client, LARGE_ANSWER, SECOND));
	assert_true(client_begin_answer(late.client, LARGE_ANSWER - 1, SECOND));
	client_took_some(reader.client, SECOND);
	assert_true(client_begin_answer(late.client, LARGE_ANSWER, CLIENT_STUCK_AFTER));
	assert_false(hang_up(&reader));
	assert_true(hang_up(&stuck));
	assert_false(hang_up(&late));
}

#define CONTAINER_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void a_container_is_named_from_the_link_to_its_log(void **state)
{
	char directory[] = "/tmp/nodeprof-pods-XXXXXX", link[256], name[64];

	(void)state;
	assert_non_null(mkdtemp(directory));
	snprintf(link, sizeof(link), "%s/web-5d_shop_my-app-" CONTAINER_ID ".log", directory);
	assert_int_equal(symlink("nowhere", link), 0);
	pods_look_in(directory);
	assert_true(pods_name_cgroup("/kubepods.slice/cri-containerd-" CONTAINER_ID ".scope", name,
				     sizeof(name)));
	assert_string_equal(name, "shop/web-5d/my-app");
	assert_false(pods_name_cgroup("/system.slice/shop.service", name, sizeof(name)));
	unlink(link);
	rmdir(directory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_configuration_reads_the_same_however_it_was_saved),
		cmocka_unit_test(a_mistake_is_given_with_its_line),
		cmocka_unit_test(totals_keep_a_server_through_a_restart_and_forget_a_script),
		cmocka_unit_test(the_broker_opens_only_what_profiling_needs),
		cmocka_unit_test(a_forbidden_system_call_fails_and_does_not_kill),
		cmocka_unit_test(an_idle_client_makes_room_and_a_busy_one_does_not),
		cmocka_unit_test(
			a_large_answer_takes_the_room_of_a_stuck_client_and_never_a_readers),
		cmocka_unit_test(a_container_is_named_from_the_link_to_its_log),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
