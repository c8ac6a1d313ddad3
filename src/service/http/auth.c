#include "service/http/auth.h"

#include <microhttpd.h>
#include <string.h>

#define BEARER "Bearer "

/*
 * The live page keeps its token in the tab's storage, since a cookie would also go to every other
 * server on this host. So a reload comes without it, and this page brings it back. The form keeps
 * the rest of the URL, which may be a link to a stall.
 */
#define TOKEN_PAGE                                                                                     \
	"<!doctype html><meta charset=utf-8><title>nodeprof</title>%s"                                 \
	"<form><p>This page needs the token in the service's <code>--token-file</code>: by default, "  \
	"<code>sudo cat /var/lib/nodeprof/token</code></p>"                                            \
	"<label>Token <input name=token type=password autofocus></label> <button>Open</button></form>" \
	"<script>const url = new URL(location), kept = sessionStorage['nodeprof-token'];"              \
	"const openWith = (token) => {"                                                                \
	"const isSame = url.searchParams.get('token') === token;"                                      \
	"url.searchParams.set('token', token); isSame ? location.reload() : location.replace(url) };"  \
	"document.forms[0].onsubmit = (event) => {"                                                    \
	"event.preventDefault(); openWith(event.target.token.value.trim()) };"                         \
	"if (kept && !url.searchParams.has('token')) openWith(kept)</script>\n"
#define WRONG_TOKEN "That token is wrong or has been replaced."

static bool has_token(const struct auth *auth, enum audience audience,
		      const struct web_request *request)
{
	const char *header = web_request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);

	if (header && strncasecmp(header, BEARER, strlen(BEARER)) == 0) {
		header += strlen(BEARER);
		return token_matches(&auth->token, header + strspn(header, " "));
	}
	return audience == AUDIENCE_BROWSER &&
	       token_matches(&auth->token, web_request_argument(request, "token"));
}

bool auth_admits(const struct auth *auth, enum audience audience, struct web_request *request)
{
	const char *host = web_request_header(request, MHD_HTTP_HEADER_HOST);

	/* Or a web page could reach the service by pointing a name of its own at 127.0.0.1. */
	if (auth->reach == LISTENER_LOOPBACK && host && !host_is_loopback(host)) {
		web_request_refuse(
			request, MHD_HTTP_FORBIDDEN,
			"The service listens on loopback, so Host must be localhost or a loopback address.");
		return false;
	}
	if (audience == AUDIENCE_ANYONE || auth->reach == LISTENER_UNIX ||
	    has_token(auth, audience, request))
		return true;

	if (audience == AUDIENCE_BROWSER) {
		request->status = MHD_HTTP_UNAUTHORIZED;
		request->content_type = HTML_TYPE;
		fprintf(request->body, TOKEN_PAGE,
			web_request_argument(request, "token") ? "<p role=alert>" WRONG_TOKEN "</p>"
							       : "");
	} else {
		web_request_refuse(
			request, MHD_HTTP_UNAUTHORIZED,
			"%sSend the token from the service's --token-file, as 'Authorization: Bearer TOKEN'.",
			web_request_header(request, MHD_HTTP_HEADER_AUTHORIZATION) ? WRONG_TOKEN " "
										   : "");
	}
	return false;
}
