// Real database servers that end with their test. Each listens on the loopback, plain and in TLS,
// and on a Unix socket; and `counts()` is what it says that it has run.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { CLIENTS } = require('../../fixtures/db_clients');
const { scratch, start, until } = require('./process');
const { freePort } = require('./service');

const CACHE = process.env.NODEPROF_CACHE ?? '/var/cache/nodeprof';
// PostgreSQL refuses to run as root.
const NOBODY = { uid: 65534, gid: 65534 };

const SERVERS = {
  postgresql: {
    start(t, place, options) {
      const bin = `/usr/lib/postgresql/${fs.readdirSync('/usr/lib/postgresql').sort().at(-1)}/bin`;
      execFileSync(`${bin}/initdb`, ['-D', 'data', '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-sync', '--no-locale'], options);
      place.socket = path.join(place.directory, `.s.PGSQL.${place.port}`);
      const settings = {
        port: place.port, listen_addresses: '127.0.0.1', unix_socket_directories: place.directory, fsync: 'off',
        shared_preload_libraries: 'pg_stat_statements', ssl: 'on', ssl_cert_file: '../cert.pem', ssl_key_file: '../key.pem',
      };
      const server = start(t, `${bin}/postgres`, ['-D', 'data', ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`)], options);
      // Only its own shutdown frees its shared memory.
      return Object.assign(server, { end: () => server.kill('SIGQUIT') });
    },
    setUp: (client) => client.query('CREATE EXTENSION pg_stat_statements'),
    async counts(client) {
      const { rows } = await client.query(`SELECT upper(split_part(query, ' ', 1)) AS name, sum(calls) AS calls
        FROM pg_stat_statements WHERE query NOT LIKE '%pg_stat_statements%' GROUP BY 1`);
      return rows.map(({ name, calls }) => [name, calls]);
    },
  },
  mysql: {
    start(t, place, options) {
      fs.mkdirSync(path.join(place.directory, 'data/test'), { recursive: true });
      execFileSync('chown', ['-R', `${NOBODY.uid}`, 'data'], { cwd: place.directory });
      return start(t, '/usr/sbin/mariadbd', ['--no-defaults', `--datadir=${place.directory}/data`, `--port=${place.port}`,
        '--bind-address=127.0.0.1', `--socket=${place.socket}`, '--skip-grant-tables', '--skip-name-resolve', '--innodb-log-file-size=8M',
        '--innodb-flush-log-at-trx-commit=0', `--ssl-cert=${place.directory}/cert.pem`, `--ssl-key=${place.directory}/key.pem`], options);
    },
    async counts(client) {
      const [rows] = await client.query("SHOW GLOBAL STATUS LIKE 'Com_%'");
      return rows.map((row) => [row.Variable_name.slice('Com_'.length).toUpperCase(), row.Value]);
    },
  },
  redis: {
    async start(t, place, options) {
      place.tlsPort = await freePort();
      return start(t, 'redis-server', ['--port', place.port, '--bind', '127.0.0.1', '--save', '', '--unixsocket', place.socket,
        '--tls-port', place.tlsPort, '--tls-cert-file', 'cert.pem', '--tls-key-file', 'key.pem', '--tls-auth-clients', 'no'], options);
    },
    async counts(client) {
      const lines = (await client.info('commandstats')).matchAll(/^cmdstat_(\w+):calls=(\d+)/gm);
      return [...lines].map(([, name, calls]) => [name.toUpperCase(), calls]);
    },
  },
  mongodb: {
    start(t, place, options) {
      const { directory, port } = place;
      place.socket = path.join(directory, `mongodb-${port}.sock`);
      fs.writeFileSync(path.join(directory, 'both.pem'), ['key.pem', 'cert.pem'].map((name) => fs.readFileSync(path.join(directory, name))).join(''));
      return start(t, `${CACHE}/mongodb/bin/mongod`, ['--dbpath', '.', '--port', port, '--bind_ip', '127.0.0.1', '--unixSocketPrefix', directory,
        '--tlsMode', 'allowTLS', '--tlsCertificateKeyFile', 'both.pem', '--tlsCAFile', 'cert.pem', '--tlsAllowConnectionsWithoutCertificates',
        '--replSet', 'test', '--logpath', 'log', '--wiredTigerCacheSizeGB', '0.25', '--setParameter', 'enableTestCommands=1'], options);
    },
    // Change streams need a replica set.
    async setUp(client, { port }) {
      await client.db('admin').command({ replSetInitiate: { _id: 'test', members: [{ _id: 0, host: `127.0.0.1:${port}` }] } });
      await until(async () => (await client.db('admin').command({ hello: 1 })).isWritablePrimary, 'a primary');
    },
    // The server runs such commands for itself too, so they are counted for the one collection.
    async counts(client) {
      const [{ latencyStats }] = await client.db('test').collection('items').aggregate([{ $collStats: { latencyStats: {} } }]).toArray();
      return [['reads', latencyStats.reads.ops], ['writes', latencyStats.writes.ops]];
    },
  },
};

// Resolves to { place, client, counts }. `place` is for CLIENTS, and the table `items` is there.
async function startDatabase(t, system) {
  let server, client;
  t.after(async () => {
    if (client) await CLIENTS[system].close(client);
    await (server?.end?.() ?? server?.kill('SIGKILL'));
  });
  const directory = scratch(t);
  const options = { cwd: directory, ...NOBODY };
  const place = { system, directory, port: await freePort(), socket: path.join(directory, 'socket') };
  fs.chownSync(directory, NOBODY.uid, NOBODY.gid);
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', '/CN=test',
    '-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost', '-keyout', 'key.pem', '-out', 'cert.pem'], { ...options, stdio: 'pipe' });
  server = await SERVERS[system].start(t, place, options);
  await until(async () => (client = await CLIENTS[system].connect(place, 'tcp').catch(() => null)), () => `${system}\n${server.stdout}${server.stderr}`);
  await SERVERS[system].setUp?.(client, place);
  await CLIENTS[system].fill(client);
  const counts = async () => Object.fromEntries((await SERVERS[system].counts(client)).map(([name, count]) => [name, Number(count)]));
  return { place, client, counts };
}

module.exports = { startDatabase };
