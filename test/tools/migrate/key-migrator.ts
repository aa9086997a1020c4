/** Gives a group its partition key, and is killed by SIGKILL in one step of one entity. */
import { Store } from 'keywright';
import { connect } from '../../support/servers';
import { sales } from './tenant-versions';

const [topology, prefix, fatal] = process.argv.slice(2);

async function main() {
  const redis = connect(topology as never);
  const { entities } = sales({ key: 'tenantId' });
  const store = await Store.open({ redis, prefix, entities, migrating: true });
  await store.migrate({
    onProgress({ entity, step }) {
      if (`${entity} ${step}` === fatal) process.kill(process.pid, 'SIGKILL');
    },
  });
  process.exit(0);
}

void main();
