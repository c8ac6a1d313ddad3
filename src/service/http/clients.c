#include "service/http/clients.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "service/drops.h"

struct client {
	TAILQ_ENTRY(client) link;
	int fd;
	size_t unsent_bytes;
	bool is_waiting_for_us, is_cut_off;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Those not cut off, the one that has done nothing for longest first. */
static TAILQ_HEAD(, client) clients = TAILQ_HEAD_INITIALIZER(clients);
static size_t client_count, unsent_total;

static void enlist(struct client *client)
{
	TAILQ_INSERT_TAIL(&clients, client, link);
	client_count++;
	unsent_total += client->unsent_bytes;
}

static void unlist(struct client *client)
{
	TAILQ_REMOVE(&clients, client, link);
	client_count--;
	unsent_total -= client->unsent_bytes;
}

static void make_room_for(const struct client *newest)
{
	struct client *client = TAILQ_FIRST(&clients), *next;

	for (; client != newest; client = next) {
		next = TAILQ_NEXT(client, link);
		if (client->is_waiting_for_us)
			continue;
		if (client_count > MAX_CLIENTS ||
		    (unsent_total > MAX_UNSENT_BYTES && client->unsent_bytes)) {
			unlist(client);
			client->is_cut_off = true;
			shutdown(client->fd, SHUT_RDWR);
			drops_count(DROP_SLOW_CLIENT);
		}
	}
}

struct client *client_add(int fd)
{
	struct client *client = calloc(1, sizeof(*client));

	if (!client)
		return NULL;
	client->fd = fd;
	pthread_mutex_lock(&lock);
	enlist(client);
	make_room_for(client);
	pthread_mutex_unlock(&lock);
	return client;
}

void client_remove(struct client *client)
{
	pthread_mutex_lock(&lock);
	if (client && !client->is_cut_off)
		unlist(client);
	pthread_mutex_unlock(&lock);
	free(client);
}

static void update(struct client *client, bool is_waiting_for_us, size_t unsent_bytes)
{
	pthread_mutex_lock(&lock);
	if (client && !client->is_cut_off) {
		unlist(client);
		client->is_waiting_for_us = is_waiting_for_us;
		client->unsent_bytes = unsent_bytes;
		enlist(client);
		make_room_for(client);
	}
	pthread_mutex_unlock(&lock);
}

void client_begin_work(struct client *client)
{
	update(client, true, 0);
}

void client_holds(struct client *client, size_t unsent_bytes)
{
	update(client, false, unsent_bytes);
}
