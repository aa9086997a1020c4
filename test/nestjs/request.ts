/** Sends `'POST /users'` with a JSON body, and gives the status and the parsed answer. */
export async function request(
  url: string,
  line: string,
  body?: unknown,
  token?: string,
  headers = {},
) {
  const [method, path] = line.split(' ');
  const response = await fetch(url + path, {
    method,
    headers: {
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
      ...headers,
    },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  return { status: response.status, body: text ? JSON.parse(text) : undefined };
}
