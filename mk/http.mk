# 10,000 requests for each protocol and client, on every Node build. `make test` makes fewer.

.PHONY: test-http-volume
test-http-volume: all
	@HTTP_REQUESTS=10000 node --test-name-pattern='^every protocol' tests/e2e/http_client.test.js
