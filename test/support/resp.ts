/** Where the RESP2 or RESP3 value at `start` ends, or -1 if it has not all arrived. */
function endOfValue(data: Buffer, start: number): number {
  const lineEnd = data.indexOf('\r\n', start);
  if (lineEnd < 0) return -1;
  const type = String.fromCharCode(data[start]);
  const size = Number(data.toString('latin1', start + 1, lineEnd));
  let end = lineEnd + 2;

  if ('$=!'.includes(type) && size >= 0) {
    end += size + 2;
    return end <= data.length ? end : -1;
  }
  if ('*~>%'.includes(type)) {
    const elements = type === '%' ? size * 2 : size;
    for (let i = 0; i < elements && end >= 0; i++) end = endOfValue(data, end);
  }
  return end;
}

/** Makes a `data` listener that calls `onValue` with the bytes of each whole command or reply. */
export function splitValues(onValue: (bytes: Buffer) => void): (chunk: Buffer) => void {
  let data: Buffer = Buffer.alloc(0);
  return (chunk) => {
    data = Buffer.concat([data, chunk]);
    for (let end = endOfValue(data, 0); end >= 0; end = endOfValue(data, 0)) {
      onValue(data.subarray(0, end));
      data = data.subarray(end);
    }
  };
}

/** The name of an encoded command, in upper case. */
export function commandName(command: Buffer): string {
  return (command.toString('latin1', 0, 64).split('\r\n')[2] ?? '').toUpperCase();
}
