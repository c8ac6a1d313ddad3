#include "session/low_priority.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"

#define STACK_SIZE MIB
/* After each read the work waits for a CPU again, so small ones are served from whole blocks. */
#define BLOCK_SIZE 4096
#define BLOCKS 512

struct block {
	uint64_t address; /* 0 while it is unused */
	int err;
	char bytes[BLOCK_SIZE];
};

struct relay {
	struct memory memory;
	int (*work)(void *context);
	void *context;
	int result;

	sem_t asked, answered;
	struct {
		uint64_t address;
		void *out; /* NULL once the work is done */
		size_t size;
		int err;
	} read;
	struct block blocks[BLOCKS];
};

static int ask(struct relay *relay, uint64_t address, void *out, size_t size)
{
	relay->read = (__typeof__(relay->read)){ address, out, size };
	sem_post(&relay->asked);
	TEMP_FAILURE_RETRY(sem_wait(&relay->answered));
	return relay->read.err;
}

static int read_by_relay(struct memory *memory, uint64_t address, void *out, size_t size)
{
	struct relay *relay = container_of(memory, struct relay, memory);
	struct block *block = &relay->blocks[address / BLOCK_SIZE % BLOCKS];
	uint64_t offset = address % BLOCK_SIZE, start = address - offset;

	if (!start || size > BLOCK_SIZE - offset)
		return size ? ask(relay, address, out, size) : 0;
	if (block->address != start) {
		block->address = start;
		block->err = ask(relay, start, block->bytes, BLOCK_SIZE);
	}
	if (!block->err)
		memcpy(out, block->bytes + offset, size);
	return block->err;
}

static void *do_work(void *argument)
{
	struct relay *relay = argument;

	/* On Linux that is of this thread alone. */
	setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
	relay->result = relay->work(relay->context);
	relay->read.out = NULL;
	sem_post(&relay->asked);
	return NULL;
}

static void serve_reads(struct relay *relay, struct memory *memory)
{
	while (!TEMP_FAILURE_RETRY(sem_wait(&relay->asked)) && relay->read.out) {
		relay->read.err =
			memory_read(memory, relay->read.address, relay->read.out, relay->read.size);
		sem_post(&relay->answered);
	}
}

int run_at_low_priority(int (*work)(void *context), void *context, struct memory **memory)
{
	struct relay *relay = calloc(1, sizeof(*relay));
	struct memory *direct = *memory;
	pthread_attr_t attributes;
	pthread_t thread;
	int result = -ENOMEM;

	if (!relay)
		return result;
	relay->memory.read = read_by_relay;
	relay->work = work;
	relay->context = context;
	sem_init(&relay->asked, 0, 0);
	sem_init(&relay->answered, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	*memory = &relay->memory;
	if (!pthread_create(&thread, &attributes, do_work, relay)) {
		serve_reads(relay, direct);
		pthread_join(thread, NULL);
		result = relay->result;
	}
	*memory = direct;
	pthread_attr_destroy(&attributes);
	free(relay);
	return result;
}
