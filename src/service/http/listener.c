#include "service/http/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define BACKLOG 1024
#define MAX_HOST 256

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

/* Copies the host of "HOST[:PORT]" or "[IPV6][:PORT]", and returns what follows it, or NULL. */
static const char *split_host(const char *text, char host[MAX_HOST])
{
	bool is_bracketed = *text == '[';
	const char *start = text + is_bracketed;
	size_t length = strcspn(start, is_bracketed ? "]" : ":");

	if (length >= MAX_HOST || (is_bracketed && !start[length]))
		return NULL;
	snprintf(host, MAX_HOST, "%.*s", (int)length, start);
	return start + length + is_bracketed;
}

static bool parse_host(const char *host, union address *address)
{
	*address = (union address){ 0 };
	if (inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
		      &address->v4.sin_addr) == 1)
		address->any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1)
		address->any.sa_family = AF_INET6;
	return address->any.sa_family;
}

static bool is_loopback(const union address *address)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;

	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(v6) ||
	       (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

bool host_is_loopback(const char *host)
{
	char name[MAX_HOST];
	const char *rest = split_host(host, name);
	union address address;
	uint64_t port;

	if (!rest || (*rest && (*rest != ':' || !text_to_u64(rest + 1, 0, UINT16_MAX, &port))))
		return false;
	return parse_host(name, &address) && is_loopback(&address);
}

static int parse_path(const char *path, union address *address, struct error *error)
{
	*address = (union address){ .local.sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof(address->local.sun_path))
		return fail(error, -EINVAL, "a socket's path must have from 1 to %zu bytes.",
			    sizeof(address->local.sun_path) - 1);
	text_copy(address->local.sun_path, sizeof(address->local.sun_path), path);
	return 0;
}

static int parse(const char *text, union address *address, struct error *error)
{
	char host[MAX_HOST] = "localhost";
	uint64_t port;

	if (*text == '/' || text_starts_with(text, "unix:"))
		return parse_path(*text == '/' ? text : text + strlen("unix:"), address, error);
	if (!text_to_u64(text, 0, UINT16_MAX, &port)) {
		const char *rest = split_host(text, host);

		if (!rest || *rest != ':' || !text_to_u64(rest + 1, 0, UINT16_MAX, &port))
			*host = '?';
	}
	if (!parse_host(*host ? host : "0.0.0.0", address))
		return fail(
			error, -EINVAL,
			"'%s' is not an address to listen on. Give an IP address and a port up to 65535, as in 127.0.0.1:19464 or [::]:19464, or unix:PATH.",
			text);
	/* The port lies at the same place for both families. */
	address->v4.sin_port = htons(port);
	return 0;
}

int listener_check(const char *address, struct error *error)
{
	union address parsed;

	return parse(address, &parsed, error);
}

/* A socket's file outlives a killed service. One that still answers is left alone. */
static void remove_if_stale(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat status;

	if (fd >= 0 && lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	    connect(fd, (const struct sockaddr *)address, sizeof(*address)) &&
	    errno == ECONNREFUSED)
		unlink(address->sun_path);
	file_close(&fd);
}

static int bind_and_listen(int fd, union address *address)
{
	socklen_t size = sizeof(*address);
	mode_t old_mask = umask(0177);
	int err = 0;

	if (address->any.sa_family == AF_UNIX) {
		remove_if_stale(&address->local);
		size = sizeof(address->local);
	}
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address->any, size) || listen(fd, BACKLOG) ||
	    getsockname(fd, &address->any, &size))
		err = -errno;
	umask(old_mask);
	return err;
}

static void describe(const union address *address, struct listener *listener)
{
	bool is_v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";

	if (address->any.sa_family == AF_UNIX) {
		listener->reach = LISTENER_UNIX;
		snprintf(listener->url, sizeof(listener->url), "unix:%s", address->local.sun_path);
		return;
	}
	listener->reach = is_loopback(address) ? LISTENER_LOOPBACK : LISTENER_NETWORK;
	getnameinfo(&address->any, sizeof(*address), host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	snprintf(listener->url, sizeof(listener->url), is_v6 ? "http://[%s]:%u" : "http://%s:%u",
		 host, ntohs(address->v4.sin_port));
}

int listener_open(const char *address, struct listener *listener, struct error *error)
{
	union address parsed;
	int err = parse(address, &parsed, error);

	if (err)
		return err;
	listener->fd = socket(parsed.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	err = listener->fd < 0 ? -errno : bind_and_listen(listener->fd, &parsed);
	if (err) {
		file_close(&listener->fd);
		return fail(error, err,
			    "cannot listen on %s: %s. %s another address with --listen.", address,
			    strerror(-err),
			    err == -EADDRINUSE ? "Stop what listens there, or choose" : "Choose");
	}
	describe(&parsed, listener);
	return 0;
}
