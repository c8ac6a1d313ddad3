#include "target/thread_sample.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

#define PERIOD (100 * MICROSECOND)
#define RING_SIZE (128 * KIB)

#ifdef __aarch64__
#define REGISTERS                                                                                  \
	(1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC)
#else
#define REGISTERS (1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP)
#endif

struct sample_record {
	struct perf_event_header header;
	uint64_t abi, fp, sp, pc;
	uint64_t room, words[SAMPLE_WORDS], size;
};

int thread_sample_read(struct memory *memory, uint64_t sp, uint64_t end,
		       struct thread_sample *sample)
{
	sample->fp = sample->pc = 0;
	sample->sp = sp;
	sample->word_count = MIN((end - sp) / sizeof(uint64_t), SAMPLE_WORDS);
	return memory_read(memory, sp, sample->words, sample->word_count * sizeof(uint64_t));
}

static int wait_for_record(int fd, const struct perf_event_mmap_page *ring, int timeout_ms,
			   struct thread_sample *sample)
{
	const struct sample_record *record = (const void *)((const char *)ring + ring->data_offset);

	/* The event switches itself off after one sample. */
	if (ioctl(fd, PERF_EVENT_IOC_REFRESH, 1))
		return -errno;
	poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms);
	if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) < sizeof(*record) ||
	    record->header.type != PERF_RECORD_SAMPLE || record->header.size != sizeof(*record))
		return -ETIMEDOUT;
	sample->fp = record->fp;
	sample->sp = record->sp;
	sample->pc = record->pc;
	sample->word_count = MIN(record->size / sizeof(uint64_t), SAMPLE_WORDS);
	memcpy(sample->words, record->words, sample->word_count * sizeof(uint64_t));
	return 0;
}

int thread_sample_take(pid_t tid, int timeout_ms, struct thread_sample *sample)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD,
		.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.disabled = 1,
		.wakeup_events = 1,
		.sample_regs_user = REGISTERS,
		.sample_stack_user = sizeof(sample->words),
	};
	int fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC), err;
	size_t size = getpagesize() + RING_SIZE;
	void *ring;

	if (fd < 0)
		return -errno;
	ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	err = ring == MAP_FAILED ? -errno : wait_for_record(fd, ring, timeout_ms, sample);
	if (ring != MAP_FAILED)
		munmap(ring, size);
	close(fd);
	return err;
}
