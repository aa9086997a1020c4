export { createTestStore, type TestStore, type TestStoreOptions } from './test-store';
