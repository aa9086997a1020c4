const IMPORT_OPTION =
  /`(pattern|layout|fieldPattern|rename|ignore|exclude|dates|utcOffset|separator|bytes|absent|deadline)`/g;

/** A message of the library, with its options spelled as the command takes them. */
export function inFlags(message: string): string {
  return message
    .replace(IMPORT_OPTION, (_, name: string) => `--${name.replace(/[A-Z]/, '-$&').toLowerCase()}`)
    .replace(/`?(?:\{ )?scan: true(?: \})?`?/, '--scan')
    .replace("set policy: { eviction: 'accept' }", 'pass --accept-eviction')
    .replace('policy.timeout', '--timeout')
    .replace(/^redis is not/, '--url is not');
}
