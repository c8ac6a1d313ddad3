import makeReport from '../../../lib/report';

export const dynamic = 'force-dynamic';

export async function GET() {
  return Response.json(await makeReport(4000));
}
