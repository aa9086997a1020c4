import { Index, ManyToMany, ManyToOne, OneToMany, PartitionKey } from 'keywright';
import { define } from '../../schema/define';

/** Posts with comments, and tags through links. `scoped` names the entities that have tenants. */
export function defineBlog({ scoped = [], tag = {}, onDelete = 'ignore', ...options }: any = {}) {
  const entity = (name, fields, more = {}) =>
    define(
      {
        ...(scoped.includes(name) && { tenant: PartitionKey({ type: String, tag: 9 }) }),
        rank: { type: Number, tag: 2 },
        text: { type: String, optional: true, tag: 3 },
        ...fields,
      },
      { name, defaults: { rank: 0 }, ...options, ...more },
    );
  const id = (tag) => ({ type: Number, nullable: true, tag });
  const toPost = () => ({ postId: id(4), post: ManyToOne(() => Post, { by: 'postId', onDelete }) });
  const Post = entity('post', {
    comments: OneToMany(() => Comment, { by: 'postId' }),
    tags: ManyToMany(() => Tag, { through: () => Link }),
  });
  const Comment = entity('comment', toPost(), { on: [Index(['postId', 'rank'])] });
  const Tag = entity('tag', { posts: ManyToMany(() => Post, { through: () => Link }) }, tag);
  const Link = entity('link', {
    ...toPost(),
    tagId: id(5),
    tag: ManyToOne(() => Tag, { by: 'tagId', onDelete }),
  });
  return [Post, Comment, Tag, Link];
}

export function repositories(source, classes) {
  const [posts, comments, tags, links] = classes.map((target) => source.repository(target));
  return { posts, comments, tags, links };
}

export const ids = (entities) => entities.map(({ id }) => id);
