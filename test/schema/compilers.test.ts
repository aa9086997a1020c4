import { transformSync as swc } from '@swc/core';
import * as transformer from 'class-transformer';
import { transform as esbuild } from 'esbuild';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { buildEntities } from '../../src/schema/build/entities';
import { open, thrown } from './mapping/setup';
import * as decorators from '../../src/schema/decorators/fields';
import * as reference from './fixtures/shop';

const { instanceToPlain, plainToInstance, Type } = transformer;
const source = readFileSync(join(__dirname, 'fixtures/shop.ts'), 'utf8');
const target = ts.ScriptTarget.ES2022;

const byTsc = (options: object) => async () =>
  ts.transpileModule(source, {
    compilerOptions: { target, module: ts.ModuleKind.CommonJS, ...options },
  }).outputText;
const byEsbuild = (compilerOptions: object) => async () =>
  (
    await esbuild(source, {
      loader: 'ts',
      format: 'cjs',
      target: 'node20',
      minify: true,
      tsconfigRaw: { compilerOptions },
    })
  ).code;
const bySwc = async () =>
  swc(source, {
    swcrc: false,
    jsc: {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true },
      transform: { decoratorVersion: '2022-03' },
    },
    module: { type: 'commonjs' },
  }).code;

describe.each([
  ['tsc, legacy', byTsc({ experimentalDecorators: true })],
  [
    'tsc, legacy, assigned fields',
    byTsc({ experimentalDecorators: true, useDefineForClassFields: false }),
  ],
  ['tsc, standard', byTsc({})],
  ['minified esbuild, legacy', byEsbuild({ experimentalDecorators: true })],
  ['minified esbuild, standard', byEsbuild({})],
  ['swc, standard', bySwc],
])('%s', (_, compile) => {
  let shop: any;
  beforeAll(async () => {
    const module = { exports: {} };
    const load = (name: string) => (name === 'class-transformer' ? transformer : decorators);
    new Function('module', 'exports', 'require', await compile())(module, module.exports, load);
    shop = module.exports;
  });

  test('class-transformer knows nested and Date fields before any schema is built', () => {
    const plain = { created: '2020-01-01T00:00:00Z', contacts: [{ mail: 'a', since: 5 }] };
    const user: any = plainToInstance(shop.User, plain);
    expect(user.created).toEqual(new Date(plain.created));
    expect(user.contacts[0]).toBeInstanceOf(shop.Contact);
    expect(user.contacts[0].since).toEqual(new Date(5));
  });

  test("the user's own class-transformer decorators win, and change nothing stored", () => {
    const account: any = plainToInstance(shop.Account, {
      id: 1,
      secret: 's',
      holder: { mail: 'a' },
    });
    expect(account.owner).toBeInstanceOf(shop.Special);
    const accounts = open(shop.Account);
    expect(() => accounts.create(account)).toThrow('would load as');
    account.owner = { ...account.owner };
    const loaded = accounts.hydrate(accounts.create(account));
    expect(loaded).toEqual({ id: 1, secret: 's', owner: { mail: 'a' } });
    expect(instanceToPlain(loaded)).toEqual({ id: 1, holder: { mail: 'a' } });
  });

  test('gives the same schema and records', () => {
    const users = open(shop.User);
    expect(users.schema).toEqual(open(reference.User).schema);
    const row = users.create(Object.assign(new shop.User(), { id: 1, name: 'a' }));
    expect(users.hydrate(row.with(5, undefined))).toEqual({
      id: 1,
      name: 'a',
      score: 0,
      contacts: [],
      seen: false,
    });
  });

  test('names a field whose type is missing', () => {
    expect(thrown(() => buildEntities([shop.Untyped])).message).toContain(
      'untyped.name has no type',
    );
  });
});

test('a @Type wins above or below @Field', () => {
  const { Field } = decorators;
  class Pair {
    @Type(() => reference.Special) @Field({ type: () => reference.Contact }) above: unknown;
    @Field({ type: () => reference.Contact }) @Type(() => reference.Special) below: unknown;
  }
  const pair = plainToInstance(Pair, { above: {}, below: {} });
  expect(pair.above).toBeInstanceOf(reference.Special);
  expect(pair.below).toBeInstanceOf(reference.Special);
});

test.each([true, false])(
  'the types hold with experimentalDecorators: %s',
  (experimentalDecorators) => {
    const files = ['shop', 'types'].map((name) => join(__dirname, `fixtures/${name}.ts`));
    const program = ts.createProgram(files, {
      target,
      experimentalDecorators,
      module: ts.ModuleKind.Node20,
      lib: ['lib.es2023.d.ts'],
      types: ['node'],
      strict: true,
      exactOptionalPropertyTypes: true,
    });
    const errors = files.flatMap((file) =>
      program.getSemanticDiagnostics(program.getSourceFile(file)),
    );
    expect(errors.map((error) => ts.flattenDiagnosticMessageText(error.messageText, '\n'))).toEqual(
      [],
    );
  },
);
