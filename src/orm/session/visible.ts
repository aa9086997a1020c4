/** Hides soft-deleted records from the reads that go by id, and so have no filter to do that. */
import type { Found } from '../../query/finder';
import type { Layout } from '../../records/layout';
import type { Row } from '../../schema/codec/types';
import type { Session } from './session';

type Viewer = Pick<Session, 'showsDeleted'>;

export function isVisible({ showsDeleted }: Viewer, layout: Layout, row: Row): boolean {
  return showsDeleted || !layout.isDeleted(row);
}

/** What was found, with null in place of each record that the session does not show. */
export function visible({ showsDeleted }: Viewer, found: Found): Found {
  const { layout, records } = found;
  if (showsDeleted || layout.at.deletedAt < 0) return found;
  return {
    ...found,
    records: records.map((one) => (one && layout.isDeleted(one.row) ? null : one)),
  };
}
