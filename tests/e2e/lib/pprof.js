// A reader for pprof, with nodeprof's own fields, written from src/format/proto/pprof.proto.
'use strict';

const zlib = require('node:zlib');

function readVarint(cursor) {
  let value = 0n;
  for (let shift = 0n; ; shift += 7n) {
    const byte = cursor.bytes[cursor.at++];
    value |= BigInt(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

function unpack(bytes) {
  const values = [];
  for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length; ) values.push(readVarint(cursor));
  return values;
}

// pprof has only two wire types: varints and runs of bytes.
function decode(bytes) {
  const fields = {};
  for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length; ) {
    const tag = Number(readVarint(cursor));
    const value = readVarint(cursor);
    (fields[tag >> 3] ??= []).push(tag & 7 ? bytes.subarray(cursor.at, (cursor.at += Number(value))) : value);
  }
  const all = (field) => fields[field] ?? [];
  return {
    all,
    big: (field) => all(field)[0] ?? 0n,
    number: (field) => Number(all(field)[0] ?? 0),
    packed: (field) => all(field).flatMap((value) => (Buffer.isBuffer(value) ? unpack(value) : value)),
    messages: (field) => all(field).map(decode),
  };
}

// Times are decimal strings of nanoseconds. A sample's frames are innermost first, and its values
// are by "type/unit", without the zeros.
function parsePprof(gzipped) {
  const profile = decode(zlib.gunzipSync(gzipped));
  const text = (message, field) => profile.all(6)[message.number(field)].toString();
  const byId = (field) => new Map(profile.messages(field).map((message) => [message.big(1), message]));
  const [mappings, locations, functions] = [3, 4, 5].map(byId);
  const columns = profile.messages(1).map((column) => `${text(column, 1)}/${text(column, 2)}`);

  const framesAt = (location) => location.messages(4).map((line, index, lines) => {
    const owner = functions.get(line.big(1));
    const mapping = mappings.get(location.big(2));
    return {
      name: text(owner, 2),
      systemName: text(owner, 3),
      file: text(owner, 4),
      functionLine: owner.number(5),
      functionColumn: owner.number(1001),
      line: line.number(2),
      mapping: mapping ? text(mapping, 5) : '',
      inlined: index < lines.length - 1,
    };
  });

  function ticksOf(sample) {
    const weights = sample.packed(1002);
    let time = profile.big(9);
    return sample.packed(1001).map((zigzag, index) => {
      time += (zigzag >> 1n) ^ -(zigzag & 1n);
      return { time: String(time), weight: Number(weights[index] ?? 1) };
    });
  }

  return {
    start: String(profile.big(9)),
    duration: String(profile.big(10)),
    processes: profile.messages(1002).map((each) => ({ pid: each.number(1), service: text(each, 2), version: text(each, 3) })),
    samples: profile.messages(2).map((sample) => ({
      values: Object.fromEntries(sample.packed(2).map((value, index) => [columns[index], Number(value)]).filter(([, value]) => value)),
      labels: Object.fromEntries(sample.messages(3).map((label) => [text(label, 1), text(label, 2) || label.number(3)])),
      frames: sample.packed(1).flatMap((id) => framesAt(locations.get(id))),
      ticks: ticksOf(sample),
    })),
  };
}

module.exports = { parsePprof };
