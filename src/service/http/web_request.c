#include "service/http/web_request.h"

#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

#define LOCK_CHECK_INTERVAL (50 * MILLISECOND)

const char *web_request_header(const struct web_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *web_request_argument(const struct web_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

uint64_t web_request_origin(const struct web_request *request)
{
	const struct sockaddr *address =
		MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
			->client_addr;
	const char *agent = web_request_header(request, MHD_HTTP_HEADER_USER_AGENT) ?: "";
	const char *accept = web_request_header(request, MHD_HTTP_HEADER_ACCEPT) ?: "";
	char host[NI_MAXHOST] = "";

	if (address && address->sa_family != AF_UNIX)
		getnameinfo(address, sizeof(struct sockaddr_in6), host, sizeof(host), NULL, 0,
			    NI_NUMERICHOST);
	return hash_more(hash_more(hash_bytes(host, strlen(host)), agent, strlen(agent)), accept,
			 strlen(accept));
}

static double quality_of(const char *entry, size_t length)
{
	for (const char *end = entry + length; (entry = memchr(entry, ';', end - entry));) {
		entry += 1 + strspn(entry + 1, " \t");
		if (strncasecmp(entry, "q=", 2) == 0)
			return strtod(entry + 2, NULL);
	}
	return 1;
}

double web_request_preference(const struct web_request *request, const char *header,
			      const char *item)
{
	const char *entry = web_request_header(request, header) ?: "";
	double best = 0;

	while (*(entry += strspn(entry, ", \t"))) {
		size_t length = strcspn(entry, ",");

		if (strncasecmp(entry, item, strlen(item)) == 0)
			best = MAX(best, quality_of(entry, length));
		entry += length;
	}
	return best;
}

void web_request_refuse(struct web_request *request, unsigned status, const char *format, ...)
{
	va_list arguments;

	request->status = status;
	request->content_type = TEXT_TYPE;
	request->is_compressed = false;
	request->file_name[0] = '\0';
	/* A stream in memory ends where it was last written. */
	rewind(request->body);
	va_start(arguments, format);
	vfprintf(request->body, format, arguments);
	va_end(arguments);
	fputc('\n', request->body);
}

/* As in Go and nginx, a client that has closed its sending side has left. */
static bool has_client_left(const struct web_request *request)
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);

	return poll(&(struct pollfd){ info->connect_fd, POLLRDHUP }, 1, 0) > 0;
}

bool web_request_is_cancelled(struct web_request *request)
{
	if (!request->was_cancelled)
		request->was_cancelled = *request->is_server_stopping || has_client_left(request);
	return request->was_cancelled;
}

bool web_request_lock(struct web_request *request, pthread_mutex_t *mutex)
{
	if (pthread_mutex_trylock(mutex) == 0)
		return true;
	while (!web_request_is_cancelled(request)) {
		uint64_t deadline = clock_monotonic() + LOCK_CHECK_INTERVAL;
		struct timespec until = clock_timeout_at(deadline);

		if (pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &until) == 0)
			return true;
	}
	return false;
}
