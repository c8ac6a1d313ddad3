import path from 'node:path';

export default {
  outputFileTracingRoot: path.resolve('../..'),
  experimental: { serverSourceMaps: true, cpus: 1 },
  typescript: { ignoreBuildErrors: true },
};
