// Classes decorated through `require` work in a store opened through `import`.
import { createRequire } from 'node:module';
import * as imported from 'keywright';

const required = createRequire(import.meta.url)('keywright');

class Note {}
required.PrimaryKey({ type: String })(Note.prototype, 'id');
imported.Field({ type: String })(Note.prototype, 'text');
required.Entity('note')(Note);

const store = await imported.Store.open({ redis: process.env.REDIS_URL, entities: [Note] });
await store.repository(Note).insert({ id: 'a', text: 'shared' });
const note = await store.repository(Note).findById('a');
await store.close();

const differing = Object.keys(required).filter((name) => imported[name] !== required[name]);
console.log(JSON.stringify({ note, differing }));
