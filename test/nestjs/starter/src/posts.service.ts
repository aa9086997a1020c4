import { Injectable } from '@nestjs/common';
import { Repository } from 'keywright';
import { InjectRepository } from 'keywright/nestjs';
import { Post } from './entities';
import { TenantService } from './tenant.service';

@Injectable()
export class PostsService extends TenantService<Post> {
  constructor(@InjectRepository(Post) posts: Repository<Post>) {
    super(posts);
  }

  async summary(id: string) {
    const { author, views, created } = await this.records.findByIdOrFail(id, {
      include: ['author'],
    });
    return { author: { ...author, address: { ...author.address } }, views, created };
  }
}
