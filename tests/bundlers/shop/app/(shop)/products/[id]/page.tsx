import { type Row, buildRows, rankRows } from '../../../../lib/rows';
import Chart from './chart';

export const dynamic = 'force-dynamic';

const PriceTag = ({ row }: { row: Row }) => {
  let price = row.price;
  for (let day = 0; day < 1e4; day++) price = (price * 1.0001) % 1e9;
  return <li>{price}</li>;
};

export default async function ProductPage({ params }: { params: Promise<{ id: string }> }) {
  let seed = Number((await params).id);
  for (let day = 0; day < 1e5; day++) seed = (seed * 1.0001) % 1e9;
  return <ul>{rankRows(buildRows(2000)).slice(0, 10).map((row) => <PriceTag key={row.id} row={row} />)}<Chart seed={seed} /></ul>;
}
