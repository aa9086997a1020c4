export { tooDeep } from './site';
