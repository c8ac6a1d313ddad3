import type { NextApiRequest, NextApiResponse } from 'next';
import makeReport from '../../lib/report';

export default async function handler(_: NextApiRequest, response: NextApiResponse) {
  let { total } = await makeReport(1000);
  for (let day = 0; day < 1e5; day++) total = (total * 1.0001) % 1e9;
  response.json({ total });
}
