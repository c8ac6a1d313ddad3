// Runs in an x86-64 guest of Linux 6.13 or later: a uprobe's program can be preempted, so it may keep
// nothing for each CPU. The truth is the machine code that the kernel made of it.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { attach } = require('../e2e/lib/nodeprof');
const { ROOT, fixture, until } = require('../e2e/lib/process');

const EVENTS = 'cpu,gc,error,memory,http.server,http.client,func:uv_fs_access,usdt:none:none,dns,pool,alloc,deopt';
const KERNEL_NAME_LENGTH = 15;

// From the source, so that a new program fails this test until EVENTS loads it.
function declaredPrograms() {
  const directory = path.join(ROOT, 'bpf');
  return fs.readdirSync(directory, { recursive: true })
    .filter((file) => /\.[ch]$/.test(file))
    .flatMap((file) => [...fs.readFileSync(path.join(directory, file), 'utf8').matchAll(/^SEC\("uprobe.*\nint (?:BPF_\w+\()?(\w+)/gm)])
    .map(([, name]) => name.slice(0, KERNEL_NAME_LENGTH));
}

function loadedPrograms(pid) {
  const ids = fs.readdirSync(`/proc/${pid}/fdinfo`)
    .flatMap((fd) => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8').match(/(?<=^prog_id:\s+)\d+/m) ?? []);
  const lines = execFileSync(path.join(ROOT, 'build/fixtures/uprobe_programs'), [...new Set(ids)], { encoding: 'utf8' });
  return lines.trim().split('\n').map((line) => JSON.parse(line));
}

test(`no uprobe program has a private stack or a per-CPU map on Linux ${os.release()}`, async (t) => {
  assert.equal(process.arch, 'x64', 'only x86-64 code is understood');
  // Only a command has the hook of its start-up.
  const nodeprof = await attach(t, ['--', process.execPath, fixture('traced.js')], ['-e', EVENTS], { outputs: ['folded', 'jsonl'] });
  nodeprof.child.kill('SIGSTOP'); // so that its descriptors hold still
  await until(() => /^State:\s+T/m.test(fs.readFileSync(`/proc/${nodeprof.pid}/status`, 'utf8')), 'nodeprof to stop');
  const programs = loadedPrograms(nodeprof.pid);

  assert.deepEqual(programs.filter(({ privateStacks, perCpuMaps }) => privateStacks || perCpuMaps), []);
  assert.deepEqual(programs.map(({ name }) => name).sort(), declaredPrograms().sort(), nodeprof.stderr);
});
