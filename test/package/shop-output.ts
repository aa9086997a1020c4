/** Checks what the shop example printed, apart from its random prefix and the mapper's own keys. */
export function expectShopOutput(output: string) {
  const lines = output
    .replace(/shop-[0-9a-f]{8}/g, 'shop')
    .split('\n')
    .map((line) => line.trim().replace(/ +/g, ' '))
    .filter((line) => line !== '' && !/:meta:|:idx:|^_/.test(line));

  expect(lines).toEqual([
    'Found by email: Lisi of Beijing',
    'Refused a second user with the email of user 9',
    'Order 1 is paid: 2100 cents',
    'Most points: Lisi 50, Wangwu 40',
    'Deleted user 11; 2 users remain',
    'Keys in Redis:',
    'string shop:{order}:id:1',
    'string shop:{user}:email:lisi@example.com',
    'string shop:{user}:email:wangwu@example.com',
    'hash shop:{user}:id:10',
    'hash shop:{user}:id:9',
    'Fields of shop:{user}:id:9:',
    'contact.city Beijing',
    'email lisi@example.com',
    'id 9',
    'name Lisi',
    'points 50',
  ]);
}
