import { Test } from '@nestjs/testing';
import type { Repository } from 'keywright';
import { getRepositoryToken, KeywrightModule } from 'keywright/nestjs';
import { Author, Post } from './entities';
import { PostsService } from './posts.service';

// The configuration fakes the timers before any module loads.
test('the service answers under fake timers', async () => {
  const created = new Date('2001-02-03');
  jest.setSystemTime(created);
  const module = await Test.createTestingModule({
    imports: [
      KeywrightModule.forRoot({ redis: process.env.REDIS_URL!, prefix: process.env.PREFIX }),
      KeywrightModule.forFeature([Author, Post]),
    ],
    providers: [PostsService],
  }).compile();
  const service = module.get(PostsService);
  const authors = module.get<Repository<Author>>(getRepositoryToken(Author));

  const author = await authors.insert({ tenantId: 'acme', name: 'Ada' });
  const post = await service.create('acme', { authorId: author.id });
  await service.create('other', { authorId: author.id });
  expect(await service.summary(post.id)).toEqual({ author, views: 0, created });
  expect(await service.move('acme', 'new')).toBe(1);
  expect(await service.list('new', { views: 0 })).toEqual([{ ...post, tenantId: 'new' }]);
  expect((await service.owners('new')).items).toEqual([{ id: post.id, tenantId: 'new' }]);
  await module.close();
});
