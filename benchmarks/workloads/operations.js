// Names of the main operations. Delete follows insert, so that it removes as many as were added.
export const WRITES = ['insert', 'delete', 'update'];
export const LISTS = ['topEqual', 'topRange'];
export const OPERATIONS = [...WRITES, 'patch', 'get', 'getByEmail', 'count', ...LISTS];
