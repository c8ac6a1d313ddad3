# sudo make bench-db        what a call to each database costs
# sudo make test-db-volume  100,000 distinct statements. `make test` makes fewer.

.PHONY: bench-db test-db-volume

bench-db: all $(BUILD)/bench/calibrate
	@tools/setup.sh test
	@node tools/bench/db.js

test-db-volume: all
	@tools/setup.sh test
	@DISTINCT_STATEMENTS=100000 PATIENCE_MS=300000 node --test-name-pattern='^mysql|^endless' tests/e2e/db.test.js
