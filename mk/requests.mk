# `sudo make bench-requests`: what following awaits and counting errors cost.

.PHONY: bench-requests

bench-requests: all
	@tools/setup.sh test
	@node tools/bench/requests.js
