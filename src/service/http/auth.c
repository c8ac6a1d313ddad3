#include "service/http/auth.h"

#include <microhttpd.h>
#include <string.h>

#define BEARER "Bearer "

/*
 * The live page keeps its token in the tab's storage, since a cookie would also go to every other
 * server on this host. So a reload comes without it, and this page brings it back.
 */
static const char ask_for_token[] =
	"<!doctype html><meta charset=utf-8><title>nodeprof</title>"
	"<form><p>This page needs the token in the service's <code>--token-file</code>: by default, "
	"<code>sudo cat /var/lib/nodeprof/token</code></p>"
	"<label>Token <input name=token type=password autofocus></label> <button>Open</button></form>"
	"<script>const token = sessionStorage['nodeprof-token'], url = new URL(location);"
	"if (token && !url.searchParams.has('token')) {"
	"url.searchParams.set('token', token); location.replace(url) }</script>\n";

static bool has_token(const struct auth *auth, enum audience audience,
		      const struct exchange *exchange)
{
	const char *header = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);

	if (header && strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
		header += strlen(BEARER);
		return token_matches(&auth->token, header + strspn(header, " "));
	}
	return audience == AUDIENCE_BROWSER &&
	       token_matches(&auth->token, exchange_argument(exchange, "token"));
}

bool auth_admits(const struct auth *auth, enum audience audience, struct exchange *exchange)
{
	const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);

	/* Or a web page could reach the service by pointing a name of its own at 127.0.0.1. */
	if (auth->reach == LISTENER_LOOPBACK && host && !host_is_loopback(host)) {
		exchange_refuse(
			exchange, MHD_HTTP_FORBIDDEN,
			"The service listens on loopback, so Host must be localhost or a loopback address.");
		return false;
	}
	if (audience == AUDIENCE_ANYONE || auth->reach == LISTENER_UNIX ||
	    has_token(auth, audience, exchange))
		return true;

	if (audience == AUDIENCE_BROWSER) {
		exchange->status = MHD_HTTP_UNAUTHORIZED;
		exchange->content_type = HTML_TYPE;
		fputs(ask_for_token, exchange->body);
	} else {
		exchange_refuse(
			exchange, MHD_HTTP_UNAUTHORIZED,
			"Send the token from the service's --token-file, as 'Authorization: Bearer TOKEN'.");
	}
	return false;
}
