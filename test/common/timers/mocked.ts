// Runs the workload under node:test's mock timers, enabled before or after Keywright loads.
/* eslint-disable @typescript-eslint/no-require-imports */
import { mock } from 'node:test';

const [redis, prefix, when] = process.argv.slice(2);

async function main() {
  if (when === 'before') mock.timers.enable();
  const { Store } = require('keywright');
  const { defineAccount, policy, workload } = require('./workload');
  if (when === 'after') mock.timers.enable();
  const Account = defineAccount();
  const open = () => Store.open({ redis, prefix, entities: [Account], policy });
  await workload([await open(), await open()], Account);
  return 'done';
}

main().then(console.log, (error) => console.log(error.message));
