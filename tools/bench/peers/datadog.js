'use strict';
// The wall-time profiler, at the rate at which Datadog's agent runs it.

require('@datadog/pprof').time.start({ intervalMicros: 1e6 / 99 });
