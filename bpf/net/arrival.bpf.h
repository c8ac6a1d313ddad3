/*
 * When bytes reached the socket, which is before Node reads them, and when they left it.
 *
 * A socket remembers only its latest segment's arrival. So when segments pile up unread, as they do
 * during a stall, the earlier ones' arrivals are written down as the later ones come.
 */
#pragma once

#include "net/connection.bpf.h"

#define MAX_PILES 256
#define PILE_MARKS 128
/* Marks lie at least this part of the pile's age apart, so that they last for half a minute. */
#define MARK_SPACING 16
/* A TLS 1.3 record's header, type and tag. A segment is taken to hold one record. */
#define TLS_RECORD_OVERHEAD 22
/* A client that pauses for this much more than its handshake has waited had no request ready. */
#define LONGEST_HANDSHAKE_PAUSE_NS 100000000

struct pile {
	uint64_t start; /* of the first mark */
	uint32_t count;
	/* The bytes from `sequence` on had not arrived before that. */
	struct mark {
		uint32_t sequence, segments;
		uint32_t after_us;
	} marks[PILE_MARKS];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_PILES);
	__type(key, uint64_t); /* a struct sock */
	__type(value, struct pile);
} piles SEC(".maps");

/* The socket's clock is exact, but a delayed ACK moves it. Then only the coarse one is right. */
static __always_inline uint64_t stamped_arrival(const struct socket_stamp *stamp, uint64_t now)
{
	uint64_t coarse_age = (uint32_t)(bpf_jiffies64() - stamp->jiffy) * config.jiffy_ns;
	uint64_t exact = stamp->clock_us * 1000;

	if (exact > now || coarse_age >= now)
		return 0;
	return now - exact + 2 * config.jiffy_ns > coarse_age ? exact : now - coarse_age;
}

static __always_inline struct socket_stamp stamp_of(const struct tcp_sock *tcp)
{
	return (struct socket_stamp){ (uint64_t)tcp, tcp->tcp_mstamp,
				      tcp->inet_conn.icsk_ack.lrcvtime, tcp->data_segs_in };
}

/* For a segment that is about to join unread ones, which came in an earlier tick. */
static __always_inline void add_to_pile(const struct tcp_sock *tcp)
{
	static const struct pile blank;
	struct socket_stamp stamp = stamp_of(tcp);
	struct pile *pile = bpf_map_lookup_elem(&piles, &stamp.sock);
	uint64_t now = bpf_ktime_get_ns(), age_us;

	if (!pile && !bpf_map_update_elem(&piles, &stamp.sock, &blank, BPF_ANY))
		pile = bpf_map_lookup_elem(&piles, &stamp.sock);
	if (!pile)
		return;
	if (!pile->count || pile->marks[0].sequence != tcp->copied_seq) {
		pile->start = stamped_arrival(&stamp, now) ?: now;
		pile->marks[0] = (struct mark){ tcp->copied_seq, stamp.segments - 1 };
		pile->count = 1;
	}
	age_us = (now - pile->start) / 1000;
	if (pile->count < PILE_MARKS && age_us <= UINT32_MAX &&
	    age_us - pile->marks[bounded(pile->count - 1, PILE_MARKS)].after_us >
		    age_us / MARK_SPACING)
		pile->marks[bounded(pile->count++, PILE_MARKS)] =
			(struct mark){ tcp->rcv_nxt, stamp.segments, age_us };
}

struct mark_search {
	const struct pile *pile;
	uint64_t *arrival;
	uint32_t offset, overhead;
};

static long pass_mark(uint32_t index, struct mark_search *search)
{
	const struct mark *first = search->pile->marks, *mark = first + bounded(index, PILE_MARKS);

	if (mark->sequence - first->sequence >
	    search->offset + search->overhead * (mark->segments - first->segments))
		return 1;
	*search->arrival = search->pile->start + mark->after_us * 1000ULL;
	return 0;
}

/* Moves `*arrival` back to that of the latest read's byte at `offset`, if its socket has a pile. */
GLOBAL_FUNCTION int find_in_pile(const struct connection *connection, uint32_t offset,
				 uint64_t *arrival)
{
	const struct pile *pile;
	uint32_t first, last;
	uint64_t sock;

	if (!connection || !arrival)
		return 0;
	sock = connection->transport.sock;
	pile = bpf_map_lookup_elem(&piles, &sock);
	if (!pile)
		return 0;
	first = pile->marks[0].sequence;
	last = pile->marks[bounded(pile->count - 1, PILE_MARKS)].sequence;
	if (connection->read.sequence - first > last - first) /* an earlier pile */
		return 0;
	bpf_loop(pile->count, pass_mark,
		 &(struct mark_search){ pile, arrival, connection->read.sequence - first + offset,
					connection->transport.is_tls * TLS_RECORD_OVERHEAD },
		 0);
	if (*arrival > connection->transport.arrival)
		*arrival = connection->transport.arrival;
	return 0;
}

/* A new TLS client cannot send its request before the handshake, which may have waited too. */
GLOBAL_FUNCTION int time_handshake(struct connection *connection, uint64_t now)
{
	uint64_t arrival, active_at;
	struct tls_state *tls;

	if (!connection)
		return 0;
	tls = &connection->tls;
	arrival = connection->transport.arrival;
	active_at = connection->transport.active_at;
	if (!tls->handshake_start ||
	    arrival > active_at + LONGEST_HANDSHAKE_PAUSE_NS + tls->handshake_queue_ns) {
		tls->handshake_start = arrival;
		tls->handshake_queue_ns = 0;
	}
	/* Only the time since the last call: the coarse clock may put the arrival before that. */
	tls->handshake_queue_ns += now - (arrival > active_at ? arrival : active_at);
	return 0;
}

static __always_inline void note_read(const struct call *call, struct connection *connection,
				      const struct socket_stamp *stamp)
{
	struct transport *transport = &connection->transport;
	struct tcp_sock *tcp = (void *)transport->sock;
	bool is_stamped = stamp->sock == transport->sock;

	transport->read_at = call->now;
	transport->arrival = is_stamped ? stamped_arrival(stamp, call->now) : 0;
	transport->may_be_pile = transport->is_server && transport->arrival &&
				 stamp->segments != transport->segments + 1;
	transport->segments = stamp->segments;
	if (transport->may_be_pile)
		connection->read =
			(struct read_place){ BPF_CORE_READ(tcp, copied_seq) - call->size };
	if (!connection->has_request && transport->arrival)
		time_handshake(connection, call->now);
	else if (transport->is_tls && connection->has_request)
		connection->tls.handshake_start = 0;
}

/*
 * A write often wakes its reader, who may then take the CPU before the call returns. Where it is
 * the first of a reply, and so finds the connection idle, the socket knows when it really left.
 */
static __always_inline uint64_t departure(const struct connection *connection, uint64_t now)
{
	const struct transport *transport = &connection->transport;
	struct tcp_sock *tcp = (void *)transport->sock;
	uint64_t since = transport->active_at ?: connection->life.opened_at, sent;

	if (transport->kind != SOCKET_TCP || transport->active_at != transport->read_at)
		return now;
	sent = BPF_CORE_READ(tcp, first_tx_mstamp) * 1000;
	return sent > since && sent < now ? sent : now;
}

/* After a write: whether the peer had hung up before it. A later FIN would acknowledge it. */
GLOBAL_FUNCTION int peer_had_left(uint64_t sock)
{
	struct tcp_sock *tcp = (void *)sock;
	uint8_t state = tcp_state(sock);

	return (state == TCP_CLOSE_WAIT || state == TCP_CLOSE) &&
	       BPF_CORE_READ(tcp, snd_una) != BPF_CORE_READ(tcp, write_seq);
}
