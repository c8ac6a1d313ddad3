import type { Row } from './rows';

export class Ledger {
  private readonly byName = new Map<string, number>();

  constructor(rows: Row[]) {
    for (const row of rows) this.byName.set(row.name, row.price);
  }

  get total(): number {
    let sum = 0;
    for (let round = 0; round < 20; round++) for (const price of this.byName.values()) sum += price;
    return sum + this.#interest(sum);
  }

  #interest(sum: number): number {
    for (let day = 0; day < 1e5; day++) sum = (sum * 1.0001) % 1e9;
    return sum;
  }

  static forecast(seed: number): number {
    for (let day = 0; day < 1e5; day++) seed = (seed * 1.0002) % 1e9;
    return seed;
  }

  audit = (seed: number): number => {
    for (let day = 0; day < 1e5; day++) seed = (seed * 1.0003) % 1e9;
    return seed;
  };
}

export const taxes = {
  federal(sum: number): number {
    for (let day = 0; day < 1e5; day++) sum = (sum * 1.0004) % 1e9;
    return sum;
  },
  local: (sum: number): number => {
    for (let day = 0; day < 1e5; day++) sum = (sum * 1.0005) % 1e9;
    return sum;
  },
};

const traced = <A, R>(work: (argument: A) => R) => (argument: A) => work(argument);

export const discount = traced(function applyDiscount(sum: number) {
  for (let day = 0; day < 1e5; day++) sum = (sum * 1.0006) % 1e9;
  return sum;
});

export const convert = async <T extends number>(
  sum: T,
  rate = 1.0007,
): Promise<number> => {
  let result: number = sum;
  for (let day = 0; day < 1e5; day++) result = (result * rate) % 1e9;
  return result;
};
