export interface Row {
  id: number;
  name: string;
  price: number;
}

export const buildRows = (count: number): Row[] =>
  Array.from({ length: count }, (_, index) => ({ id: index, name: `item ${(index * 7919) % 10007}`, price: (index * 31) % 997 }));

function scoreRow(row: Row): number {
  let score = 0;
  for (let i = 1; i < 60; i++) score += Math.sqrt(row.price * i);
  return score;
}

export function rankRows(rows: Row[]): Row[] {
  const scored = [];
  for (const row of rows) scored.push({ row, score: scoreRow(row) });
  return scored.sort((a, b) => b.score - a.score).map(({ row }) => row);
}

export async function checksum(rows: Row[]): Promise<number> {
  await null;
  let sum = 0;
  for (let round = 0; round < 4; round++) {
    for (const { name } of rows) for (let i = 0; i < name.length; i++) sum = (sum * 31 + name.charCodeAt(i)) % 1000003;
  }
  return sum;
}

export function* inPages<T>(items: T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) {
    const page = [];
    for (let i = 0; i < size * 40; i++) page[i % size] = items[(start + i) % items.length];
    yield page;
  }
}
