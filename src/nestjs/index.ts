export { InjectRepository, InjectStore, InjectStructure } from './decorators';
export { KeywrightExceptionFilter } from './exception-filter';
export type { Feature } from './features';
export { KeywrightHealthIndicator, type PingCheckOptions } from './health-indicator';
export { toHttpException, type ErrorBody } from './http-exception';
export { KeywrightModule } from './keywright-module';
export type {
  KeywrightModuleAsyncOptions,
  KeywrightModuleOptions,
  KeywrightOptionsFactory,
} from './options';
export { defineStructure, type StructureDefinition, type StructureOf } from './structure';
export { getRepositoryToken, getStoreToken, getStructureToken } from './tokens';
