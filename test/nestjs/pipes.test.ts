import {
  Body,
  ClassSerializerInterceptor,
  Controller,
  Get,
  Param,
  Patch,
  Post,
  ValidationPipe,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import { Exclude, Expose } from 'class-transformer';
import { IsDate, IsEmail, IsInt, IsOptional, IsString, ValidateNested } from 'class-validator';
import { Entity, Field, Index, PrimaryKey, Repository, Version } from 'keywright';
import {
  getRepositoryToken,
  InjectRepository,
  KeywrightExceptionFilter,
  KeywrightModule,
} from 'keywright/nestjs';
import { place, serve } from './app';
import { request } from './request';

class Contact {
  @IsEmail() @Field({ tag: 1 }) mail!: string;
  @IsDate() @Field({ type: Date, tag: 2 }) confirmed!: Date;
  @Exclude({ toPlainOnly: true }) @Field({ type: String, tag: 3 }) code = 'hidden';
}

class MemberPatch {
  @IsOptional() @IsString() name?: string;
  @IsOptional() @IsInt() level?: number;
}

describe.each(['hash', 'protobuf'] as const)('%s', (storage) => {
  @Entity('member', { storage })
  class Member {
    @PrimaryKey({ generate: 'sequence', tag: 1 }) id!: number;
    @IsString() @Index() @Field({ tag: 2 }) name!: string;
    @IsString() @Exclude({ toPlainOnly: true }) @Field({ tag: 3 }) password!: string;
    @Field({ type: Boolean, tag: 4 }) admin = false;
    @IsInt() @Field({ type: 'int', tag: 5 }) level = 1;
    @ValidateNested() @Field({ type: [() => Contact], tag: 6 }) contacts: Contact[] = [];
    @Version({ tag: 7 }) version!: number;

    @Expose({ toPlainOnly: true }) get greeting() {
      return `Hello, ${this.name}`;
    }
  }

  @Controller()
  class Members {
    @InjectRepository(Member) members!: Repository<Member>;

    @Post() create(@Body() member: Member) {
      return this.members.insert(member);
    }
    @Post('saved') save(@Body() member: Member) {
      return this.members.save(member);
    }
    @Patch(':id') change(@Param('id') id: string, @Body() patch: MemberPatch) {
      return this.members.update(id, patch);
    }
    @Get() page() {
      return this.members.findPage({ limit: 5 });
    }
  }

  async function start(pipeOptions) {
    const imports = [
      KeywrightModule.forRoot((await place()).options),
      KeywrightModule.forFeature([Member]),
    ];
    const { app, url } = await serve({ imports, controllers: [Members] }, (app) =>
      app
        .useGlobalPipes(new ValidationPipe({ transform: true, ...pipeOptions }))
        .useGlobalInterceptors(new ClassSerializerInterceptor(app.get(Reflector)))
        .useGlobalFilters(new KeywrightExceptionFilter()),
    );
    return { url, members: app.get(getRepositoryToken(Member)) };
  }

  const contact = { mail: 'lisi@163.com', confirmed: '2024-05-01T00:00:00.000Z' };
  const body = { name: 'Lisi', password: 'hunter2', level: 3, contacts: [contact] };
  const shown = {
    id: 1,
    name: 'Lisi',
    greeting: 'Hello, Lisi',
    admin: false,
    level: 3,
    contacts: [contact],
    version: 1,
  };

  test('an entity is a request body and a response', async () => {
    const { url, members } = await start({ whitelist: true });
    const forged = { ...body, id: 77, admin: true, version: 9, stray: 1 };
    expect(await request(url, 'POST /', forged)).toEqual({ status: 201, body: shown });
    expect((await request(url, 'GET /')).body).toEqual({ items: [shown], cursor: null });
    expect(await members.findById(1)).toMatchObject({
      password: 'hunter2',
      contacts: [{ confirmed: new Date(contact.confirmed), code: 'hidden' }],
    });
  });

  test('save gives an instance back the defaults that whitelist took from it', async () => {
    const { url } = await start({ whitelist: true });
    expect((await request(url, 'POST /saved', body)).body).toEqual(shown);
  });

  test('a patch leaves alone what the request does not name', async () => {
    const { url } = await start({ whitelist: true });
    await request(url, 'POST /', body);
    expect((await request(url, 'PATCH /1', { level: 4, admin: true })).body).toEqual({
      ...shown,
      level: 4,
      version: 2,
    });
  });

  test('a bad nested value is refused by the pipe', async () => {
    const { url, members } = await start({ whitelist: true });
    const answer = await request(url, 'POST /', { ...body, contacts: [{ ...contact, mail: 'x' }] });
    expect(answer).toMatchObject({
      status: 400,
      body: { message: ['contacts.0.mail must be an email'] },
    });
    expect(await members.count()).toBe(0);
  });

  test('without whitelist, a stray property is refused by the mapper', async () => {
    const { url } = await start({});
    expect(await request(url, 'POST /', { ...body, stray: 1 })).toMatchObject({
      status: 400,
      body: { code: 'ValidationError', field: 'stray' },
    });
  });
});
