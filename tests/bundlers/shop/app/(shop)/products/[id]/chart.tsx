'use client';

import { memo, useMemo } from 'react';

function useTrend(seed: number) {
  return useMemo(() => {
    let value = seed;
    for (let day = 0; day < 1e5; day++) value = (value * 1.0001) % 1e9;
    return value;
  }, [seed]);
}

export default memo(function Chart({ seed }: { seed: number }) {
  let height = useTrend(seed);
  for (let day = 0; day < 1e5; day++) height = (height * 1.0001) % 1e9;
  return <p>{height}</p>;
});
