'use strict';
// HTTP metrics only: no span is recorded or exported.

const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
const { InMemoryMetricExporter, MeterProvider, PeriodicExportingMetricReader } = require('@opentelemetry/sdk-metrics');

const reader = new PeriodicExportingMetricReader({ exporter: new InMemoryMetricExporter(0) });
new HttpInstrumentation().setMeterProvider(new MeterProvider({ readers: [reader] }));
