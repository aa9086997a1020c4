/** Starts a migration, and is killed by SIGKILL in the middle of one of its steps. */
import { Store } from 'keywright';
import { connect } from '../../support/servers';
import { kinds } from './versions';

const [topology, prefix, kind, fatalStep] = process.argv.slice(2);
const [target, options] = kinds[kind]();

async function main() {
  const redis = connect(topology as never);
  const store = await Store.open({ redis, prefix, entities: [target], migrating: true });
  await store.migrate({
    ...options,
    onProgress({ step }) {
      if (step === fatalStep) process.kill(process.pid, 'SIGKILL');
    },
  });
  process.exit(0);
}

void main();
