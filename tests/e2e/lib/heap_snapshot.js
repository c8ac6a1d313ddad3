// Reads a .heapsnapshot by its own description of its fields, whoever wrote it.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');

// Returns its nodes as { type, name, size, edges: [{ type, label, to }] }.
function readSnapshot(file) {
  const { snapshot, nodes, edges, strings } = JSON.parse(fs.readFileSync(file, 'utf8'));
  const { node_fields: nodeFields, node_types: [nodeTypes], edge_types: [edgeTypes] } = snapshot.meta;
  assert.equal(nodes.length, snapshot.node_count * nodeFields.length);
  assert.equal(edges.length, snapshot.edge_count * 3);
  const [type, name, size, edgeCount] = ['type', 'name', 'self_size', 'edge_count'].map((f) => nodeFields.indexOf(f));
  const all = [];
  let nextEdge = 0;
  for (let at = 0; at < nodes.length; at += nodeFields.length) {
    const first = nextEdge;
    const end = (nextEdge += 3 * nodes[at + edgeCount]);
    all.push({
      type: nodeTypes[nodes[at + type]],
      name: strings[nodes[at + name]],
      size: nodes[at + size],
      get edges() {
        return Array.from({ length: (end - first) / 3 }, (_, i) => {
          const [kind, label, to] = edges.slice(first + 3 * i, first + 3 * i + 3);
          const isIndexed = ['element', 'hidden'].includes(edgeTypes[kind]);
          return { type: edgeTypes[kind], label: isIndexed ? label : strings[label], to: all[to / nodeFields.length] };
        });
      },
    });
  }
  assert.equal(nextEdge, edges.length);
  return all;
}

// A Map from each class's name to { count, bytes }.
function countClasses(nodes) {
  const classes = new Map();
  for (const node of nodes) {
    if (node.type !== 'object' || node.name.startsWith('system /')) continue;
    const { count = 0, bytes = 0 } = classes.get(node.name) ?? {};
    classes.set(node.name, { count: count + 1, bytes: bytes + node.size });
  }
  return classes;
}

module.exports = { countClasses, readSnapshot };
