import { Module, type DynamicModule } from '@nestjs/common';
import { featureProvider, listingProvider, type Feature } from './features';
import { KeywrightHealthIndicator } from './health-indicator';
import {
  OPTIONS,
  optionsProviders,
  type KeywrightModuleAsyncOptions,
  type KeywrightModuleOptions,
} from './options';
import { StoreOwner } from './store-owner';
import { DEFAULT_STORE, getStoreToken } from './tokens';

/** Global, which also makes Nest shut it down after the modules that are not. */
@Module({ providers: [StoreOwner, KeywrightHealthIndicator], exports: [KeywrightHealthIndicator] })
class KeywrightCoreModule {}

/** Opens stores, and provides their repositories and structures. */
@Module({})
export class KeywrightModule {
  /** Opens a store for the whole application. */
  static forRoot(options: KeywrightModuleOptions): DynamicModule {
    // In a closure, a password or a client stays out of the metadata that Nest may serialise.
    return KeywrightModule.forRootAsync({ name: options?.name, useFactory: () => options });
  }

  /** As `forRoot`, with options that other providers give. */
  static forRootAsync(source: KeywrightModuleAsyncOptions): DynamicModule {
    const { name = DEFAULT_STORE, imports = [] } = source;
    const store = {
      provide: getStoreToken(name),
      inject: [StoreOwner, OPTIONS],
      useFactory: (owner: StoreOwner, options: KeywrightModuleOptions) => owner.open(name, options),
    };
    const core = {
      module: KeywrightCoreModule,
      global: true,
      imports,
      providers: [...optionsProviders(source, name), store],
      exports: [store.provide],
    };
    return { module: KeywrightModule, imports: [core] };
  }

  /** Provides the repositories of these entities, and these structures, to the importing module. */
  static forFeature(features: readonly Feature[] = [], store = DEFAULT_STORE): DynamicModule {
    const providers = features.map((feature) => featureProvider(feature, store));
    return {
      module: KeywrightModule,
      providers: [...providers, listingProvider(features, store)],
      exports: providers.map(({ provide }) => provide),
    };
  }
}
