import { Lru } from "./lru.js";

export class Cache {
  #load;
  #ttl;
  #now;
  #stored;
  #loading = new Map();

  constructor({ load, capacity = 100, ttl = Infinity, now = Date.now }) {
    this.#load = load;
    this.#ttl = ttl;
    this.#now = now;
    this.#stored = new Lru(capacity);
  }

  get(key) {
    const entry = this.#stored.get(key);
    if (entry && this.#now() <= entry.expires) return Promise.resolve(entry.value);
    if (!this.#loading.has(key)) this.#loading.set(key, this.#start(key));
    return this.#loading.get(key);
  }

  set(key, value) {
    this.#stored.set(key, { value, expires: this.#now() + this.#ttl });
  }

  delete(key) {
    this.#stored.delete(key);
    this.#loading.delete(key);
  }

  #start(key) {
    const expires = this.#now() + this.#ttl;
    return Promise.resolve(this.#load(key)).then((value) => {
      this.#loading.delete(key);
      this.#stored.set(key, { value, expires });
      return value;
    });
  }
}
