#include "service/http/server.h"

#include <microhttpd.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "format/gzip.h"
#include "service/http/clients.h"
#include "service/http/scrapers.h"

#define THREAD_STACK_SIZE (2 * MIB)
#define SMALLEST_WORTH_GZIP 256
#define SEND_BLOCK_SIZE (64 * KIB)
#define IDLE_CHECK_INTERVAL_MS 10

struct bytes {
	char *data;
	size_t size;
};

struct outgoing {
	struct bytes body;
	struct client *client;
};

static atomic_bool is_stopping;

static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void on_connection(void *unused, struct MHD_Connection *connection, void **client,
			  enum MHD_ConnectionNotificationCode code)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	(void)unused;
	if (code != MHD_CONNECTION_NOTIFY_STARTED) {
		scrapers_note_closed(connection);
		client_remove(*client);
		return;
	}
	/* Or the kernel would take megabytes at a time, and a slow reader would look stuck between.
	 */
	setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ 2 * SEND_BLOCK_SIZE }, sizeof(int));
	*client = client_add(fd, clock_monotonic());
}

static void on_answer_sent(void *unused, struct MHD_Connection *connection, void **request_state,
			   enum MHD_RequestTerminationCode code)
{
	(void)unused;
	(void)request_state;
	(void)code;
	client_end_answer(client_of(connection), clock_monotonic());
}

/* False where any of it was lost. */
static bool close_stream(FILE *stream)
{
	bool has_failed = ferror(stream);

	return fclose(stream) == 0 && !has_failed;
}

static bool compress_if_wanted(const struct web_request *request, struct bytes *body)
{
	struct bytes packed = { 0 };
	FILE *out, *packer;
	bool is_packed;

	if (request->is_compressed || body->size < SMALLEST_WORTH_GZIP ||
	    web_request_preference(request, MHD_HTTP_HEADER_ACCEPT_ENCODING, "gzip") <= 0 ||
	    !(out = open_memstream(&packed.data, &packed.size)))
		return false;
	packer = gzip_open(out);
	if (packer)
		fwrite(body->data, 1, body->size, packer);
	is_packed = packer && close_stream(packer);
	is_packed = close_stream(out) && is_packed;
	free(is_packed ? body->data : packed.data);
	if (is_packed)
		*body = packed;
	return is_packed;
}

static void add_headers(struct MHD_Response *response, const struct web_request *request,
			bool is_gzipped)
{
	char disposition[sizeof(request->file_name) + 32];
	const char *const headers[][2] = {
		{ "Content-Type", request->content_type },
		{ "Content-Encoding", is_gzipped ? "gzip" : NULL },
		{ "Content-Disposition", *request->file_name ? disposition : NULL },
		{ "WWW-Authenticate", request->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL },
		{ "Allow", request->status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL },
		{ "Cache-Control", "no-store" },
		{ "Referrer-Policy", "no-referrer" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "X-Frame-Options", "DENY" },
	};

	snprintf(disposition, sizeof(disposition), "attachment; filename=\"%s\"",
		 request->file_name);
	array_for_each(header, headers)
		if ((*header)[1])
			MHD_add_response_header(response, (*header)[0], (*header)[1]);
}

static ssize_t give_block(void *context, uint64_t offset, char *block, size_t size)
{
	const struct outgoing *outgoing = context;

	size = MIN(size, outgoing->body.size - offset);
	memcpy(block, outgoing->body.data + offset, size);
	client_took_some(outgoing->client, clock_monotonic());
	return (ssize_t)size;
}

static void free_outgoing(void *context)
{
	struct outgoing *outgoing = context;

	free(outgoing->body.data);
	free(outgoing);
}

/* Takes `body`. A large one goes out block by block, which shows whether its client is reading. */
static struct MHD_Response *new_response(struct client *client, struct bytes body)
{
	struct MHD_Response *response = NULL;
	struct outgoing *outgoing = NULL;

	if (body.size <= SEND_BLOCK_SIZE) {
		response = MHD_create_response_from_buffer(body.size, body.data,
							   MHD_RESPMEM_MUST_FREE);
	} else if ((outgoing = malloc(sizeof(*outgoing)))) {
		*outgoing = (struct outgoing){ body, client };
		response = MHD_create_response_from_callback(body.size, SEND_BLOCK_SIZE, give_block,
							     outgoing, free_outgoing);
	}
	if (!response) {
		free(body.data);
		free(outgoing);
	}
	return response;
}

static bool refuse_for_lack_of_room(struct web_request *request, struct bytes *body)
{
	free(body->data);
	*body = (struct bytes){ 0 };
	request->body = open_memstream(&body->data, &body->size);
	if (!request->body)
		return false;
	web_request_refuse(
		request, MHD_HTTP_SERVICE_UNAVAILABLE,
		"Other clients are still reading over %lu MB, the limit. Try again later.",
		MAX_UNSENT_BYTES / MIB);
	return close_stream(request->body);
}

/* Takes `body`. */
static enum MHD_Result send_answer(struct web_request *request, struct bytes body)
{
	struct client *client = client_of(request->connection);
	bool is_gzipped = compress_if_wanted(request, &body);
	bool has_room = client_begin_answer(client, body.size, clock_monotonic());
	struct MHD_Response *response;
	enum MHD_Result result;

	if (!has_room && !refuse_for_lack_of_room(request, &body)) {
		free(body.data);
		return MHD_NO;
	}
	response = new_response(client, body);
	if (!response)
		return MHD_NO;
	add_headers(response, request, is_gzipped && has_room);
	MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT,
				  (unsigned)CLIENT_TIMEOUT_SECONDS);
	result = MHD_queue_response(request->connection, request->status, response);
	MHD_destroy_response(response);
	return result;
}

static bool has_body(const struct web_request *request)
{
	const char *length = web_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);

	return (length && strcmp(length, "0") != 0) ||
	       web_request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

static enum MHD_Result answer(const struct http_handler *handler, struct web_request *request)
{
	struct bytes body = { 0 };

	request->body = open_memstream(&body.data, &body.size);
	if (!request->body)
		return MHD_NO;
	client_begin_work(client_of(request->connection), clock_monotonic());
	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
		web_request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED,
				   "Only GET and HEAD are answered.");
	else if (has_body(request))
		web_request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "A request takes no body.");
	else
		handler->answer(request, handler->context);
	if (request->was_cancelled)
		web_request_refuse(
			request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s",
			is_stopping
				? "The service is reloading or stopping. Try again."
				: "Given up, since the client closed its side of the connection.");

	if (close_stream(request->body))
		return send_answer(request, body);
	free(body.data);
	return MHD_NO;
}

static enum MHD_Result on_request(void *handler, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *upload, size_t *upload_size, void **request_state)
{
	struct web_request request = { connection,   method,	  path,
				       &is_stopping, MHD_HTTP_OK, TEXT_TYPE };

	(void)version;
	(void)upload;
	(void)upload_size;
	/* An answer to the first call closes the connection, as it should where a body would
	 * follow. */
	if (!*request_state && !has_body(&request)) {
		*request_state = connection;
		return MHD_YES;
	}
	return answer(handler, &request);
}

int http_start(int listener, const struct http_handler *handler, struct MHD_Daemon **server,
	       struct error *error)
{
	/* clang-format off */
	*server = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
		0, NULL, NULL, on_request, (void *)handler,
		MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_CONNECTION_LIMIT, 2 * MAX_CLIENTS, /* with those being cut off */
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_HEAD,
		MHD_OPTION_CONNECTION_TIMEOUT, NEW_CLIENT_TIMEOUT_SECONDS,
		MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK_SIZE,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
		MHD_OPTION_NOTIFY_COMPLETED, on_answer_sent, NULL,
		MHD_OPTION_END);
	/* clang-format on */
	if (!*server)
		return fail(
			error, -EIO,
			"cannot start the HTTP server: %s. Check the limits on threads and descriptors.",
			strerror(errno));
	return 0;
}

void http_stop_accepting(struct MHD_Daemon *server)
{
	is_stopping = true;
	/* It is not closed, since the server's thread may be about to use it. */
	if (server)
		shutdown(MHD_quiesce_daemon(server), SHUT_RDWR);
	clients_dismiss();
}

bool http_wait_until_idle(uint64_t patience)
{
	uint64_t start = clock_monotonic();

	while (clients_are_busy()) {
		if (clock_monotonic() - start >= patience)
			return false;
		poll(NULL, 0, IDLE_CHECK_INTERVAL_MS);
	}
	return true;
}
