// Loaded first in every child process of the tests.
const Module = require('node:module');

if (process.env.KEYWRIGHT_IOREDIS === '5') {
  const resolve = Module._resolveFilename;
  Module._resolveFilename = function (request, ...rest) {
    return resolve.call(this, request.replace(/^ioredis(?=\/|$)/, 'ioredis5'), ...rest);
  };
}

// A worker ends with its parent, without being kept alive by listening for that.
if (process.channel) {
  process.on('disconnect', () => process.exit());
  process.channel.unref();
  const followListeners = (change) => (event) => {
    if (event !== 'message') return;
    if (process.listenerCount('message') + change > 0) process.channel?.ref();
    else process.channel?.unref();
  };
  process.on('newListener', followListeners(1));
  process.on('removeListener', followListeners(0));
}
