#include "service/http/clients.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "service/drops.h"

/* With this many, even a client that is not yet stuck makes room, or none could connect. */
#define CROWD (MAX_CLIENTS * 3 / 2)

enum client_state {
	CLIENT_IDLE,
	CLIENT_WAITING, /* for its answer to be made */
	CLIENT_READING,
	CLIENT_CUT_OFF,
};

struct client {
	TAILQ_ENTRY(client) link;
	int fd;
	enum client_state state;
	size_t large_bytes; /* of its answer, or 0 where that is small */
	uint64_t active_at;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Those not cut off, the one that has done nothing for longest first. */
static TAILQ_HEAD(, client) clients = TAILQ_HEAD_INITIALIZER(clients);
static size_t client_count;
static bool is_dismissing;

/* The body may cut off `client`. */
#define for_each_client(client)                                                                    \
	for (struct client * (client) = TAILQ_FIRST(&clients), *next;                              \
	     (client) && (next = TAILQ_NEXT(client, link), true); (client) = next)

static void unlist(struct client *client)
{
	TAILQ_REMOVE(&clients, client, link);
	client_count--;
	client->state = CLIENT_CUT_OFF;
}

static void cut_off(struct client *client)
{
	unlist(client);
	shutdown(client->fd, SHUT_RDWR);
}

static void set_state(struct client *client, enum client_state state, uint64_t now)
{
	if (!client || client->state == CLIENT_CUT_OFF)
		return;
	TAILQ_REMOVE(&clients, client, link);
	TAILQ_INSERT_TAIL(&clients, client, link);
	client->state = state;
	client->active_at = now;
	if (state != CLIENT_READING)
		client->large_bytes = 0;
	if (state == CLIENT_IDLE && is_dismissing)
		cut_off(client);
}

static bool is_stuck(const struct client *client, uint64_t now)
{
	return client->state == CLIENT_READING && client->active_at + CLIENT_STUCK_AFTER <= now;
}

static void make_room_for_connection(uint64_t now)
{
	for_each_client(client)
	{
		if (client_count < MAX_CLIENTS)
			return;
		if (client->state == CLIENT_IDLE || is_stuck(client, now) ||
		    (client->state == CLIENT_READING && client_count >= CROWD)) {
			cut_off(client);
			drops_count(DROP_SLOW_CLIENT);
		}
	}
}

struct client *client_add(int fd, uint64_t now)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client)
		return NULL;
	client->fd = fd;
	pthread_mutex_lock(&lock);
	make_room_for_connection(now);
	TAILQ_INSERT_TAIL(&clients, client, link);
	client_count++;
	set_state(client, CLIENT_IDLE, now);
	pthread_mutex_unlock(&lock);
	return client;
}

void client_remove(struct client *client)
{
	pthread_mutex_lock(&lock);
	if (client && client->state != CLIENT_CUT_OFF)
		unlist(client);
	pthread_mutex_unlock(&lock);
	free(client);
}

static void lock_and_set_state(struct client *client, enum client_state state, uint64_t now)
{
	pthread_mutex_lock(&lock);
	set_state(client, state, now);
	pthread_mutex_unlock(&lock);
}

void client_begin_work(struct client *client, uint64_t now)
{
	lock_and_set_state(client, CLIENT_WAITING, now);
}

static bool has_room_for_answer(size_t bytes)
{
	size_t total = bytes, largest = bytes;

	for_each_client(client)
	{
		total += client->large_bytes;
		largest = MAX(largest, client->large_bytes);
	}
	return total - largest <= MAX_UNSENT_BYTES;
}

static bool make_room_for_answer(size_t bytes, uint64_t now)
{
	for_each_client(client)
	{
		if (client->large_bytes && is_stuck(client, now) && !has_room_for_answer(bytes)) {
			cut_off(client);
			drops_count(DROP_SLOW_CLIENT);
		}
	}
	return has_room_for_answer(bytes);
}

bool client_begin_answer(struct client *client, size_t bytes, uint64_t now)
{
	bool has_room;

	pthread_mutex_lock(&lock);
	has_room = bytes < LARGE_ANSWER || make_room_for_answer(bytes, now);
	set_state(client, CLIENT_READING, now);
	if (client && has_room && bytes >= LARGE_ANSWER)
		client->large_bytes = bytes;
	pthread_mutex_unlock(&lock);
	return has_room;
}

void client_took_some(struct client *client, uint64_t now)
{
	lock_and_set_state(client, CLIENT_READING, now);
}

void client_end_answer(struct client *client, uint64_t now)
{
	lock_and_set_state(client, CLIENT_IDLE, now);
}

void clients_dismiss(void)
{
	pthread_mutex_lock(&lock);
	is_dismissing = true;
	for_each_client(client) if (client->state == CLIENT_IDLE) cut_off(client);
	pthread_mutex_unlock(&lock);
}

bool clients_are_busy(void)
{
	bool any = false;

	pthread_mutex_lock(&lock);
	for_each_client(client) any |= client->state != CLIENT_IDLE;
	pthread_mutex_unlock(&lock);
	return any;
}
