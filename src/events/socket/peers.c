#include "events/socket/peers.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "model/series_name.h"

/* A host is spelled in a few ways: as it is looked up, and with its port in a request. */
#define MAX_NAMES (4 * MAX_PEERS)

struct name {
	uint64_t hash;
	char text[PEER_NAME_SIZE];
};

void peers_init(struct peers *peers)
{
	*peers = (struct peers){ TABLE_OF(struct name, hash), SET_OF(uint64_t) };
}

void peers_free(struct peers *peers)
{
	table_free(&peers->names);
	table_free(&peers->labelled);
}

/* " Billing.test:81\r" gives "billing.test", and "[::1]:81" gives "::1". Anything odd gives "". */
static void take_host(char *host, const char *text)
{
	const char *start = text + strspn(text, " \t");
	bool is_bracketed = *start == '[';
	size_t length = 0;

	start += is_bracketed;
	while (isalnum((unsigned char)start[length]) ||
	       (start[length] && strchr(is_bracketed ? ".:" : ".-_", start[length])))
		length++;
	if (strchr(start, '@') || !strchr(is_bracketed ? "]" : ": \t\r", start[length]))
		length = 0;
	for (size_t i = 0; i < length; i++)
		host[i] = (char)tolower((unsigned char)start[i]);
	host[length] = '\0';
}

void peers_learn(struct peers *peers, const struct peer_name_record *record)
{
	char text[PEER_NAME_SIZE] = "";
	struct name *name =
		peers->names.count < MAX_NAMES ? table_get(&peers->names, &record->hash) : NULL;

	if (!name)
		return;
	memcpy(text, record->text, sizeof(text) - 1);
	if (!record->is_path) {
		take_host(name->text, text);
		return;
	}
	memcpy(name->text, text, sizeof(text));
	if (!text[0])
		name->text[0] = '@';
}

struct peer_label peers_name(const struct peers *peers, const struct peer *peer)
{
	const struct name *name = table_find(&peers->names, &peer->name);
	struct peer_label label = { OVERFLOW_LABEL };
	struct in6_addr address;

	memcpy(&address, peer->address, sizeof(address));
	if (name && name->text[0])
		text_copy(label.address, sizeof(label.address), name->text);
	else if (!peer->name && peer->port && IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, &address.s6_addr[12], label.address, sizeof(label.address));
	else if (!peer->name && peer->port)
		inet_ntop(AF_INET6, &address, label.address, sizeof(label.address));
	if (peer->port)
		snprintf(label.port, sizeof(label.port), "%u", peer->port);
	return label;
}

bool peers_admit(struct peers *peers, struct peer_label *label)
{
	uint64_t key = route_mix(hash_bytes(label->address, strlen(label->address)),
				 hash_bytes(label->port, strlen(label->port)));

	if (strcmp(label->address, OVERFLOW_LABEL) != 0 &&
	    (table_find(&peers->labelled, &key) ||
	     (peers->labelled.count < MAX_PEERS && table_get(&peers->labelled, &key))))
		return true;
	*label = (struct peer_label){ OVERFLOW_LABEL, OVERFLOW_LABEL };
	return false;
}
