// The heap that tools/v8-record.sh records. It prints what a census must find: for each class, its
// count and its holders.
'use strict';

function application() {
  class Entry {}
  class Session extends Entry {}
  class Subscriber {}
  class Job {}
  class Profile {}
  class Attached {}
  class Dropped {}
  class Backlog {
    #jobs = [new Job(), new Job(), new Job()];
    get size() {
      return this.#jobs.length;
    }
  }
  const secret = ['top', 'Secret'].join('');
  const cache = new Map([1, 2, 3, 4].map((id) => [secret + id, new Session()]));
  const listeners = [new Subscriber(), new Subscriber()].map((subscriber) => function onUpdate() {
    return subscriber;
  });
  const backlog = new Backlog();
  const byUser = { [secret]: new Profile() };
  const attachments = new WeakMap([...cache.values()].map((session) => [session, new Attached()]));
  attachments.set({}, new Dropped());
  return () => [cache, listeners, backlog, byUser, attachments];
}

// So many variables that V8 keeps their names in a hash table.
const names = Array.from({ length: 80 }, (_, i) => `v${i}`);
const crowded = `let ${names}; v77 = new (class Crowded {})(); return () => [${names}];`;

const { compileFunction } = require('node:vm');
globalThis.kept = [
  compileFunction(`return (${application})()`, [], { filename: '/srv/app.js' })(),
  compileFunction(crowded, [], { filename: '/srv/crowded.js' })(),
];
setInterval(() => {}, 1e6);
console.log(`Session 4 Map|cache, a variable in /srv/app.js
Subscriber 2 variable subscriber|closure onUpdate|Array|listeners, a variable in /srv/app.js
Job 3 Array|Backlog.#jobs|backlog, a variable in /srv/app.js
Profile 1 Object[key]|byUser, a variable in /srv/app.js
Attached 4 WeakMap|attachments, a variable in /srv/app.js
Crowded 1 v77, a variable in /srv/crowded.js`);
