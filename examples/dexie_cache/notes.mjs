// Notes in Dexie, with a cache of those that have been read.

import "fake-indexeddb/auto";
import Dexie from "dexie";

class NotFound extends Error {}

/** What the store should do, with no database. */
export class Model {
  notes = new Map();

  add({ text }) {
    const id = this.notes.size + 1;
    this.notes.set(id, { id, text, pinned: false });
    return id;
  }

  get({ id }) {
    if (!this.notes.has(id)) throw new NotFound(`no note ${id}`);
    return this.notes.get(id);
  }

  edit({ id, text }) {
    this.notes.set(id, { ...this.get({ id }), text });
  }

  pin({ id }) {
    this.notes.set(id, { ...this.get({ id }), pinned: true });
  }

  count() {
    return this.notes.size;
  }
}

const db = new Dexie("notes");
db.version(1).stores({ notes: "++id" });

export class Faulty {
  cache = new Map();

  async reset() {
    await db.notes.clear();
  }

  async add({ text }) {
    return db.notes.add({ text, pinned: false, savedAt: Date.now() });
  }

  async get({ id }) {
    if (!this.cache.has(id)) this.cache.set(id, await db.notes.get(id));
    if (!this.cache.get(id)) throw new NotFound(`no note ${id}`);
    return this.cache.get(id);
  }

  async edit({ id, text }) {
    await db.notes.update(id, { text, savedAt: Date.now() });
    this.cache.delete(id);
  }

  async pin({ id }) {
    await db.notes.update(id, { pinned: true });
  }

  async count() {
    return db.notes.count();
  }
}

export class Repaired extends Faulty {
  async pin({ id }) {
    await super.pin({ id });
    this.cache.delete(id);
  }
}
