import { Ledger, convert, discount, taxes } from './ledger';
import { buildRows, checksum, inPages, rankRows } from './rows';

export default async function makeReport(count: number) {
  const rows = rankRows(buildRows(count));
  const ledger = new Ledger(rows);
  const total = taxes.local(taxes.federal(ledger.audit(Ledger.forecast(ledger.total))));
  return { total: await convert(discount(total)), sum: await checksum(rows), pages: [...inPages(rows, 100)].length };
}
