# Checks of the service that are too slow for `make test`. They need root.

.PHONY: check-hung-worker

check-hung-worker: all
	node tests/service/hung-worker.js
