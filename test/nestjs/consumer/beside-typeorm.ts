// One class in TypeORM and in Keywright, in an application with no HTTP platform and no Terminus.
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { InjectRepository as InjectSqlRepository, TypeOrmModule } from '@nestjs/typeorm';
import { Entity, Field, PrimaryKey, Repository } from 'keywright';
import { InjectRepository, KeywrightModule } from 'keywright/nestjs';
import * as sql from 'typeorm';

@sql.Entity('user')
@Entity('user')
class User {
  @sql.PrimaryColumn() @PrimaryKey id!: number;
  @sql.Column() @Field() name!: string;
}

@Injectable()
class Users {
  constructor(
    @InjectSqlRepository(User) readonly inSql: sql.Repository<User>,
    @InjectRepository(User) readonly inRedis: Repository<User>,
  ) {}
}

@Module({
  imports: [
    TypeOrmModule.forRoot({ type: 'sqljs', autoLoadEntities: true, synchronize: true }),
    KeywrightModule.forRoot({ redis: process.env.REDIS_URL!, prefix: 'beside' }),
    TypeOrmModule.forFeature([User]),
    KeywrightModule.forFeature([User]),
  ],
  providers: [Users],
})
class App {}

async function main() {
  const app = await NestFactory.createApplicationContext(App, { logger: ['error'] });
  const { inSql, inRedis } = app.get(Users);
  await inSql.insert({ id: 1, name: 'from SQL' });
  await inRedis.insert({ id: 2, name: 'from Redis' });
  await inRedis.upsert(await inSql.findOneByOrFail({ id: 1 }));
  const found = { sql: await inSql.find(), redis: await inRedis.find({ orderBy: { id: 'asc' } }) };
  console.log(JSON.stringify(found));
  await app.close();
}

void main();
