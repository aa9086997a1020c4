import fs from 'node:fs';
import path from 'node:path';
import { startChild } from '../support/child';
import { ROOT } from '../support/root';
import { startCluster, startRedis } from '../support/servers';

const PATIENCE_MS = 45_000;

/** Runs a compiled page in a scratch folder, with empty servers of its own. Throws if it fails. */
export async function runPage(script: string): Promise<string> {
  // Inside the checkout, so that the page finds the installed packages.
  fs.mkdirSync(path.join(ROOT, '.cache'), { recursive: true });
  const cwd = fs.mkdtempSync(path.join(ROOT, '.cache', 'page-'));
  fs.cpSync(path.join(ROOT, 'proto'), path.join(cwd, 'proto'), { recursive: true });
  fs.writeFileSync(path.join(cwd, 'page.js'), script);

  const server = await startRedis();
  const cluster = script.includes('REDIS_CLUSTER_URL') ? await startCluster() : undefined;
  const env = { REDIS_URL: server.url, REDIS_CLUSTER_URL: cluster?.nodes[0].url };
  const child = startChild('page.js', { cwd, env });
  const timer = setTimeout(() => child.kill(), PATIENCE_MS);
  const { code, signal, stdout, stderr } = await child.exited;

  clearTimeout(timer);
  await Promise.all([server.stop(), cluster?.stop()]);
  fs.rmSync(cwd, { recursive: true });
  if (signal) throw new Error(`The page did not end; does it close its store?\n${stdout}${stderr}`);
  if (code !== 0) throw new Error(`The page ended with code ${code}.\n${stdout}${stderr}`);
  return stdout;
}
