import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { ValidationError } from '../common/errors';
import type { Store } from '../store';
import { gatherEntities } from './features';
import { openStore } from './open-store';
import type { KeywrightModuleOptions } from './options';
import { getStoreToken } from './tokens';

/** Opens the store of one `forRoot` and closes it. A store that a test provides in its place stays open. */
@Injectable()
export class StoreOwner implements OnApplicationShutdown {
  private store: Store | undefined;

  constructor(@Inject(ModulesContainer) private readonly modules: ModulesContainer) {}

  async open(name: string, options: KeywrightModuleOptions): Promise<Store> {
    const roots = [...this.modules.values()].filter(
      ({ providers }) => providers.has(StoreOwner) && providers.has(getStoreToken(name)),
    );
    if (roots.length > 1) {
      throw new ValidationError(
        `The application has ${roots.length} stores named ${name}; call forRoot once, or give each its own \`name\`.`,
      );
    }
    return (this.store = await openStore(name, options, gatherEntities(this.modules, name)));
  }

  /** The last phase: by now the HTTP server has answered the requests that were in flight. */
  async onApplicationShutdown(): Promise<void> {
    await this.store?.close();
  }
}
