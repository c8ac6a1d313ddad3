/* Free memory, from made-up /proc and /sys. */
#include "unit/unit.h"

#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/free_memory.h"

static char root[64];

static void put(const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = fopen(path, "w");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static int make_host(void **state)
{
	(void)state;
	snprintf(root, sizeof(root), "/tmp/nodeprof-test-XXXXXX");
	assert_non_null(mkdtemp(root));
	assert_int_equal(free_memory_bytes(root), 0);
	put("proc/meminfo", "MemTotal:   9000 kB\nMemFree:  10 kB\nMemAvailable:   1000 kB\n");
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

static int remove_host(void **state)
{
	(void)state;
	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void the_tightest_cgroup_above_decides(void **state)
{
	(void)state;
	put("proc/self/cgroup", "0::/pods/web\n");
	put("sys/fs/cgroup/pods/web/memory.max", "max\n");
	put("sys/fs/cgroup/pods/web/memory.current", "100\n");
	assert_int_equal(free_memory_bytes(root), 1024000);
	put("sys/fs/cgroup/pods/memory.max", "5000\n");
	put("sys/fs/cgroup/pods/memory.current", "4000\n");
	put("sys/fs/cgroup/pods/memory.stat", "anon 3000\nactive_file 300\ninactive_file 700\n");
	assert_int_equal(free_memory_bytes(root), 1700);
	put("sys/fs/cgroup/pods/web/memory.high", "50\n");
	assert_int_equal(free_memory_bytes(root), 0);
}

static void a_container_on_cgroup_v1_has_its_limit_at_the_mount(void **state)
{
	(void)state;
	put("proc/self/cgroup", "5:pids:/docker/1f\n4:memory:/docker/1f\n0::/\n");
	put("sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
	put("sys/fs/cgroup/memory/memory.usage_in_bytes", "6000\n");
	put("sys/fs/cgroup/memory/memory.stat",
	    "cache 1\ninactive_file 1\ntotal_inactive_file 500\n");
	assert_int_equal(free_memory_bytes(root), 2500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_tightest_cgroup_above_decides, make_host,
						remove_host),
		cmocka_unit_test_setup_teardown(a_container_on_cgroup_v1_has_its_limit_at_the_mount,
						make_host, remove_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
