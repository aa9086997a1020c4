import type { FactoryProvider, ModuleMetadata, Provider, Type } from '@nestjs/common';
import { ValidationError } from '../common/errors';
import type { StoreOptions } from '../store';

/** The options of `Store.open`, and those of the module. */
export interface KeywrightModuleOptions extends StoreOptions {
  /** Tells several stores apart. With `forRootAsync` give it beside the factory, not in its result. */
  name?: string;
  /** Whether the entities of every `forFeature` join `entities`. True by default. */
  autoLoadEntities?: boolean;
  /** How often to try to reach Redis at the start, in all. 10 by default. */
  retryAttempts?: number;
  /** Milliseconds between those tries. 3,000 by default. */
  retryDelay?: number;
}

/** What `useClass` and `useExisting` name. */
export interface KeywrightOptionsFactory {
  createKeywrightOptions(name: string): KeywrightModuleOptions | Promise<KeywrightModuleOptions>;
}

/** Where the options come from: one of `useFactory`, `useClass` and `useExisting`. */
export interface KeywrightModuleAsyncOptions extends Pick<ModuleMetadata, 'imports'> {
  name?: string;
  useFactory?: FactoryProvider<KeywrightModuleOptions>['useFactory'];
  inject?: FactoryProvider['inject'];
  useClass?: Type<KeywrightOptionsFactory>;
  useExisting?: Type<KeywrightOptionsFactory> | string | symbol;
}

/** The token of a store's options, inside its own module. */
export const OPTIONS = Symbol('Keywright options');

/** The providers that give `OPTIONS`. */
export function optionsProviders(source: KeywrightModuleAsyncOptions, name: string): Provider[] {
  const { useFactory, inject, useClass, useExisting } = source;
  if ([useFactory, useClass, useExisting].filter(Boolean).length !== 1) {
    throw new ValidationError('forRootAsync takes one of useFactory, useClass and useExisting.');
  }
  if (useFactory) return [{ provide: OPTIONS, useFactory, inject }];
  const options = {
    provide: OPTIONS,
    useFactory: (factory: KeywrightOptionsFactory) => factory.createKeywrightOptions(name),
    inject: [useClass ?? useExisting!],
  };
  return useClass ? [useClass, options] : [options];
}
