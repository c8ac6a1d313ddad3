/* How many random ids read as names, and whether names do. tools/name_model tries real APIs. */
#include "unit/unit.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "net/route_name_reader.h"
#include "unit/seeded.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define BASE36 LOWER DIGITS
#define BASE58 "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
#define BASE62 LOWER UPPER DIGITS
#define BASE64URL BASE62 "-_"
#define HEX DIGITS "abcdef"

#define TRIES 50000

static bool is_name(const char *text)
{
	struct name_reader reader = {};

	while (*text && name_read(&reader, *text))
		text++;
	return !*text && name_read(&reader, '/');
}

static void at_most_one_id_in_a_thousand_reads_as_a_name(void **state)
{
	/* Each # is one of the alphabet. */
	static const struct {
		const char *form, *alphabet;
	} kinds[] = {
		{ "######################", BASE64URL },
		{ "########", BASE64URL },
		{ "eyJhbGciOiJIUzI1NiJ9.################.################", BASE64URL },
		{ "c########################", BASE36 },
		{ "01########################", DIGITS "ABCDEFGHJKMNPQRSTVWXYZ" },
		{ "sk_live_########################", BASE62 },
		{ "cus_##############", BASE62 },
		{ "invitation-######", BASE62 },
		{ "order_########", LOWER },
		{ "######", BASE62 },
		{ "######", BASE36 },
		{ "######", UPPER DIGITS },
		{ "######", LOWER UPPER },
		{ "######", LOWER },
		{ "########", LOWER },
		{ "############", LOWER },
		{ "########", UPPER },
		{ "########", LOWER "234567" },
		{ "########", BASE58 },
		{ "#######", HEX },
		{ "###-####-###", LOWER },
		{ "####-####", UPPER DIGITS },
		{ "########.pdf", LOWER },
		{ "main.########.js", HEX },
		{ "index-########.js", BASE64URL },
		{ "how-to-read-a-profile-########", BASE36 },
		{ "user####", DIGITS },
		{ "order-###", DIGITS },
		{ "Users(####)", DIGITS },
		{ "#####.png", DIGITS },
		{ "###-###-####", DIGITS },
		{ "10.#.#.##", DIGITS },
		{ "2001:db8::####", HEX },
		{ "##:##:##:##:##:##", HEX },
		{ "ann@#.org", LOWER },
		{ "ann%40#.org", LOWER },
		{ "cart;user=#", LOWER },
	};
	int failures = 0;

	(void)state;
	array_for_each(kind, kinds) {
		size_t size = strlen(kind->alphabet);
		char id[ROUTE_PATH_SIZE] = "";
		int names = 0;

		for (int attempt = 0; attempt < TRIES; attempt++) {
			for (size_t i = 0; kind->form[i]; i++)
				id[i] = kind->form[i] == '#' ? kind->alphabet[random_below(size)]
							     : kind->form[i];
			names += is_name(id);
		}
		if (names > TRIES / 1000) {
			print_error("%d of %d like %s\n", names, TRIES, id);
			failures++;
		}
	}
	assert_int_equal(failures, 0);
}

static void names_read_as_names(void **state)
{
	char names[] =
		"v1 v2.1 v1beta1 1.0 oauth2 _next favicon.ico favicon-32x32.png .well-known robots.txt "
		"socket.io graphql healthz me s3 ec2 2fa sha256 i18n en-US $metadata delta() "
		"messages:batchGet signUp getUserById ListObjectsV2 HEALTH password-reset check_runs "
		"forgotpassword shoppingcart apps.k8s.io jquery.min.js user.getProfile cursor trivia "
		"leaderboard unsubscribe usuarios produtos utilisateurs bestellungen";
	int failures = 0;

	(void)state;
	for (char *rest = names, *name; (name = strsep(&rest, " "));) {
		if (!is_name(name)) {
			print_error("%s\n", name);
			failures++;
		}
	}
	assert_int_equal(failures, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(at_most_one_id_in_a_thousand_reads_as_a_name),
		cmocka_unit_test(names_read_as_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
