import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';

export interface ChildOptions {
  args?: string[];
  /** Added to the test's environment. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export type Child = ReturnType<typeof startChild>;

/**
 * Runs a TypeScript or JavaScript file in a process of its own, with `process.send` and
 * `process.on('message')`. It can import 'keywright' and the test support files. tsx emits no
 * decorator metadata, so the file's entities must give each field's `type`.
 */
export function startChild(file: string, { args = [], env, cwd }: ChildOptions = {}) {
  const preloads = [require.resolve('tsx/cjs'), path.join(__dirname, 'child-preload.js')];
  const child = spawn(
    process.execPath,
    [...preloads.flatMap((preload) => ['--require', preload]), file, ...args],
    {
      cwd,
      env: { ...process.env, TSX_TSCONFIG_PATH: path.join(__dirname, '../tsconfig.json'), ...env },
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    },
  );

  const output = { stdout: '', stderr: '' };
  child.stdout!.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr!.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const exited: Promise<Exit> = once(child, 'close').then(([code, signal]) => ({
    code,
    signal,
    ...output,
  }));

  const messages: any[] = [];
  const taken = new Set<number>();
  child.on('message', (message) => messages.push(message));

  return {
    pid: child.pid!,
    process: child,
    /** What the child has printed so far. */
    output,
    /** Every message that the child has sent. */
    messages,
    exited,

    /** Sends a JSON value. It is dropped if the child has ended. */
    send(message: any) {
      child.send(message, () => {});
    },

    /** The first matching message that no earlier call took. Rejects if the child ends first. */
    next(isWanted: (message: any) => boolean = () => true): Promise<any> {
      return new Promise((resolve, reject) => {
        let position = 0;
        function look() {
          for (; position < messages.length; position++) {
            if (taken.has(position) || !isWanted(messages[position])) continue;
            taken.add(position);
            child.off('message', look);
            return resolve(messages[position]);
          }
        }
        child.on('message', look);
        look();
        exited.then(({ code, signal, stderr }) => {
          reject(new Error(`${file} ended with ${code ?? signal} before the message.\n${stderr}`));
        }, reject);
      });
    },

    /** Signals the child by its process id, and waits for its end. */
    kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<Exit> {
      child.kill(signal);
      return exited;
    },
  };
}

/** Runs a file as `startChild` does, to its end. */
export function runChild(file: string, options?: ChildOptions): Promise<Exit> {
  return startChild(file, options).exited;
}
