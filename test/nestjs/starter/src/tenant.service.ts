import type { InsertData, Repository, Where } from 'keywright';

export abstract class TenantService<T extends { tenantId: string }> {
  constructor(protected readonly records: Repository<T>) {}

  create(tenantId: string, data: Omit<InsertData<T>, 'tenantId'>) {
    return this.records.insert({ ...data, tenantId });
  }

  list(tenantId: string, where?: Where<T>) {
    return this.records.find({ where: { ...where, tenantId }, orderBy: { tenantId: 'asc' } });
  }

  owners(tenantId: string) {
    return this.records.findPage({ where: { tenantId }, select: ['tenantId'], limit: 10 });
  }

  move(from: string, tenantId: string) {
    return this.records.updateMany({ where: { tenantId: from } }, { tenantId });
  }
}
