import { AsyncLocalStorage } from 'node:async_hooks';
import type { IncomingMessage } from 'node:http';

const shops = new AsyncLocalStorage<string | undefined>();

/** The tenant of the request in progress. */
export const currentShop = () => shops.getStore();

/**
 * Runs a request in the shop that `X-Shop` names. A client may name any shop: sessions are kept
 * per shop too, so a token opens only the one that issued it.
 */
export function shopMiddleware(request: IncomingMessage, _response: unknown, next: () => void) {
  shops.run(request.headersDistinct['x-shop']?.[0], next);
}
