/** Compiled, never run: each line holds, or is an expected error. */
import { DeletedAt, Index, type Repository } from '../../src';

declare class Post {
  id: number;
  title: string;
  deletedAt?: Date;
}

declare const posts: Repository<Post>;
declare function is<T>(value: T): void;

export async function softDelete() {
  is<boolean>(await posts.softDelete(1));
  is<boolean>(await posts.restore('1'));
  is<boolean>(await posts.exists(1, { withDeleted: true }));
  is<Post | null>(await posts.findById(1, { withDeleted: true }));
  await posts.findPage({ limit: 1, withDeleted: true });
  await posts.aggregate({ withDeleted: true, min: ['deletedAt'] });
  await posts.deleteMany({ where: { deletedAt: { lt: new Date() } }, withDeleted: true });
  // @ts-expect-error It takes an id, not a filter.
  await posts.softDelete({ title: 'a' });
  // @ts-expect-error The option is a boolean.
  await posts.count({ withDeleted: 'only' });
  // @ts-expect-error A bulk change needs a filter.
  await posts.deleteMany({ withDeleted: true });
}

DeletedAt({ nullable: true, tag: 4 });
// @ts-expect-error A live record has no date, so the field is never required.
DeletedAt({ optional: false });

Index(['title'], { unique: true, where: { status: { in: ['open'] }, closed: null } });
// @ts-expect-error A filter is an object, not SQL.
Index(['title'], { where: "status = 'open'" });
// @ts-expect-error All its fields must match.
Index(['title'], { where: { OR: [] } });
